# The libFuzzer programs, in one of three ways:
#   - with FALTUNG_FUZZ, on a library that is itself instrumented (`make fuzz`);
#   - as a project of their own, on an installed library, which saves minutes of compiling: only the
#     parsers and the harnesses are then instrumented (`make test-fuzz`);
#   - among the tests, where they are only made known to clang-tidy.
cmake_minimum_required(VERSION 3.22)
set(root "${CMAKE_CURRENT_SOURCE_DIR}/../..")
if(NOT TARGET faltung::faltung)
  project(faltung_fuzzers CXX)
  set(FALTUNG_FUZZ ON)
  set(FALTUNG_SANITIZE address,undefined,fuzzer-no-link)
  include("${root}/cmake/Compiler.cmake")
  find_package(faltung REQUIRED)
  set(settings_parsers ${root}/src/runtime/os/linux.cpp ${root}/src/runtime/threads.cpp)
  set(tuning_parsers ${root}/src/planner/tuning_file.cpp)
endif()

function(faltung_fuzzer name)
  if(FALTUNG_FUZZ)
    add_executable(fuzz_${name} ${name}.cpp ${ARGN})
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(fuzz_${name} OBJECT EXCLUDE_FROM_ALL ${name}.cpp)
  endif()
  target_include_directories(fuzz_${name} PRIVATE ../cpp "${root}/src" "${root}/cli")
  target_link_libraries(fuzz_${name} PRIVATE faltung::faltung)
  faltung_warnings(fuzz_${name})
endfunction()

set(cli "${root}/cli")
faltung_fuzzer(conv2d ../cpp/support/cases.cpp ../cpp/support/hostile.cpp ../cpp/support/ranks.cpp)
faltung_fuzzer(kernel_text ${cli}/kernel/kernel_shapes.cpp ${cli}/kernel/kernel_text.cpp ${cli}/kernel/table.cpp
               ${cli}/kernel/headings.cpp ${cli}/kernel/text.cpp ${cli}/kernel/titles.cpp)
find_package(Iconv REQUIRED)
target_link_libraries(fuzz_kernel_text PRIVATE Iconv::Iconv)
faltung_fuzzer(npy ${cli}/files/format.cpp ${cli}/files/gzip.cpp ${cli}/files/input_file.cpp
               ${cli}/files/output_file.cpp ${cli}/formats/array.cpp ${cli}/formats/npy/npy.cpp
               ${cli}/formats/npy/npy_header.cpp)
faltung_fuzzer(settings ${cli}/commands/flags.cpp ${settings_parsers})
faltung_fuzzer(tuning_file ${tuning_parsers})
