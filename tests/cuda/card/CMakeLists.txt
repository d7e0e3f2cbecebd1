# For a real GPU; scripts/gpu-check runs these.
add_library(card_support STATIC ../../cpp/support/cases.cpp ../../cpp/support/hostile.cpp ../../cpp/support/ranks.cpp)
target_include_directories(card_support PUBLIC ../../cpp "${PROJECT_SOURCE_DIR}/src")
target_link_libraries(card_support PUBLIC faltung::faltung CUDA::cudart_static)
target_compile_options(card_support PUBLIC $<$<CONFIG:Release>:-O1>)

add_executable(faltung_card_test ../device_test.cpp ../value_checks.cpp)
add_executable(faltung_card_times ../plan_times.cpp)
foreach(program faltung_card_test faltung_card_times)
  target_link_libraries(${program} PRIVATE card_support)
  faltung_warnings(${program})
endforeach()

add_library(faltung_timing MODULE timing.cpp)
target_link_libraries(faltung_timing PRIVATE faltung::faltung)
faltung_warnings(faltung_timing)
