#include "formats/tiff/tiff_colours.h"

#include <faltung/error.h>

#include <array>
#include <cstring>

#include "formats/picture/srgb.h"
#include "formats/samples.h"

namespace faltung::cli {
namespace {

// Of rows that are read before they are converted, so that they stay in the cache meanwhile.
constexpr Index kBatchBytes = Index{256} << 10;

using RowMap = std::function<void(const std::byte* from, std::byte* to)>;

RowReader mapped(RowReader rows, const Page& from, RowMap map) {
  return [rows = std::move(rows), bytes = from.row_bytes(), map = std::move(map)](
             Index first, Index count, const RowPlace& place) {
    const Index batch = std::min(count, 1 + kBatchBytes / bytes);
    std::vector<std::byte> buffer(batch * bytes);
    for (Index top = first; top < first + count; top += batch) {
      const Index size = std::min(batch, first + count - top);
      rows(top, size, rows_at(buffer.data(), top, bytes));
      for (Index row = 0; row < size; ++row) map(&buffer[row * bytes], place(top + row));
    }
  };
}

std::vector<std::array<std::uint8_t, 3>> read_palette(TiffHandle& tiff, int bits) {
  const std::uint16_t* maps[3]{};
  tiff.check(TIFFGetField(tiff, TIFFTAG_COLORMAP, &maps[0], &maps[1], &maps[2]) != 0);
  std::vector<std::array<std::uint8_t, 3>> palette(std::size_t{1} << bits);
  // Old programs wrote entries of 8 bits.
  const bool narrow = std::ranges::all_of(
      maps, [&](const auto* map) { return *std::max_element(map, map + palette.size()) < 256; });
  for (std::size_t i = 0; i < 3 * palette.size(); ++i)
    palette[i / 3][i % 3] = maps[i % 3][i / 3] >> (narrow ? 0 : 8);
  return palette;
}

}  // namespace

TiffColours::TiffColours(const TiffLayout& layout, bool as_stored, bool display_palette)
    : layout_(layout), stored_(layout.stored_page()), page_(stored_) {
  const int photometric = layout.photometric;
  const bool is_unsigned = kind_of(stored_.sample) == 'u';
  if (layout.is_mask()) {
    page_ = {.width = layout.width,
             .height = layout.height,
             .channels = layout.samples,
             .sample = stored_.sample,
             .nodata = {0},
             .mask = true};
    return;
  }
  from_palette_ =
      photometric == PHOTOMETRIC_PALETTE && !(as_stored && display_palette && layout.bits == 8);
  from_lab_ = photometric == PHOTOMETRIC_CIELAB || photometric == PHOTOMETRIC_ICCLAB;
  if (photometric == PHOTOMETRIC_ITULAB) throw Error("the Lab colours of a fax are not supported");
  if (from_palette_ || from_lab_) {
    const Index colours = from_lab_ ? 3 : 1;
    const bool has_alpha = stored_.alpha == colours;
    if (layout.samples != colours + (has_alpha ? 1 : 0) || !is_unsigned || layout.bits > 16 ||
        (from_lab_ && layout.bits % 8 != 0))
      throw Error(
          "a palette or Lab colours need unsigned samples of at most 16 bits, and no other bands");
    page_ = {layout.width, layout.height, 3, Colour::rgb,
             from_lab_ ? stored_.sample : Sample::uint8};
    if (has_alpha || (from_palette_ && !stored_.nodata.empty())) page_.alpha = page_.channels++;
    return;
  }
  // A picture's few levels run from black to white, and its alpha from clear to opaque.
  const bool is_packed = is_unsigned && layout.bits != 8 * bytes_of(stored_.sample);
  stretches_ = is_packed && (stored_.alpha || (layout.bits < 8 && !layout.georeferenced));
  inverts_ = photometric == PHOTOMETRIC_MINISWHITE && is_unsigned && !layout.georeferenced &&
             (is_packed || !as_stored);
  premultiplied_ =
      stored_.alpha && layout.extras[*stored_.alpha + layout.extras.size() - layout.samples] ==
                           EXTRASAMPLE_ASSOCALPHA;
  white_ = UINT64_MAX >> (64 - 8 * bytes_of(stored_.sample));
  if ((stretches_ || inverts_) && !page_.nodata.empty())
    page_.nodata[0] = level_of(static_cast<std::uint64_t>(page_.nodata[0]), false) & white_;
  keeps_photometric_ = !inverts_ && !layout.needs_rendering() && photometric != PHOTOMETRIC_YCBCR;
}

RowReader TiffColours::convert(RowReader stored, TiffHandle& tiff) const {
  if (from_palette_) return look_up(std::move(stored), tiff);
  if (from_lab_) return lab_to_srgb(std::move(stored));
  if (stretches_ || inverts_)
    stored = mapped(std::move(stored), stored_, std::bind_front(&TiffColours::set_levels, *this));
  if (premultiplied_)
    stored =
        mapped(std::move(stored), stored_, std::bind_front(&TiffColours::divide_by_alpha, *this));
  return stored;
}

RowReader TiffColours::look_up(RowReader stored, TiffHandle& tiff) const {
  const auto map = [*this, palette = read_palette(tiff, layout_.bits)](const std::byte* from,
                                                                       std::byte* to) {
    const auto sample = [&](Index at) -> std::size_t {
      return stored_.sample == Sample::uint8 ? std::to_integer<unsigned>(from[at])
                                             : reinterpret_cast<const std::uint16_t*>(from)[at];
    };
    const std::size_t last = palette.size() - 1;
    const std::size_t nodata =
        stored_.nodata.empty() ? palette.size() : static_cast<std::size_t>(stored_.nodata[0]);
    for (Index i = 0; i < page_.width; ++i, to += page_.channels) {
      const std::size_t entry = sample(i * stored_.channels);
      std::memcpy(to, palette[entry].data(), 3);
      const std::size_t alpha = stored_.alpha ? sample(2 * i + 1) : last;
      if (page_.alpha) to[3] = static_cast<std::byte>(entry == nodata ? 0 : alpha * 255 / last);
    }
  };
  return mapped(std::move(stored), stored_, map);
}

// L runs from 0 to 100 over the type's range, and a and b from -128 to 128: signed in CIE's form,
// and about the middle of the range in ICC's.
RowReader TiffColours::lab_to_srgb(RowReader stored) const {
  Page lab = page_;
  lab.sample = Sample::float32;
  const auto map = [*this](const std::byte* from, std::byte* to) {
    const Index count = stored_.row_samples();
    auto* values = reinterpret_cast<float*>(to);
    decode({.sample = stored_.sample}, from, 0, values, count);
    const auto most = static_cast<float>(opaque_in(stored_.sample));
    const bool is_signed = layout_.photometric == PHOTOMETRIC_CIELAB;
    for (float* pixel = values; pixel < values + count; pixel += stored_.channels) {
      pixel[0] *= 100 / most;
      for (float* value : {pixel + 1, pixel + 2}) {
        *value *= 256 / (most + 1);
        *value -= is_signed ? (*value >= 128 ? 256.0F : 0.0F) : 128.0F;
      }
    }
  };
  return srgb_from_lab(mapped(std::move(stored), stored_, map), lab, page_.sample);
}

std::uint64_t TiffColours::level_of(std::uint64_t stored, bool is_alpha) const {
  const std::uint64_t most = UINT64_MAX >> (64 - layout_.bits);
  const std::uint64_t level = inverts_ && !is_alpha ? most - stored : stored;
  return stretches_ ? (level * white_ + most / 2) / most : level;
}

void TiffColours::set_levels(const std::byte* from, std::byte* to) const {
  with_type(stored_.sample, [&]<class T>(T) {
    if constexpr (std::is_unsigned_v<T>) {
      for (Index channel = 0; channel < stored_.channels; ++channel) {
        const bool is_alpha = channel == stored_.alpha;
        for (Index at = channel; at < stored_.row_samples(); at += stored_.channels)
          reinterpret_cast<T*>(to)[at] =
              static_cast<T>(level_of(reinterpret_cast<const T*>(from)[at], is_alpha));
      }
    }
  });
}

void TiffColours::divide_by_alpha(const std::byte* from, std::byte* to) const {
  std::memcpy(to, from, page_.row_bytes());
  std::vector<double> alpha(page_.width);
  std::vector<double> colour(page_.width);
  decode(page_, from, page_.alpha.value_or(0), alpha.data(), page_.width);
  const double opaque = opaque_in(page_.sample);
  for (Index channel = 0; channel < page_.alpha; ++channel) {
    decode(page_, from, channel, colour.data(), page_.width);
    for (Index i = 0; i < page_.width; ++i)
      colour[i] = alpha[i] > 0 ? colour[i] * opaque / alpha[i] : 0;
    encode(page_, colour.data(), to, channel, page_.width);
  }
}

}  // namespace faltung::cli
