add_executable(
  faltung_command
  array.cpp
  bench.cpp
  convolve.cpp
  filter.cpp
  fits.cpp
  flags.cpp
  format.cpp
  gray.cpp
  image.cpp
  input_file.cpp
  jobs.cpp
  kernel.cpp
  kernel_shapes.cpp
  kernel_text.cpp
  main.cpp
  npy.cpp
  npy_header.cpp
  output_file.cpp
  progress.cpp
  sample.cpp
  strip_filter.cpp
  strips.cpp
  table.cpp
  text.cpp
  tiff_tags.cpp)
if(TARGET PkgConfig::VIPS)
  target_sources(faltung_command PRIVATE vips_reader.cpp vips_writer.cpp)
  target_link_libraries(faltung_command PRIVATE PkgConfig::VIPS)
else()
  target_sources(faltung_command PRIVATE no_vips.cpp)
endif()
# It only parses flags, and CLI11 is slow to optimise.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O0>)
# Otherwise GCC will not clamp floats with vector instructions. No value changes.
set_source_files_properties(strip_filter.cpp PROPERTIES COMPILE_OPTIONS -fno-trapping-math)
set_target_properties(faltung_command PROPERTIES OUTPUT_NAME faltung)
target_link_libraries(faltung_command PRIVATE faltung::faltung CLI11::CLI11 Threads::Threads)
faltung_warnings(faltung_command)
