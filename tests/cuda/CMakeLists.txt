# The CUDA back end in the emulator: the real kernels and plans, built by the host compiler.
set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)

set(emulator_sources emulator/block.cpp emulator/fiber.cpp emulator/launch.cpp emulator/memory.cpp
                     emulator/mma.cpp emulator/streams.cpp)
add_library(cuda_emulator STATIC ${emulator_sources})
target_include_directories(cuda_emulator PUBLIC emulator PRIVATE "${PROJECT_SOURCE_DIR}/include")
# Kernels read shared memory through several types, as CUDA allows. Fortified builds refuse to
# switch stacks.
target_compile_options(cuda_emulator PUBLIC ${sanitizers} -O1 -g1 -fno-sanitize-address-use-after-scope -fno-strict-aliasing
                                            -U_FORTIFY_SOURCE)
target_link_options(cuda_emulator PUBLIC ${sanitizers})
faltung_warnings(cuda_emulator)
# It touches no memory of a kernel's, and takes most of the time.
set_source_files_properties(emulator/mma.cpp PROPERTIES COMPILE_OPTIONS "-O3;-fno-sanitize=all")

set(kernel_sources ${FALTUNG_EMULATED_SOURCES})
list(FILTER kernel_sources INCLUDE REGEX "\\.cu$")
set_source_files_properties(${kernel_sources} PROPERTIES LANGUAGE CXX SKIP_UNITY_BUILD_INCLUSION ON)
# These share the names of their private types.
set(apart ${FALTUNG_EMULATED_SOURCES})
list(FILTER apart INCLUDE REGEX "/(compose|convolve|filters)/[a-z_]*\\.cpp$")
set_source_files_properties(${apart} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
add_library(faltung_emulated STATIC ${FALTUNG_EMULATED_SOURCES})
target_include_directories(faltung_emulated PUBLIC "${PROJECT_SOURCE_DIR}/include"
                                                   "${PROJECT_SOURCE_DIR}/src" ../cpp)
target_compile_definitions(faltung_emulated PRIVATE FALTUNG_VERSION="${PROJECT_VERSION}")
target_link_libraries(faltung_emulated PUBLIC cuda_emulator Threads::Threads ${CMAKE_DL_LIBS})
# The library has compiled and linted each host source alone. Together they take a third as long.
set_target_properties(faltung_emulated PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 16)
target_compile_options(faltung_emulated PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
faltung_warnings(faltung_emulated)

add_library(emulated_support STATIC ../cpp/support/cases.cpp ../cpp/support/hostile.cpp ../cpp/support/ranks.cpp)
target_link_libraries(emulated_support PUBLIC faltung_emulated)

add_executable(faltung_emulated_test device_test.cpp value_checks.cpp)
target_link_libraries(faltung_emulated_test PRIVATE emulated_support)
faltung_warnings(faltung_emulated_test)
foreach(check kernelbot_tests random_problems promise scenes shared_inputs stored_types every_tile_height tight_workspace
              types_and_precision gray streams_and_graphs overlapping_output refusals transposed ranks filter_and_tuner)
  add_test(NAME emulated.${check} COMMAND faltung_emulated_test ${check})
endforeach()

add_executable(faltung_emulator_test emulator_test.cpp model_test.cpp)
target_link_libraries(faltung_emulator_test PRIVATE faltung_emulated GTest::gtest_main)
faltung_warnings(faltung_emulator_test)
add_test(NAME emulator_and_model COMMAND faltung_emulator_test)

# It compiles the FFTs again, so only `make test-slow` builds it.
add_executable(faltung_emulated_search EXCLUDE_FROM_ALL estimate_test.cpp)
target_link_libraries(faltung_emulated_search PRIVATE emulated_support GTest::gtest_main)
faltung_warnings(faltung_emulated_search)
add_subdirectory(counts)

add_library(export_driver STATIC export_driver.cpp)
target_link_libraries(export_driver PRIVATE cuda_emulator)
faltung_warnings(export_driver)

add_executable(faltung_emulated_times plan_times.cpp)
target_link_libraries(faltung_emulated_times PRIVATE emulated_support)
faltung_warnings(faltung_emulated_times)

add_executable(mma_driver EXCLUDE_FROM_ALL mma_driver.cpp)
target_link_libraries(mma_driver PRIVATE faltung_emulated)
faltung_warnings(mma_driver)

add_executable(conv_driver conv_driver.cpp)
target_link_libraries(conv_driver PRIVATE faltung_emulated)
faltung_warnings(conv_driver)
