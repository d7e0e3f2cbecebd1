add_executable(
  faltung_command
  formats/array.cpp
  commands/bench.cpp
  commands/convolve.cpp
  commands/filter.cpp
  formats/fits.cpp
  commands/flags.cpp
  files/format.cpp
  commands/gray.cpp
  formats/image.cpp
  files/input_file.cpp
  commands/jobs.cpp
  kernel/kernel.cpp
  kernel/kernel_shapes.cpp
  kernel/kernel_text.cpp
  main.cpp
  formats/npy.cpp
  formats/npy_header.cpp
  files/output_file.cpp
  commands/progress.cpp
  commands/sample.cpp
  strips/strip_filter.cpp
  strips/strips.cpp
  kernel/table.cpp
  kernel/text.cpp
  formats/tiff_tags.cpp)
if(TARGET PkgConfig::VIPS)
  target_sources(faltung_command PRIVATE formats/vips_reader.cpp formats/vips_writer.cpp)
  target_link_libraries(faltung_command PRIVATE PkgConfig::VIPS)
else()
  target_sources(faltung_command PRIVATE formats/no_vips.cpp)
endif()
# It only parses flags, and CLI11 is slow to optimise.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O0>)
# Otherwise GCC will not clamp floats with vector instructions. No value changes.
set_source_files_properties(strips/strip_filter.cpp PROPERTIES COMPILE_OPTIONS -fno-trapping-math)
target_include_directories(faltung_command PRIVATE .)
set_target_properties(faltung_command PROPERTIES OUTPUT_NAME faltung)
target_link_libraries(faltung_command PRIVATE faltung::faltung CLI11::CLI11 Threads::Threads)
faltung_warnings(faltung_command)
