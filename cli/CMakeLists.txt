add_executable(
  faltung_command
  commands/bench.cpp
  commands/convert.cpp
  commands/convolve.cpp
  commands/deconvolve.cpp
  commands/filter.cpp
  commands/flags.cpp
  commands/gray.cpp
  commands/jobs.cpp
  commands/output_page.cpp
  commands/progress.cpp
  commands/sample.cpp
  files/format.cpp
  files/gzip.cpp
  files/input_file.cpp
  files/output_file.cpp
  formats/array.cpp
  formats/formats.cpp
  formats/image.cpp
  formats/metadata.cpp
  formats/npy/npy.cpp
  formats/npy/npy_header.cpp
  formats/npy/npy_image.cpp
  formats/samples.cpp
  kernel/headings.cpp
  kernel/kernel.cpp
  kernel/kernel_shapes.cpp
  kernel/kernel_text.cpp
  kernel/table.cpp
  kernel/text.cpp
  kernel/titles.cpp
  main.cpp
  strips/deconvolver.cpp
  strips/slab_filter.cpp
  strips/strip_filter.cpp
  strips/strip_gray.cpp
  strips/strips.cpp
  strips/tile_filter.cpp)
if(TARGET PkgConfig::IMAGES)
  target_sources(
    faltung_command
    PRIVATE formats/fits/fits_file.cpp
            formats/fits/fits_handle.cpp
            formats/fits/fits_header.cpp
            formats/fits/fits_tiles.cpp
            formats/fits/fits_writer.cpp
            formats/picture/jpeg_segments.cpp
            formats/picture/picture_file.cpp
            formats/picture/picture_writer.cpp
            formats/picture/png_chunks.cpp
            formats/picture/srgb.cpp
            formats/picture/vips_support.cpp
            formats/tiff/gdal_sidecars.cpp
            formats/tiff/tiff_blocks.cpp
            formats/tiff/tiff_colours.cpp
            formats/tiff/tiff_description.cpp
            formats/tiff/tiff_directory.cpp
            formats/tiff/tiff_file.cpp
            formats/tiff/tiff_handle.cpp
            formats/tiff/tiff_layout.cpp
            formats/tiff/tiff_tags.cpp
            formats/tiff/tiff_writer.cpp
            formats/upright.cpp)
  target_compile_definitions(faltung_command PRIVATE FALTUNG_IMAGES)
  target_link_libraries(faltung_command PRIVATE PkgConfig::IMAGES)
endif()
# It only parses flags, and CLI11 is slow to optimise.
faltung_own_options(main.cpp $<$<CONFIG:Release>:-O0>)
# Otherwise GCC will not clamp floats with vector instructions. No value changes.
faltung_own_options(formats/samples.cpp -fno-trapping-math)
target_include_directories(faltung_command PRIVATE .)
set_target_properties(faltung_command PROPERTIES OUTPUT_NAME faltung)
target_link_libraries(faltung_command PRIVATE faltung::faltung CLI11::CLI11 Iconv::Iconv
                                              Threads::Threads)
faltung_warnings(faltung_command)
faltung_precompile(faltung_command)
