// Before the pixels, each segment is 0xFF, a marker, a length that counts itself, and data.
#include "formats/big_endian.h"
#include "formats/picture/wrapping.h"

namespace faltung::cli {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t kMostDataBytes = 65533;
constexpr std::size_t kFirstApplication = 0xE0;
constexpr std::size_t kLastApplication = 0xEF;
constexpr std::size_t kComment = 0xFE;
constexpr std::size_t kStartOfScan = 0xDA;

// A marker, and what the data begin with.
struct Kind {
  std::size_t marker;
  std::string_view name;
};

constexpr Kind kJfif{0xE0, "JFIF\0"sv};
constexpr Kind kExif{0xE1, "Exif\0\0"sv};
constexpr Kind kXmp{0xE1, "http://ns.adobe.com/xap/1.0/\0"sv};
constexpr Kind kMoreXmp{0xE1, "http://ns.adobe.com/xmp/extension/\0"sv};
constexpr Kind kProfile{0xE2, "ICC_PROFILE\0"sv};
constexpr Kind kFurtherPictures{0xE2, "MPF\0"sv};
constexpr Kind kPhotoshop{0xED, "Photoshop 3.0\0"sv};
// Two kinds of thumbnail, a signature of the pixels, and how those were coded.
constexpr Kind kMadeFalse[] = {{0xE0, "JFXX"}, {0xE2, "FPXR"}, {0xEB, "JP"}, {0xEE, "Adobe"}};

std::string segment_of(const Kind& kind, std::string_view data) {
  return (to_big_endian(0xFF00 | kind.marker, 2) +
          to_big_endian(2 + kind.name.size() + data.size(), 2))
      .append(kind.name)
      .append(data);
}

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

class SegmentReader {
 public:
  void take(std::size_t marker, std::string_view data) {
    const auto is = [&](const Kind& kind) {
      const bool matches = marker == kind.marker && data.starts_with(kind.name);
      if (matches) data.remove_prefix(kind.name.size());
      return matches;
    };
    Metadata& metadata = wrapping_.metadata;
    if (is(kJfif)) {
      take_resolution(data);
    } else if (is(kExif)) {
      if (metadata.exif.empty()) metadata.exif = data;
    } else if (metadata.xmp.empty() && is(kXmp)) {
      metadata.xmp = data;
    } else if (is(kMoreXmp)) {
      more_xmp_ += segment_of(kMoreXmp, data);
    } else if (is(kPhotoshop)) {
      metadata.photoshop += data;
    } else if (is(kFurtherPictures)) {
      if (lists_more_than_previews(data)) wrapping_.unkept.emplace_back("the further pictures");
    } else if (!is(kProfile) && std::ranges::none_of(kMadeFalse, is)) {
      wrapping_.general += segment_of({marker, ""}, data);
    }
  }

  Wrapping finish() {
    Metadata& metadata = wrapping_.metadata;
    metadata.iptc = iptc_in(metadata.photoshop);
    if (!metadata.resolution) metadata.resolution = exif_resolution(metadata.exif);
    // Phones keep a second picture in XMP, and a video after the file's end.
    if (contains(more_xmp_, "GImage:Data")) {
      wrapping_.unkept.emplace_back("the picture in its XMP");
    } else {
      wrapping_.general += more_xmp_;
    }
    if (contains(metadata.xmp, "MotionPhoto=\"1\"") || contains(metadata.xmp, "MicroVideo=\"1\""))
      wrapping_.unkept.emplace_back("the video");
    return std::move(wrapping_);
  }

 private:
  // After a version come the unit and two densities.
  void take_resolution(std::string_view data) {
    if (data.size() < 7) return;
    const std::size_t unit = from_big_endian(data.substr(2, 1));
    const auto x = static_cast<double>(from_big_endian(data.substr(3, 2)));
    const auto y = static_cast<double>(from_big_endian(data.substr(5, 2)));
    if (unit <= 2 && (unit > 0 || x != y))
      wrapping_.metadata.resolution = {x, y, static_cast<Resolution::Unit>(unit)};
  }

  Wrapping wrapping_;
  std::string more_xmp_;
};

std::string jfif_segment(const Resolution& resolution) {
  const auto density = [](double value) {
    return to_big_endian(std::lround(std::clamp(value, 1.0, 65535.0)), 2);
  };
  // Version 1.01, and no thumbnail.
  return segment_of(kJfif, to_big_endian(0x101, 2) +
                               to_big_endian(static_cast<std::size_t>(resolution.unit), 1) +
                               density(resolution.x) + density(resolution.y) + to_big_endian(0, 2));
}

// A profile's parts are numbered, and Photoshop's just follow one another.
std::string segments_of(const Kind& kind, std::string_view data, bool numbered) {
  const std::size_t most = kMostDataBytes - kind.name.size() - 2;
  const std::size_t count = (data.size() + most - 1) / most;
  std::string segments;
  for (std::size_t part = 0; part < count; ++part) {
    std::string body = numbered ? to_big_endian(part + 1, 1) + to_big_endian(count, 1) : "";
    segments += segment_of(kind, body.append(data.substr(part * most, most)));
  }
  return segments;
}

}  // namespace

Wrapping read_jpeg_wrapping(const InputFile& file) {
  SegmentReader reader;
  for (Index offset = 2;;) {
    const std::string head = file.read(offset, 4);
    if (head.size() < 4 || head[0] != '\xFF') break;
    const std::size_t marker = from_big_endian(head.substr(1, 1));
    if (marker == kStartOfScan) break;
    if (marker == 0xFF) {  // Padding.
      ++offset;
      continue;
    }
    const auto length = static_cast<Index>(from_big_endian(head.substr(2)));
    if (marker == kComment || (marker >= kFirstApplication && marker <= kLastApplication))
      reader.take(marker, file.read(offset + 4, length - 2));
    offset += 2 + length;
  }
  return reader.finish();
}

std::string wrap_jpeg(std::string_view start, const Metadata& metadata, const std::string& own,
                      const Picture& picture) {
  constexpr std::size_t kMostProfileBytes = 255 * (kMostDataBytes - kProfile.name.size() - 2);
  std::string wrapped(start.substr(0, 2));
  start.remove_prefix(2);
  if (start.starts_with("\xFF\xE0")) start.remove_prefix(2 + from_big_endian(start.substr(2, 2)));
  // JFIF is for gray and YCbCr, but is where readers look for the resolution of inks too.
  if (metadata.resolution || picture.page(0).colour != Colour::cmyk)
    wrapped += jfif_segment(metadata.resolution.value_or(Resolution{}));
  const auto add = [&](const Kind& kind, const std::string& data, const char* what) {
    if (data.size() + kind.name.size() > kMostDataBytes) return picture.lose(what);
    if (!data.empty()) wrapped += segment_of(kind, data);
  };
  add(kExif, metadata.exif, "EXIF data of over 64 KiB");
  add(kXmp, metadata.xmp, "XMP data of over 64 KiB");
  if (metadata.icc.size() > kMostProfileBytes) {
    picture.lose("a colour profile of over 16 MB");
  } else {
    wrapped += segments_of(kProfile, metadata.icc, true);
  }
  const bool iptc_is_apart = !metadata.iptc.empty() && iptc_in(metadata.photoshop).empty();
  wrapped += segments_of(
      kPhotoshop, metadata.photoshop + (iptc_is_apart ? photoshop_resource_of(metadata.iptc) : ""),
      false);
  return wrapped.append(own).append(start);
}

}  // namespace faltung::cli
