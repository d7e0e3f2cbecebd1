# With FALTUNG_FUZZ these are libFuzzer programs. Otherwise they are only known to clang-tidy.
function(faltung_fuzzer name)
  if(FALTUNG_FUZZ)
    add_executable(fuzz_${name} ${name}.cpp ${ARGN})
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(fuzz_${name} OBJECT EXCLUDE_FROM_ALL ${name}.cpp)
  endif()
  target_include_directories(fuzz_${name} PRIVATE ../cpp "${PROJECT_SOURCE_DIR}/src"
                                                  "${PROJECT_SOURCE_DIR}/cli")
  target_link_libraries(fuzz_${name} PRIVATE faltung::faltung)
  faltung_warnings(fuzz_${name})
endfunction()

set(cli "${PROJECT_SOURCE_DIR}/cli")
faltung_fuzzer(conv2d ../cpp/support/cases.cpp ../cpp/support/hostile.cpp)
faltung_fuzzer(npy ${cli}/array.cpp ${cli}/npy.cpp ${cli}/npy_header.cpp ${cli}/output_file.cpp)
faltung_fuzzer(settings ${cli}/flags.cpp)
faltung_fuzzer(tuning_file)
