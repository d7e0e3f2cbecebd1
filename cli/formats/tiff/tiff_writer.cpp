#include "formats/tiff/tiff_writer.h"

#include <bit>
#include <cstring>
#include <utility>

#include "formats/array.h"
#include "formats/tiff/tiff_directory.h"
#include "formats/tiff/tiff_file.h"

namespace faltung::cli {
namespace {

// A classic TIFF ends at 4 GiB. The rest is room for metadata.
constexpr double kMostClassicBytes = 4e9;
constexpr double kMostDirectoryBytes = 1024;
constexpr double kWorstCompression = 1.5;  // LZW's, on noise.

// A strip stays in the second-level cache, and is long enough to compress well.
constexpr Index kStripBytes = Index{256} << 10;
// Larger tiles give way to usual ones, as a row of them is held in memory.
constexpr Index kLongestTileSide = 1024;
constexpr Index kUsualTileSide = 256;
constexpr Index kTileMultiple = 16;  // The standard demands it.
constexpr Index kLongestWebpSide = 16383;

bool loses_nothing(int compression, const Page& page, const TiffLayout& layout) {
  switch (compression) {
    case COMPRESSION_NONE:
    case COMPRESSION_LZW:
    case COMPRESSION_ADOBE_DEFLATE:
    case COMPRESSION_PACKBITS:
    case COMPRESSION_LZMA:
    case COMPRESSION_ZSTD:
      return true;
    // These two leave out what is under a clear pixel, and LERC marks NaNs for whole pixels.
    case COMPRESSION_LERC:
      if (page.alpha || page.mask) return false;
      return is_float(page.sample) ? layout.bits > 16 && layout.block_samples() == 1
                                   : layout.bits < 64;
    case COMPRESSION_WEBP:
      return page.sample == Sample::uint8 && layout.block_samples() == 3 && !page.alpha &&
             std::max(layout.block_width, layout.block_height) <= kLongestWebpSide;
    default:
      return false;
  }
}

void choose_compression(TiffLayout& layout, const Page& page, const TiffLayout& before,
                        const WriteOptions& options, bool swapped) {
  if (options.compress == false) return;
  const bool kept = !options.compress && loses_nothing(before.compression, page, layout);
  layout.compression = kept ? before.compression : COMPRESSION_ADOBE_DEFLATE;
  if (page.mask || (kept && before.predictor == PREDICTOR_NONE)) return;
  // libtiff 4.5 garbles predicted floats in the other byte order.
  if (!is_float(page.sample)) layout.predictor = PREDICTOR_HORIZONTAL;
  if (is_float(page.sample) && !swapped) layout.predictor = PREDICTOR_FLOATINGPOINT;
}

void choose_blocks(TiffLayout& layout, const TiffLayout& before) {
  layout.planar = before.planar && layout.samples > 1;
  layout.tiled = before.tiled;
  const auto side = [](Index old) {
    return old <= kLongestTileSide && old % kTileMultiple == 0 ? old : kUsualTileSide;
  };
  layout.block_width = layout.tiled ? side(before.block_width) : layout.width;
  layout.block_height =
      layout.tiled ? side(before.block_height)
                   : std::clamp<Index>(kStripBytes / layout.block_row_bytes(), 1, layout.height);
}

void choose_colours(TiffLayout& layout, const Page& page, const TiffLayout* unchanged) {
  Index colours = std::max<Index>(page.colours(), 1);
  if (page.colour == Colour::rgb) layout.photometric = PHOTOMETRIC_RGB;
  if (page.colour == Colour::cmyk) layout.photometric = PHOTOMETRIC_SEPARATED;
  if (page.mask) layout.photometric = PHOTOMETRIC_MASK;
  if (unchanged != nullptr &&
      (unchanged->photometric != PHOTOMETRIC_PALETTE || page.sample == Sample::uint8)) {
    layout.photometric = unchanged->photometric;
    colours = std::max<Index>(page.channels - std::ssize(unchanged->extras), 1);
  }
  for (Index channel = colours; channel < page.channels; ++channel)
    layout.extras.push_back(channel == page.alpha ? EXTRASAMPLE_UNASSALPHA
                                                  : EXTRASAMPLE_UNSPECIFIED);
}

TiffLayout layout_for(const Picture& picture, Index index, const WriteOptions& options,
                      bool swapped) {
  const auto* origin = dynamic_cast<const TiffFile*>(picture.origin);
  const TiffLayout before = origin != nullptr ? origin->layout(index) : TiffLayout{};
  const Page page = picture.page(index);
  TiffLayout layout{page.width, page.height, page.channels,
                    page.mask ? 1 : static_cast<int>(8 * bytes_of(page.sample))};
  if (kind_of(page.sample) != 'u')
    layout.format = is_float(page.sample) ? SAMPLEFORMAT_IEEEFP : SAMPLEFORMAT_INT;
  layout.role = before.role;
  if (origin != nullptr && origin->turn(index) == 1) layout.orientation = before.orientation;
  const bool unchanged = origin != nullptr && origin->colours(index).keeps_photometric() &&
                         before.samples == page.channels;
  choose_colours(layout, page, unchanged ? &before : nullptr);
  choose_blocks(layout, before);
  choose_compression(layout, page, before, options, swapped);
  return layout;
}

Index plain_bytes(const TiffLayout& layout) {
  const Index rows = layout.tiled ? layout.blocks_down() * layout.block_height : layout.height;
  return layout.planes() * layout.blocks_across() * rows * layout.block_row_bytes();
}

void put_row(const TiffLayout& layout, const Page& page, const std::byte* from, Index count,
             std::byte* to) {
  if (!page.mask) return copy_samples(page.sample, from, layout.planes(), to, 1, count);
  std::fill_n(to, divide_up(count, 8), std::byte{0});
  for (Index i = 0; i < count; ++i)
    to[i / 8] |=
        from[i * layout.planes()] != std::byte{0} ? std::byte{0x80} >> i % 8 : std::byte{0};
}

void write_pixels(TiffHandle& tiff, const TiffLayout& layout, const Picture& picture, Index index) {
  const Page page = picture.page(index);
  const Index across = layout.blocks_across();
  const Index row_bytes = layout.block_row_bytes();
  const Index block_bytes = layout.block_height * row_bytes;
  const Array band({DType::uint8, {layout.planes() * across, block_bytes}});  // [plane][block][row]
  const auto each_block = [&](const auto& action) {
    for (Index block = 0; block < layout.planes() * across; ++block)
      action(block / across, block % across * layout.block_width,
             band.data<std::byte>() + block * block_bytes);
  };
  for (Index top = 0; top < page.height; top += layout.block_height) {
    const Index rows = std::min(layout.block_height, page.height - top);
    each_block([&](Index /*plane*/, Index left, std::byte* block) {
      const bool overhangs = rows < layout.block_height || left + layout.block_width > page.width;
      if (layout.tiled && overhangs) std::memset(block, 0, block_bytes);
    });
    for (Index row = 0; row < rows; ++row) {
      const std::byte* pixels = picture.row(index, top + row);
      each_block([&](Index plane, Index left, std::byte* block) {
        put_row(layout, page, pixels + left * page.pixel_bytes() + plane * bytes_of(page.sample),
                std::min(layout.block_width, page.width - left) * layout.block_samples(),
                block + row * row_bytes);
      });
    }
    each_block([&](Index plane, Index left, std::byte* block) {
      const auto write = layout.tiled ? TIFFWriteEncodedTile : TIFFWriteEncodedStrip;
      tiff.check(write(tiff, layout.block_at(plane, top, left), block,
                       layout.tiled ? block_bytes : rows * row_bytes) >= 0);
    });
  }
}

}  // namespace

void write_tiff(OutputFile& file, const Picture& picture, const WriteOptions& options) {
  bool big = false;
  bool swapped = false;
  if (const auto* origin = dynamic_cast<const TiffFile*>(picture.origin)) {
    const std::unique_ptr<TiffHandle> input = origin->open(0);
    big = TIFFIsBigTIFF(*input) != 0;
    // ImageJ's own block of labels and colour tables is in its file's byte order.
    swapped =
        TIFFIsByteSwapped(*input) != 0 && describer_of(origin->description()) == Describer::imagej;
  }
  Index uncompressed = 0;
  double most_bytes = 0;
  for (Index index = 0; index < picture.pages(); ++index) {
    const TiffLayout layout = layout_for(picture, index, options, swapped);
    const bool plain = layout.compression == COMPRESSION_NONE;
    uncompressed += plain ? plain_bytes(layout) : 0;
    most_bytes += kMostDirectoryBytes +
                  static_cast<double>(plain_bytes(layout)) * (plain ? 1 : kWorstCompression);
  }
  std::string mode = (std::endian::native == std::endian::big) != swapped ? "wb" : "wl";
  if (big || most_bytes > kMostClassicBytes) mode += '8';
  const auto read = [&](Index offset, void* to, Index most) {
    return static_cast<Index>(file.read(offset, most).copy(static_cast<char*>(to), most));
  };
  TiffHandle tiff({read, std::bind_front(&OutputFile::write, &file)}, mode.c_str(),
                  file.path() + ": cannot write");

  // ImageJ reads the frames of a plain stack as one array, and memory maps need that too. So such
  // pixels go into room that is left before the directories.
  Index next_pixels = tiff.bytes().size;
  tiff.bytes().size += uncompressed;
  for (Index index = 0; index < picture.pages(); ++index) {
    const TiffLayout layout = layout_for(picture, index, options, swapped);
    begin_directory(tiff, layout, picture, index, file.path());
    if (layout.compression == COMPRESSION_NONE) tiff.bytes().append_at = next_pixels;
    write_pixels(tiff, layout, picture, index);
    next_pixels = std::exchange(tiff.bytes().append_at, std::nullopt).value_or(next_pixels);
    tiff.check(TIFFWriteDirectory(tiff) != 0);
  }
}

}  // namespace faltung::cli
