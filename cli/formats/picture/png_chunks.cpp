// After the signature, each chunk is a length, a name, data and a checksum.
#include <faltung/error.h>
#include <zlib.h>

#include <cctype>

#include "formats/big_endian.h"
#include "formats/picture/wrapping.h"

namespace faltung::cli {
namespace {

using namespace std::string_view_literals;

constexpr Index kSignatureBytes = 8;
constexpr Index kFrameBytes = 12;
constexpr Index kHeaderDataBytes = 13;
constexpr double kCentimetresPerMetre = 100;
constexpr double kInchesPerMetre = 1 / 0.0254;

// Its keyword, that it is not compressed, and no language.
constexpr std::string_view kXmpStart = "XML:com.adobe.xmp\0\0\0\0\0"sv;
constexpr std::string_view kExifStart = "Exif\0\0"sv;  // Some programs add JPEG's.

// Names, side by side.
constexpr std::string_view kOfPixels =
    "IHDR PLTE IDAT IEND tRNS hIST sPLT sBIT acTL fcTL fdAT iDOT dSIG caBX";
constexpr std::string_view kOfColours = "iCCP cHRM cICP mDCV mDCv";
constexpr std::string_view kStillTrue = "gAMA sRGB cLLI tIME sCAL sTER";

bool is_among(std::string_view names, std::string_view name) {
  return names.find(name) != std::string_view::npos;
}

std::string chunk_of(std::string_view name, std::string_view data) {
  const std::string body = std::string(name).append(data);
  const uLong checksum = crc32_z(0, reinterpret_cast<const Bytef*>(body.data()), body.size());
  return to_big_endian(data.size(), 4) + body + to_big_endian(checksum, 4);
}

void take_chunk(Wrapping& wrapping, std::string_view name, const std::string& chunk) {
  const std::string_view data = std::string_view(chunk).substr(8, chunk.size() - kFrameBytes);
  Metadata& metadata = wrapping.metadata;
  if (name == "eXIf") {
    metadata.exif = data.substr(data.starts_with(kExifStart) ? kExifStart.size() : 0);
  } else if (name == "iTXt" && data.starts_with(kXmpStart)) {
    metadata.xmp = data.substr(kXmpStart.size());
  } else if (name == "pHYs" && data.size() == 9) {
    const bool in_metres = data[8] == 1;
    const auto density = [&](std::size_t at) {
      return static_cast<double>(from_big_endian(data.substr(at, 4))) /
             (in_metres ? kCentimetresPerMetre : 1);
    };
    metadata.resolution = {density(0), density(4),
                           in_metres ? Resolution::Unit::centimetre : Resolution::Unit::none};
  } else if (name == "bKGD" || name == "pCAL") {
    wrapping.of_samples += chunk;
  } else if (is_among(kOfColours, name)) {
    wrapping.of_colours += chunk;
  } else if (is_among(kStillTrue, name) || std::islower(static_cast<unsigned char>(name[3])) != 0) {
    wrapping.general += chunk;  // A small last letter says that a chunk outlasts changed pixels.
  } else {
    wrapping.unkept.emplace_back("a chunk that depends on the pixels");
  }
}

std::string profile_chunk(const std::string& profile) {
  uLongf size = compressBound(profile.size());
  std::string packed(size, '\0');
  if (compress(reinterpret_cast<Bytef*>(packed.data()), &size,
               reinterpret_cast<const Bytef*>(profile.data()), profile.size()) != Z_OK)
    throw MemoryError("cannot compress the colour profile");
  return chunk_of("iCCP", std::string("ICC profile\0\0"sv).append(packed, 0, size));
}

std::string resolution_chunk(const Resolution& resolution) {
  constexpr double kPerMetre[] = {1, kInchesPerMetre, kCentimetresPerMetre};
  const auto density = [&](double value) {
    return to_big_endian(std::llround(value * kPerMetre[static_cast<int>(resolution.unit)]), 4);
  };
  return chunk_of("pHYs", density(resolution.x) + density(resolution.y) +
                              (resolution.unit == Resolution::Unit::none ? '\0' : '\1'));
}

}  // namespace

Wrapping read_png_wrapping(const InputFile& file) {
  Wrapping wrapping;
  bool widened = false;  // Its samples are not those that are filtered.
  for (Index offset = kSignatureBytes;;) {
    const std::string head = file.read(offset, 8);
    if (head.size() < 8) break;
    const std::string name = head.substr(4);
    const Index bytes = static_cast<Index>(from_big_endian(head.substr(0, 4))) + kFrameBytes;
    if (name == "IEND" || offset + bytes > file.size() ||
        !std::ranges::all_of(name, [](unsigned char letter) { return std::isalpha(letter) != 0; }))
      break;
    if (name == "IHDR") {
      const std::string depth_and_type = file.read(offset + 16, 2);
      widened = depth_and_type.size() < 2 || depth_and_type[0] < 8 || depth_and_type[1] == 3;
    }
    wrapping.animated = wrapping.animated || name == "acTL";
    if (!is_among(kOfPixels, name)) take_chunk(wrapping, name, file.read(offset, bytes));
    offset += bytes;
  }
  if (widened) wrapping.of_samples.clear();
  return wrapping;
}

std::string wrap_png(std::string_view start, const Metadata& metadata, const std::string& own) {
  constexpr std::size_t kHeaderEnd = kSignatureBytes + kFrameBytes + kHeaderDataBytes;
  std::string wrapped = std::string(start.substr(0, kHeaderEnd)) + own;
  if (!metadata.icc.empty()) wrapped += profile_chunk(metadata.icc);
  if (metadata.resolution) wrapped += resolution_chunk(*metadata.resolution);
  if (!metadata.exif.empty()) wrapped += chunk_of("eXIf", metadata.exif);
  if (!metadata.xmp.empty()) wrapped += chunk_of("iTXt", std::string(kXmpStart) + metadata.xmp);
  return wrapped.append(start.substr(start.find("IDAT", kHeaderEnd) - 4));
}

}  // namespace faltung::cli
