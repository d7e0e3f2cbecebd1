// A band is the rows that are decoded at once: a row of blocks, or one row of a very tall strip.
#include "formats/tiff/tiff_blocks.h"

#include <faltung/error.h>
#include <sys/mman.h>

#include <bit>
#include <cstring>

#include "formats/array.h"

namespace faltung::cli {
namespace {

// A band of strips that is larger is read row by row.
constexpr Value kLargeBandBytes = 16 << 20;
constexpr Value kMostBandBytes = 1 << 30;

Value band_bytes(const TiffLayout& layout) {
  const Index pixel = layout.needs_rendering() ? 4 : layout.stored_page().pixel_bytes();
  return Value{1} * layout.block_height * layout.blocks_across() * layout.block_width * pixel;
}

bool read_by_rows(const TiffLayout& layout) {
  // The codecs of these decode a whole strip in any case.
  const bool whole = layout.compression == COMPRESSION_LERC ||
                     layout.compression == COMPRESSION_JBIG || layout.needs_rendering();
  return !layout.tiled && !whole && band_bytes(layout) > kLargeBandBytes;
}

// Samples of other than 8, 16, 32 or 64 bits: a stream with the highest bit first, but for those of
// 24 bits, which libtiff has put in this machine's order.
template <class T>
void unpack(const std::byte* from, int bits, T* to, Index step, Index count) {
  const bool reversed = bits == 24 && std::endian::native == std::endian::little;
  std::uint64_t window = 0;
  int held = 0;
  for (Index i = 0; i < count; ++i) {
    for (; held < bits; held += 8) window = window << 8 | std::to_integer<unsigned>(*from++);
    held -= bits;
    std::uint64_t top = window >> held << (64 - bits);
    if (reversed) top = __builtin_bswap64(top) << 40;
    to[i * step] = static_cast<T>(
        std::is_signed_v<T> ? static_cast<std::int64_t>(top) >> (64 - bits) : top >> (64 - bits));
  }
}

class BlockReader {
 public:
  BlockReader(const InputFile& file, TiffPlace place, TiffLayout layout, ReadOptions options)
      : layout_(std::move(layout)),
        page_(layout_.stored_page()),
        options_(std::move(options)),
        by_rows_(read_by_rows(layout_)),
        band_rows_(by_rows_ ? 1 : layout_.block_height),
        band_({DType::uint8, {band_rows_, page_.row_bytes()}}),
        block_({DType::uint8,
                {band_rows_,
                 layout_.needs_rendering() ? 4 * page_.width : layout_.block_row_bytes()}}) {
    TiffBytes bytes = TiffBytes::of(file);
    if (by_rows_ && place.shift == 0) bytes.mapped = map(file);
    // A decoder cannot leave a strip and come back, so each plane that is read by rows has its own.
    for (Index plane = 0; plane < (by_rows_ ? layout_.planes() : 1); ++plane) {
      TiffHandle& tiff = *handles_.emplace_back(open_directory(bytes, place.directory));
      if (layout_.compression == COMPRESSION_JPEG && !layout_.planar)
        tiff.set(TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
      tiff.bytes().shift = place.shift;
    }
    TiffHandle& tiff = *handles_[0];
    const Index row_bytes = layout_.tiled ? TIFFTileRowSize(tiff) : TIFFScanlineSize(tiff);
    tiff.check(layout_.needs_rendering() || row_bytes == layout_.block_row_bytes());
  }

  void read(Index first, Index count, const RowPlace& place) {
    const Index bytes = page_.row_bytes();
    for (Index row = first; row < first + count;) {
      if (row >= end_) {
        top_ = by_rows_ ? end_ : row / band_rows_ * band_rows_;
        end_ = std::min(top_ + band_rows_, page_.height);
        const bool all_wanted = top_ == row && end_ <= first + count &&
                                place(end_ - 1) - place(row) == (end_ - 1 - row) * bytes;
        load(all_wanted ? place(row) : band_.data<std::byte>());
        if (all_wanted) row = end_;
        continue;
      }
      std::memcpy(place(row), band_.data<std::byte>() + (row - top_) * bytes, bytes);
      ++row;
    }
  }

 private:
  // libtiff would otherwise read a whole strip into memory. Null if there is no room for the map.
  void* map(const InputFile& file) {
    const Index size = file.size();
    void* start = mmap(nullptr, size, PROT_READ, MAP_SHARED, file.descriptor(), 0);
    if (start != MAP_FAILED) mapped_.reset(start, [size](void* at) { munmap(at, size); });
    return mapped_.get();
  }

  void load(std::byte* to) {
    if (layout_.needs_rendering()) return render(to);
    const bool as_decoded =
        !layout_.tiled && !layout_.planar && layout_.bits == 8 * bytes_of(page_.sample);
    for (Index plane = 0; plane < layout_.planes(); ++plane) {
      for (Index left = 0; left < page_.width; left += layout_.block_width) {
        if (!decode(plane, left, as_decoded ? to : block_.data<std::byte>())) {
          fill(plane, left, to);
        } else if (!as_decoded) {
          spread(plane, left, to);
        }
      }
    }
    // What has been read of the map would count as our memory.
    const auto rows_between = 1 + static_cast<Index>(kLargeBandBytes) / page_.row_bytes();
    if (mapped_ && top_ % rows_between == 0)
      madvise(mapped_.get(), handles_[0]->bytes().size, MADV_DONTNEED);
  }

  // False if the block has no pixels.
  bool decode(Index plane, Index left, std::byte* to) {
    TiffHandle& tiff = *handles_[by_rows_ ? plane : 0];
    const Index block = layout_.block_at(plane, top_, left);
    if (TIFFGetStrileByteCount(tiff, block) == 0) return false;
    const Index bytes = (layout_.tiled ? band_rows_ : end_ - top_) * layout_.block_row_bytes();
    const bool decoded = by_rows_ ? TIFFReadScanline(tiff, to, top_, plane) == 1
                                  : (layout_.tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip)(
                                        tiff, block, to, bytes) == bytes;
    tiff.check(options_.lenient || (decoded && !tiff.patched()), lenient_hint(options_));
    return decoded;
  }

  // Calls `action` for each row of a block with where its samples go, their step and their number.
  template <class Action>
  void each_row(Index plane, Index left, std::byte* band, const Action& action) const {
    const Index count = std::min(layout_.block_width, page_.width - left) * layout_.block_samples();
    with_type(page_.sample, [&]<class T>(T) {
      T* to = reinterpret_cast<T*>(band) + left * page_.channels + plane;
      for (Index row = 0; row < end_ - top_; ++row)
        action(row, to + row * page_.row_samples(), layout_.planes(), count);
    });
  }

  void spread(Index plane, Index left, std::byte* band) const {
    each_row(plane, left, band, [&]<class T>(Index row, T* to, Index step, Index count) {
      const std::byte* from = block_.data<std::byte>() + row * layout_.block_row_bytes();
      if (layout_.bits == 8 * sizeof(T))
        return copy_samples(page_.sample, from, 1, reinterpret_cast<std::byte*>(to), step, count);
      if constexpr (std::is_integral_v<T>) unpack(from, layout_.bits, to, step, count);
    });
  }

  void fill(Index plane, Index left, std::byte* band) const {
    const Value unlisted = is_float(page_.sample) && !layout_.nodata.empty() ? NAN : 0;
    const Value value = page_.nodata.empty() ? unlisted : page_.nodata[0];
    each_row(plane, left, band, [&]<class T>(Index /*row*/, T* to, Index step, Index count) {
      for (Index i = 0; i < count; ++i) to[i * step] = static_cast<T>(value);
    });
  }

  void render(std::byte* to) {
    TiffHandle& tiff = *handles_[0];
    TIFFRGBAImage image{};
    char cause[1024]{};
    if (TIFFRGBAImageBegin(&image, tiff, options_.lenient ? 0 : 1, cause) == 0)
      throw Error(std::string("libtiff cannot decode this TIFF's colours: ") + cause);
    image.req_orientation = image.orientation;
    image.row_offset = static_cast<int>(top_);
    auto* pixels = block_.data<std::uint32_t>();
    const Index count = (end_ - top_) * page_.width;
    if (options_.lenient) std::fill_n(pixels, count, 0);
    const bool decoded = TIFFRGBAImageGet(&image, pixels, page_.width, end_ - top_) != 0;
    TIFFRGBAImageEnd(&image);
    tiff.check(options_.lenient || decoded, lenient_hint(options_));
    for (Index i = 0; i < 3 * count; ++i)
      to[i] = static_cast<std::byte>(pixels[i / 3] >> (i % 3 * 8));
  }

  TiffLayout layout_;
  Page page_;
  ReadOptions options_;
  bool by_rows_;
  Index band_rows_;
  Array band_;
  Array block_;
  Index top_ = 0;  // The rows of the last band.
  Index end_ = 0;
  std::shared_ptr<void> mapped_;
  std::vector<std::unique_ptr<TiffHandle>> handles_;
};

}  // namespace

std::unique_ptr<TiffHandle> open_directory(TiffBytes bytes, std::uint64_t directory) {
  auto tiff = std::make_unique<TiffHandle>(std::move(bytes), "rh", kDamagedTiff);
  tiff->check(TIFFSetSubDirectory(*tiff, directory) != 0);
  return tiff;
}

void check_block_size(const TiffLayout& layout) {
  if (!read_by_rows(layout) && band_bytes(layout) > kMostBandBytes)
    throw Error(
        "the image is too large: a row of its tiles, or a strip that cannot be read in parts, "
        "takes over 1 GiB");
}

RowReader stored_rows(const InputFile& file, TiffPlace place, const TiffLayout& layout,
                      const ReadOptions& options) {
  return std::bind_front(&BlockReader::read,
                         std::make_shared<BlockReader>(file, place, layout, options));
}

}  // namespace faltung::cli
