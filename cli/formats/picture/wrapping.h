// What a PNG's chunks and a JPEG's segments hold beside the pixels. libvips passes on only some of
// it, and rewrites that, so it encodes bare pixels and we put the rest back.
#pragma once

#include <vector>

#include "files/input_file.h"
#include "formats/image.h"

namespace faltung::cli {

struct Wrapping {
  Metadata metadata;  // Without the ICC profile, which libvips puts together.

  // Whole chunks or segments, which only this format has a place for.
  std::string general;
  std::string of_colours;  // These hold only for the same channels,
  std::string of_samples;  // and these only for the same type too.

  std::vector<std::string> unkept;  // What no output has.
  bool animated = false;
};

// They stop at damage, which the decoder then reports.
Wrapping read_png_wrapping(const InputFile& file);
Wrapping read_jpeg_wrapping(const InputFile& file);

// `start` is the beginning of a file of bare pixels, up to some of those. Returns what takes its
// place. `own` are chunks or segments.
std::string wrap_png(std::string_view start, const Metadata& metadata, const std::string& own);
std::string wrap_jpeg(std::string_view start, const Metadata& metadata, const std::string& own,
                      const Picture& picture);

}  // namespace faltung::cli
