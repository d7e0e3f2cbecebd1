# For a real GPU; scripts/gpu-check runs these.
add_executable(faltung_card_test ../device_test.cpp ../../cpp/support/cases.cpp ../../cpp/support/hostile.cpp
                                 ../../cpp/support/ranks.cpp)
target_include_directories(faltung_card_test PRIVATE ../../cpp "${PROJECT_SOURCE_DIR}/src")
target_link_libraries(faltung_card_test PRIVATE faltung::faltung CUDA::cudart_static)
target_compile_options(faltung_card_test PRIVATE $<$<CONFIG:Release>:-O1>)
faltung_warnings(faltung_card_test)

add_library(faltung_timing MODULE timing.cpp)
target_link_libraries(faltung_timing PRIVATE faltung::faltung)
faltung_warnings(faltung_timing)
