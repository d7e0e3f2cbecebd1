add_library(test_support STATIC support/cases.cpp support/hostile.cpp support/ranks.cpp)
target_include_directories(test_support PUBLIC . "${PROJECT_SOURCE_DIR}/src")
target_link_libraries(test_support PUBLIC faltung::faltung)
target_compile_options(test_support PUBLIC $<$<CONFIG:Release>:-O1>)
faltung_warnings(test_support)

add_executable(
  faltung_tests
  blocking_test.cpp
  compose_test.cpp
  conv2d_errors_test.cpp
  conv2d_property_test.cpp
  conv2d_values_test.cpp
  filters_test.cpp
  guard/bright_terms_test.cpp
  guard/estimate_test.cpp
  guard/forecast_test.cpp
  gray_test.cpp
  lane_fft_test.cpp
  $<$<PLATFORM_ID:Linux>:linux_test.cpp>
  main.cpp
  os_test.cpp
  plan_test.cpp
  process_test.cpp
  guard/promise_test.cpp
  ranks_test.cpp
  reuse_test.cpp
  guard/tally_test.cpp
  taps_test.cpp
  threads_test.cpp
  trial_test.cpp)
target_link_libraries(faltung_tests PRIVATE test_support GTest::gtest)
faltung_warnings(faltung_tests)
faltung_precompile(faltung_tests random gtest/gtest.h)

if(FALTUNG_ARM)
  set(instruction_sets scalar neon)
else()
  set(instruction_sets scalar sse4 avx2 avx512)
endif()
set(left_out "")
set(seconds 900)
if(CMAKE_CROSSCOMPILING_EMULATOR MATCHES qemu)
  # qemu-user ignores RLIMIT_AS, and aborts if the child of a threaded process starts a thread.
  set(left_out --gtest_filter=-Memory.AfterAFailedAllocation*:Calls.InAChildForked*)
  set(seconds 3600)
elseif(FALTUNG_SANITIZE)
  set(seconds 3600) # ThreadSanitizer is over ten times as slow.
endif()
foreach(isa IN LISTS instruction_sets)
  add_test(NAME library.${isa} COMMAND faltung_tests --gtest_brief=1 ${left_out})
  set_tests_properties(library.${isa} PROPERTIES ENVIRONMENT FALTUNG_SIMD=${isa} SKIP_RETURN_CODE 77
                                                 TIMEOUT ${seconds})
endforeach()

# It replaces operator new, which sanitizers want for themselves.
if(NOT FALTUNG_SANITIZE)
  add_executable(faltung_allocation_test allocation_test.cpp)
  target_link_libraries(faltung_allocation_test PRIVATE faltung::faltung GTest::gtest_main)
  faltung_warnings(faltung_allocation_test)
  add_test(NAME allocation COMMAND faltung_allocation_test)
endif()

# Under AddressSanitizer it replaces operator new too.
add_executable(faltung_stress_test stress_test.cpp)
target_link_libraries(faltung_stress_test PRIVATE test_support GTest::gtest_main)
faltung_warnings(faltung_stress_test)
if(NOT left_out)
  add_test(NAME stress COMMAND faltung_stress_test)
endif()
