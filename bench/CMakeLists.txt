add_executable(faltung_planner_bench planner.cpp)
target_include_directories(faltung_planner_bench PRIVATE "${PROJECT_SOURCE_DIR}/src")
target_link_libraries(faltung_planner_bench PRIVATE faltung::faltung)
faltung_warnings(faltung_planner_bench)
