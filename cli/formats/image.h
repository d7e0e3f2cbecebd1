// What every format's reader gives, and every format's writer takes.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "files/format.h"
#include "formats/metadata.h"
#include "formats/pixels.h"

namespace faltung::cli {

struct ReadOptions {
  std::optional<int> page = {};  // From 1. Without it, all.
  std::optional<std::string> hdu = {};
  std::optional<int> channel_axis = {};  // Of a .npy array.
  bool lenient = false;                  // Take what can be read of a damaged file.

  std::optional<Format> destination = {};  // The output's format.
  bool wants_colours = false;              // Gray or RGB, and not inks or planes.
  bool volume = false;                     // A cube's planes as pages, whatever the destination.

  // Then pixels come in a form that only this format has: a TIFF's as they are stored, inks for
  // TIFF and JPEG, and a cube's planes as pages for FITS.
  bool as_stored_for(Format format) const { return destination == format && !wants_colours; }
};

// What --page leaves out, which only a write over the input loses unasked.
inline constexpr const char* kOtherPages = "the other pages";

// Which pages make a volume: so many, that lie so far apart.
struct Depth {
  Index length = 1;
  Index step = 1;
};

// An open file's pages. Pixels come upright, with a palette looked up and at least 8 bits a sample.
class ImageFile {
 public:
  virtual ~ImageFile() = default;

  // The lengths of the axes along which pages lie, outermost first. Empty for a lone image.
  virtual std::vector<Index> stack() const { return {}; }
  virtual Page page(Index index) const = 0;

  // Throws Error if the file leaves that in doubt.
  virtual Depth depth() const { return {stack().empty() ? 1 : stack().back()}; }

  // From the top. Several readers may run at once, each on one thread at a time.
  virtual RowReader rows(Index index) const = 0;

  virtual Metadata metadata(Index /*index*/) const { return {}; }

  // Whether its holes are in a page of their own, so that their pixels hold anything.
  virtual bool has_mask() const { return false; }

  // The parts of the file that an output in this format will not have.
  virtual std::vector<std::string> left_out(Format /*format*/) const { return {}; }

  // What lies in files beside this one, and so serves only an output that replaces it.
  virtual std::vector<std::string> left_behind() const { return {}; }

  // What else the user should know of such an output, to follow its name.
  virtual std::string note(Format /*format*/) const { return {}; }

  Index pages() const {
    Index count = 1;
    for (const Index length : stack()) count *= length;
    return count;
  }
};

// Pages on their way to a file.
struct Picture {
  std::function<Page(Index index)> page;
  // A row lasts until the next call. They are asked for from first to last.
  std::function<const std::byte*(Index index, Index row)> row;

  const ImageFile* origin = nullptr;  // Whose pages these were.
  double gain = 1;                    // What a constant image has been multiplied by.

  // A writer names what it cannot keep. This may throw.
  std::function<void(const std::string& what)> lose = [](const std::string& /*what*/) {};

  std::vector<Index> stack() const {
    return origin != nullptr ? origin->stack() : std::vector<Index>{};
  }
  Index pages() const { return origin != nullptr ? origin->pages() : 1; }

  // Whether a page has other channels than it had, so that what was said of those is false.
  bool recoloured(Index index) const {
    return origin != nullptr && origin->page(index).channels != page(index).channels;
  }

  Metadata metadata(Index index) const {
    Metadata kept = origin != nullptr ? origin->metadata(index) : Metadata{};
    if (recoloured(index)) kept.icc.clear();
    kept.drop_thumbnails();
    return kept;
  }
};

struct WriteOptions {
  int quality = 95;              // Of a JPEG. From 90 up, colour keeps its full resolution.
  std::optional<bool> compress;  // Without loss. By default, as the input was.
  bool tiled_fits = false;       // The output's name asks for compressed tiles.
};

// Throws Error if a page is beyond the limits in the manual. Sizes that overflow are caught too.
void check_size(const Page& page);

// As ImageFile::depth(), and throws Error unless all pages are alike.
Depth depth_of(const ImageFile& image);

// Throws Error if so many bytes of pixels are more than a file of this size can stand for.
void check_expansion(Value pixel_bytes, Index file_bytes);

// The index of the page that the options pick, if any. Throws Error if there is no such page.
std::optional<Index> picked_page(const ReadOptions& options, Index pages);

// The end of a message about damaged pixels.
std::string lenient_hint(const ReadOptions& options);

}  // namespace faltung::cli
