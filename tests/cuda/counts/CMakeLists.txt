# The emulator again, counting traffic in the place of the sanitizers. bench/gpu_counts.py builds it.
list(TRANSFORM emulator_sources PREPEND ../)
add_executable(faltung_counts EXCLUDE_FROM_ALL count.cpp traffic.cpp ${emulator_sources})
target_include_directories(faltung_counts PRIVATE ../emulator "${PROJECT_SOURCE_DIR}/include" "${PROJECT_SOURCE_DIR}/src")
target_compile_definitions(faltung_counts PRIVATE EMULATOR_COUNTS_TRAFFIC)
target_compile_options(faltung_counts PRIVATE -O1 -fno-strict-aliasing -U_FORTIFY_SOURCE)
set_source_files_properties(count.cpp PROPERTIES COMPILE_OPTIONS -fsanitize=thread)
faltung_warnings(faltung_counts)

# Only so that clang-tidy knows its flags: nvcc compiles it.
add_library(faltung_stages OBJECT EXCLUDE_FROM_ALL stages.cu)
set_source_files_properties(stages.cu PROPERTIES LANGUAGE CXX)
target_link_libraries(faltung_stages PRIVATE faltung_emulated)
