// From a TIFF's strips or tiles to the rows of TiffLayout::stored_page().
#pragma once

#include "formats/image.h"
#include "formats/tiff/tiff_layout.h"

namespace faltung::cli {

// Where a page's pixels are.
struct TiffPlace {
  std::uint64_t directory = 0;
  Index shift = 0;  // From the directory's own, in bytes, for frames that follow those.
};

// A handle of its own, at that directory.
std::unique_ptr<TiffHandle> open_directory(TiffBytes bytes, std::uint64_t directory);

// Throws Error if what must be decoded at once is past the limit in the manual.
void check_block_size(const TiffLayout& layout);

RowReader stored_rows(const InputFile& file, TiffPlace place, const TiffLayout& layout,
                      const ReadOptions& options);

}  // namespace faltung::cli
