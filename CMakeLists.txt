cmake_minimum_required(VERSION 3.22)
project(
  faltung
  VERSION 0.1.0
  DESCRIPTION "Fast 2D convolution for large kernels, and RGB-to-gray conversion"
  LANGUAGES CXX)

option(FALTUNG_CPU "Build the CPU back end, which needs Highway" ON)
option(FALTUNG_CLI "Build the command" ${PROJECT_IS_TOP_LEVEL})
option(FALTUNG_TESTS "Build the C++ tests" OFF)
option(FALTUNG_CARD_TESTS "Build the tests for a real GPU, which need no GoogleTest" OFF)
option(FALTUNG_FUZZ "Build the fuzzers, which need Clang" OFF)
option(FALTUNG_PYTHON "Build the Python extension" OFF)
set(FALTUNG_SANITIZE "" CACHE STRING "Sanitizers, as -fsanitize= takes them")

list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")
include(Compiler)
include(Cuda)
include(Dependencies)

add_subdirectory(src)
if(FALTUNG_CLI)
  add_subdirectory(cli)
endif()
if(FALTUNG_PYTHON)
  add_subdirectory(python)
endif()
if(FALTUNG_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)
  add_subdirectory(bench/model)
  add_executable(faltung_example EXCLUDE_FROM_ALL examples/cpp/main.cpp) # For clang-tidy.
  target_link_libraries(faltung_example PRIVATE faltung::faltung)
  if(NOT FALTUNG_SANITIZE)
    add_subdirectory(tests/cuda) # It brings its own sanitizers.
  endif()
endif()
if(FALTUNG_FUZZ OR FALTUNG_TESTS)
  add_subdirectory(tests/fuzz)
endif()
if(FALTUNG_CARD_TESTS AND FALTUNG_CUDA)
  add_subdirectory(tests/cuda/card)
endif()
include(Install)
