// A look at the tags of a TIFF that libvips does not report.
#pragma once

#include <map>

#include "files/input_file.h"
#include "formats/pixels.h"

namespace faltung::cli {

inline constexpr Index kTiffExtraSamples = 338;
inline constexpr Index kTiffPremultiplied = 1;  // A value of that.
inline constexpr Index kGeoTiffKeys = 34735;

// The tags of a page, counted from 1, each with the first 16 bits of its value's field.
std::map<Index, Index> tiff_tags(const InputFile& file, int page);

}  // namespace faltung::cli
