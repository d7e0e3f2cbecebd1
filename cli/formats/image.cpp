#include "formats/image.h"

#include <faltung/error.h>

#include <limits>

namespace faltung::cli {

void check_size(const Page& page) {
  constexpr double kMostRowBytes = 64 << 20;
  const std::string size = std::to_string(page.width) + " x " + std::to_string(page.height);
  if (page.width < 1 || page.height < 1 || page.channels < 1) throw Error("the image is empty");
  if (static_cast<double>(page.width) * static_cast<double>(page.pixel_bytes()) > kMostRowBytes)
    throw Error("the image is too large: a row of its " + size + " pixels takes over 64 MiB");
  if (page.height > std::numeric_limits<std::int32_t>::max())
    throw Error("the image is too large: its " + size + " pixels are 2^31 rows or more");
}

Depth depth_of(const ImageFile& image) {
  const Page first = image.page(0);
  for (Index index = 1; index < image.pages(); ++index) {
    const Page page = image.page(index);
    if (page.width != first.width || page.height != first.height ||
        page.channels != first.channels || page.sample != first.sample ||
        page.alpha != first.alpha || page.mask) {
      throw Error("the pages make no volume, as page " + std::to_string(index + 1) +
                  " differs from the first in size or type, or is a mask");
    }
  }
  return image.depth();
}

void check_expansion(Value pixel_bytes, Index file_bytes) {
  // A sparse GeoTIFF comes nearest: 8 bytes stand for a tile of 512 x 512 floats.
  constexpr Value kMostExpansion = 1 << 17;
  constexpr Value kAlwaysAllowed = 1 << 30;
  if (pixel_bytes <= kAlwaysAllowed + kMostExpansion * file_bytes) return;
  throw Error("the file is damaged or truncated: its header claims far more pixels than its " +
              std::to_string(file_bytes) + " bytes can hold");
}

std::optional<Index> picked_page(const ReadOptions& options, Index pages) {
  if (!options.page) return std::nullopt;
  if (*options.page > pages)
    throw Error("--page can be at most " + std::to_string(pages) + " here");
  return *options.page - 1;
}

std::string lenient_hint(const ReadOptions& options) {
  return options.lenient ? "" : "; --lenient takes what can be read";
}

}  // namespace faltung::cli
