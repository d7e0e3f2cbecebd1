find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(
  COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT
  OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

# Each of the two holds for the Pythons that have it.
nanobind_add_module(_core STABLE_ABI FREE_THREADED NB_STATIC NOMINSIZE NB_SUPPRESS_WARNINGS
                    binding/bindings.cpp binding/convolve.cpp binding/shortcut.cpp)
target_link_libraries(_core PRIVATE faltung::faltung)
faltung_warnings(_core)

install(TARGETS _core LIBRARY DESTINATION faltung COMPONENT python EXCLUDE_FROM_ALL)
# What `python -m faltung.kernelbot export` pastes together.
install(
  DIRECTORY ../include/faltung ../src/codelets ../src/core ../src/cuda ../src/runtime
  DESTINATION faltung/kernelbot/source
  COMPONENT python
  EXCLUDE_FROM_ALL
  FILES_MATCHING REGEX "\\.(h|cuh|inc)$")
