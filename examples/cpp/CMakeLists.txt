# cmake -B out -DCMAKE_PREFIX_PATH=<where faltung is installed> && cmake --build out && out/blur
cmake_minimum_required(VERSION 3.22)
project(blur CXX)

find_package(faltung REQUIRED)
add_executable(blur main.cpp)
target_link_libraries(blur PRIVATE faltung::faltung)
