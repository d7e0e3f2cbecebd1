#include "formats/tiff/tiff_layout.h"

#include <bit>
#include <cstdlib>

#include "formats/image.h"
#include "formats/samples.h"
#include "formats/tiff/tiff_tags.h"
#include "messages.h"

namespace faltung::cli {
namespace {

// A pixel scale, tie points, a transformation, GeoTIFF's keys, and a satellite's polynomials.
constexpr std::uint32_t kGeoTags[] = {33550, 33922, 34264, 34735, 50844};

Sample sample_for(int format, int bits) {
  if (format == SAMPLEFORMAT_COMPLEXINT || format == SAMPLEFORMAT_COMPLEXIEEEFP)
    throw Error("complex samples are not supported");
  const char whole = format == SAMPLEFORMAT_INT ? 'i' : 'u';
  const char kind = format == SAMPLEFORMAT_IEEEFP ? 'f' : whole;
  const Index bytes = std::bit_ceil(static_cast<unsigned>(divide_up(bits, 8)));
  const std::optional<Sample> sample = sample_of(kind, bytes);
  if (!sample || bits < 1 || (bits != 8 * bytes && (kind == 'f' || bits > 32)))
    throw Error(std::to_string(bits) + "-bit " + (kind == 'f' ? "floats" : "integers") +
                " are not supported");
  return *sample;
}

std::vector<Value> nodata_of(const std::string& text, Sample sample) {
  if (text.empty()) return {};
  char* stop = nullptr;
  Value value = std::strtold(text.c_str(), &stop);
  if (stop == text.c_str())
    throw Error("the no-data value \"" + printable(text) + "\" is not a number");
  return missing_samples(sample, value);
}

}  // namespace

TiffLayout TiffLayout::of(TiffHandle& tiff) {
  TiffLayout layout;
  layout.width = tiff.get<std::uint32_t>(TIFFTAG_IMAGEWIDTH);
  layout.height = tiff.get<std::uint32_t>(TIFFTAG_IMAGELENGTH);
  layout.samples = tiff.get<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL);
  layout.bits = tiff.get<std::uint16_t>(TIFFTAG_BITSPERSAMPLE);
  layout.format = tiff.get<std::uint16_t>(TIFFTAG_SAMPLEFORMAT);
  layout.photometric = tiff.get<std::uint16_t>(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
  std::uint16_t count = 0;
  const std::uint16_t* extras = nullptr;
  if (TIFFGetField(tiff, TIFFTAG_EXTRASAMPLES, &count, &extras) != 0)
    layout.extras.assign(extras, extras + count);
  layout.cmyk = layout.photometric == PHOTOMETRIC_SEPARATED && layout.samples - count >= 4 &&
                tiff.get<std::uint16_t>(TIFFTAG_INKSET) == INKSET_CMYK;

  layout.compression = tiff.get<std::uint16_t>(TIFFTAG_COMPRESSION);
  const TIFFField* predictor = TIFFFindField(tiff, TIFFTAG_PREDICTOR, TIFF_ANY);
  if (predictor != nullptr && TIFFFieldIsAnonymous(predictor) == 0)
    layout.predictor = tiff.get<std::uint16_t>(TIFFTAG_PREDICTOR, PREDICTOR_NONE);
  layout.planar =
      layout.samples > 1 && tiff.get<std::uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
  layout.tiled = TIFFIsTiled(tiff) != 0;
  layout.block_width = layout.tiled ? tiff.get<std::uint32_t>(TIFFTAG_TILEWIDTH) : layout.width;
  layout.block_height =
      layout.tiled ? tiff.get<std::uint32_t>(TIFFTAG_TILELENGTH)
                   : std::min<Index>(tiff.get<std::uint32_t>(TIFFTAG_ROWSPERSTRIP), layout.height);
  tiff.check(layout.block_width > 0 && layout.block_height > 0);
  if (tiff.get<std::uint32_t>(TIFFTAG_IMAGEDEPTH) > 1)
    throw Error("a TIFF with an ImageDepth is not supported; save its planes as pages");

  layout.role = tiff.get<std::uint32_t>(TIFFTAG_SUBFILETYPE);
  layout.orientation = tiff.get<std::uint16_t>(TIFFTAG_ORIENTATION);
  layout.georeferenced = std::ranges::any_of(
      kGeoTags, [&](std::uint32_t id) { return read_tag(tiff, id).has_value(); });
  layout.nodata = read_text(tiff, kGdalNodata);
  return layout;
}

bool TiffLayout::needs_rendering() const {
  if (photometric == PHOTOMETRIC_YCBCR)
    return samples > 1 && (compression != COMPRESSION_JPEG || planar);
  return photometric == PHOTOMETRIC_LOGL || photometric == PHOTOMETRIC_LOGLUV;
}

Page TiffLayout::stored_page() const {
  if (TIFFIsCODECConfigured(compression) == 0)
    throw Error("libtiff cannot decode this TIFF's compression, number " +
                std::to_string(compression));
  if (needs_rendering()) return {width, height, 3, Colour::rgb, Sample::uint8};
  Page page{width, height, samples, Colour::bands, sample_for(format, bits)};
  const auto alpha =
      std::ranges::find_if(extras, [](auto kind) { return kind != EXTRASAMPLE_UNSPECIFIED; });
  if (alpha != extras.end() && alpha - extras.end() + samples > 0)
    page.alpha = alpha - extras.end() + samples;
  const Index others = samples - (page.alpha ? 1 : 0);
  // Three bands that claim to be gray are taken for colours where colours are needed.
  const bool says_rgb = photometric == PHOTOMETRIC_RGB || photometric == PHOTOMETRIC_YCBCR;
  if (others == 1) page.colour = Colour::gray;
  if (page.alpha.value_or(3) >= 3 && (samples == 3 || (says_rgb && samples > 3)))
    page.colour = Colour::rgb;
  if (cmyk) page.colour = Colour::cmyk;
  page.nodata = nodata_of(nodata, page.sample);
  // GDAL takes alpha for a mask only in unsigned samples of up to 16 bits, so such a map stays one.
  const bool masked_by_alpha = page.alpha && bits <= 16;
  page.measured = format == SAMPLEFORMAT_INT || (georeferenced && bits > 8 && !masked_by_alpha);
  return page;
}

void TiffLayout::check_blocks(TiffHandle& tiff, const std::string& advice) const {
  const auto size = static_cast<std::uint64_t>(tiff.bytes().size);
  const Index count = tiled ? TIFFNumberOfTiles(tiff) : TIFFNumberOfStrips(tiff);
  for (Index block = 0; block < count; ++block) {
    int unlisted[2]{};
    const std::uint64_t offset = TIFFGetStrileOffsetWithErr(tiff, block, &unlisted[0]);
    std::uint64_t bytes = TIFFGetStrileByteCountWithErr(tiff, block, &unlisted[1]);
    // GDAL leaves out blocks that hold no data, and gives them neither a place nor a size.
    bool whole = unlisted[0] == 0 && unlisted[1] == 0 && (offset == 0) == (bytes == 0);
    if (compression == COMPRESSION_NONE && offset != 0) {
      const Index rows = std::min(block_height, height - block % blocks_down() * block_height);
      const std::uint64_t needed = tiled ? TIFFTileSize64(tiff) : TIFFVStripSize64(tiff, rows);
      whole = whole && bytes >= needed;
      bytes = needed;
    }
    if (whole && offset <= size && bytes <= size - offset) continue;
    throw Error(std::string(kDamagedTiff) + ": it lacks pixels that its header announces" + advice);
  }
}

}  // namespace faltung::cli
