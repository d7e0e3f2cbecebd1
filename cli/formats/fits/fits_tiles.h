// Checks of a compressed image that CFITSIO 4.2 leaves out, and crashes without.
#pragma once

#include <vector>

#include "files/input_file.h"
#include "formats/fits/fits_handle.h"

namespace faltung::cli {

inline constexpr const char* kDamagedFits = "the FITS file is damaged or truncated";

// Of the header at this offset, before CFITSIO moves to it and divides by them.
void check_tile_sizes(const InputFile& file, Index header);

// Of the current image, whose tiles are decoded whole.
void check_tiles(const FitsHandle& handle, const std::vector<Index>& axes, Index file_bytes,
                 Index sample_bytes);

}  // namespace faltung::cli
