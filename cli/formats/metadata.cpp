// EXIF is changed where it lies and never written anew, because cameras' own notes hold offsets
// into it that no library knows in full.
#include "formats/metadata.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "formats/big_endian.h"

namespace faltung::cli {
namespace {

constexpr std::size_t kOrientation = 274;
constexpr std::size_t kStripOffsets = 273;
constexpr std::size_t kStripByteCounts = 279;
constexpr std::size_t kXResolution = 282;
constexpr std::size_t kYResolution = 283;
constexpr std::size_t kResolutionUnit = 296;
constexpr std::size_t kThumbnailOffset = 513;
constexpr std::size_t kThumbnailLength = 514;
constexpr std::size_t kExifDirectory = 34665;
constexpr std::size_t kPixelXDimension = 40962;
constexpr std::size_t kPixelYDimension = 40963;
constexpr std::size_t kPictureCount = 45057;
constexpr std::size_t kPictureEntries = 45058;

// Finds the field of a tag: its one number, or the offset of more. What lies outside the block
// reads as zero.
class ExifView {
 public:
  struct Field {
    std::size_t at = 0;
    std::size_t size = 0;  // Zero if there is no such tag.
  };

  explicit ExifView(std::string_view bytes) : bytes_(bytes) {}

  std::size_t first_directory() const { return get({4, 4}); }
  Field link_after(std::size_t directory) const {
    return {entry(directory, get({directory, 2})), 4};
  }

  Field find(std::size_t directory, std::size_t tag, std::size_t count = 1) const {
    constexpr std::size_t kShort = 3;
    for (std::size_t i = 0; directory != 0 && i < get({directory, 2}); ++i) {
      const std::size_t at = entry(directory, i);
      if (get({at, 2}) == tag && get({at + 4, 4}) == count)
        return {at + 8, get({at + 2, 2}) == kShort ? 2U : 4U};
    }
    return {};
  }

  std::size_t get(Field field) const {
    if (field.at + field.size > bytes_.size()) return 0;
    return from_big_endian(in_order(std::string(bytes_.substr(field.at, field.size))));
  }

  // `bytes` are those of the view.
  void set(std::string& bytes, Field field, std::size_t value) const {
    if (field.at + field.size > bytes.size()) return;
    std::ranges::copy(in_order(to_big_endian(value, field.size)), &bytes[field.at]);
  }

 private:
  static std::size_t entry(std::size_t directory, std::size_t i) { return directory + 2 + 12 * i; }

  std::string in_order(std::string number) const {
    if (bytes_.starts_with("II")) std::ranges::reverse(number);
    return number;
  }

  std::string_view bytes_;
};

void drop_exif_thumbnail(std::string& exif) {
  const ExifView view(exif);
  if (view.first_directory() == 0) return;
  const ExifView::Field link = view.link_after(view.first_directory());
  const std::size_t directory = view.get(link);
  view.set(exif, link, 0);
  std::size_t start = view.get(view.find(directory, kThumbnailOffset));
  std::size_t length = view.get(view.find(directory, kThumbnailLength));
  if (start == 0) {
    start = view.get(view.find(directory, kStripOffsets));
    length = view.get(view.find(directory, kStripByteCounts));
  }
  if (start == 0 || start >= exif.size()) return;
  exif.replace(start, length, start + length < exif.size() ? length : 0, '\0');
}

struct Resource {
  std::size_t id;
  std::string_view data;
  std::string_view whole;
};

constexpr std::size_t kIptcResource = 0x404;
constexpr std::size_t kThumbnailResources[] = {0x409, 0x40C};

// Each is a signature, a number, a name and data, the last two padded to even lengths.
std::vector<Resource> resources_in(std::string_view rest) {
  constexpr std::size_t kName = 6;
  std::vector<Resource> resources;
  while (rest.size() > kName) {
    const std::size_t start = kName + (from_big_endian(rest.substr(kName, 1)) + 2) / 2 * 2 + 4;
    if (start > rest.size()) break;
    const std::size_t size = from_big_endian(rest.substr(start - 4, 4));
    resources.push_back({from_big_endian(rest.substr(4, 2)), rest.substr(start, size),
                         rest.substr(0, start + size + size % 2)});
    rest.remove_prefix(resources.back().whole.size());
  }
  return resources;
}

}  // namespace

void Metadata::drop_thumbnails() {
  drop_exif_thumbnail(exif);

  std::string kept;
  std::size_t read = 0;
  for (const Resource& resource : resources_in(photoshop)) {
    if (std::ranges::count(kThumbnailResources, resource.id) == 0) kept += resource.whole;
    read += resource.whole.size();
  }
  photoshop = kept.append(photoshop, read);

  for (const std::string name : {"xmp:Thumbnails>", "xap:Thumbnails>"}) {
    const std::size_t start = xmp.find("<" + name);
    const std::size_t end = xmp.find("</" + name, start);
    if (end != std::string::npos) xmp.erase(start, end + 2 + name.size() - start);
  }
}

void Metadata::mark_upright(int orientation) {
  if (orientation == 1) return;
  const ExifView view(exif);
  view.set(exif, view.find(view.first_directory(), kOrientation), 1);
  for (const std::string_view tag :
       {"tiff:Orientation=\"", "tiff:Orientation='", "<tiff:Orientation>"}) {
    const std::size_t at = xmp.find(tag);
    if (at != std::string::npos && at + tag.size() < xmp.size()) xmp[at + tag.size()] = '1';
  }
  if (orientation < 5) return;
  if (resolution) std::swap(resolution->x, resolution->y);
  const std::size_t directory = view.get(view.find(view.first_directory(), kExifDirectory));
  const ExifView::Field x = view.find(directory, kPixelXDimension);
  const ExifView::Field y = view.find(directory, kPixelYDimension);
  const std::size_t width = view.get(x);
  view.set(exif, x, view.get(y));
  view.set(exif, y, width);
}

int exif_orientation(std::string_view exif) {
  const ExifView view(exif);
  const std::size_t orientation = view.get(view.find(view.first_directory(), kOrientation));
  return orientation >= 1 && orientation <= 8 ? static_cast<int>(orientation) : 1;
}

std::size_t exif_first_directory(std::string_view exif) { return ExifView(exif).first_directory(); }

std::optional<Resolution> exif_resolution(std::string_view exif) {
  const ExifView view(exif);
  const auto value = [&](std::size_t tag) {
    return view.get(view.find(view.first_directory(), tag));
  };
  const auto fraction = [&](std::size_t tag) {
    const std::size_t at = value(tag);
    const std::size_t below = at == 0 ? 0 : view.get({at + 4, 4});
    return below == 0 ? 0 : static_cast<double>(view.get({at, 4})) / static_cast<double>(below);
  };
  const Resolution resolution{
      fraction(kXResolution), fraction(kYResolution),
      value(kResolutionUnit) == 3 ? Resolution::Unit::centimetre : Resolution::Unit::inch};
  if (resolution.x == 0 || resolution.y == 0) return std::nullopt;
  return resolution;
}

// Each picture has an entry of 16 bytes, which begins with its class and type.
bool lists_more_than_previews(std::string_view index) {
  constexpr std::size_t kPreviewClass = 1;
  const ExifView view(index);
  const std::size_t count = view.get(view.find(view.first_directory(), kPictureCount));
  const std::size_t entries =
      view.get(view.find(view.first_directory(), kPictureEntries, 16 * count));
  for (std::size_t i = 1; i < count; ++i) {
    if ((view.get({entries + 16 * i, 4}) >> 16 & 0xFF) != kPreviewClass) return true;
  }
  return false;
}

std::string iptc_in(std::string_view photoshop) {
  for (const Resource& resource : resources_in(photoshop)) {
    if (resource.id == kIptcResource) return std::string(resource.data);
  }
  return {};
}

std::string photoshop_resource_of(std::string_view iptc) {
  const std::string no_name(2, '\0');
  return ("8BIM" + to_big_endian(kIptcResource, 2) + no_name + to_big_endian(iptc.size(), 4))
      .append(iptc)
      .append(iptc.size() % 2, '\0');
}

}  // namespace faltung::cli
