add_executable(
  faltung_command
  array.cpp
  bench.cpp
  convolve.cpp
  flags.cpp
  gray.cpp
  main.cpp
  npy.cpp
  npy_header.cpp
  output_file.cpp)
# It only parses flags, and CLI11 is slow to optimise.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O0>)
set_target_properties(faltung_command PROPERTIES OUTPUT_NAME faltung)
target_link_libraries(faltung_command PRIVATE faltung::faltung CLI11::CLI11)
faltung_warnings(faltung_command)
