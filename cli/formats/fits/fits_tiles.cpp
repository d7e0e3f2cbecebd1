#include "formats/fits/fits_tiles.h"

#include <faltung/error.h>

#include <cstdlib>

#include "formats/big_endian.h"
#include "formats/image.h"

namespace faltung::cli {
namespace {

constexpr double kMostTileBytes = 1 << 30;

[[noreturn]] void refuse(const std::string& cause) { throw Error(kDamagedFits + (": " + cause)); }

// Tiles are numbered along the first axis first, and the last of a row may be short.
Index pixels_of(Index tile, const std::vector<Index>& axes, const std::vector<Index>& sides) {
  Index pixels = 1;
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    const Index count = divide_up(axes[axis], sides[axis]);
    pixels *= std::min(sides[axis], axes[axis] - tile % count * sides[axis]);
    tile /= count;
  }
  return pixels;
}

// After two bytes of signature a tile gives its own size, which the decoder believes.
void check_hcompress(const FitsHandle& handle, const std::vector<Index>& axes,
                     const std::vector<Index>& sides) {
  std::string name = "COMPRESSED_DATA";
  int column = 0;
  handle.call(fits_get_colnum, CASEINSEN, name.data(), &column);
  const auto tiles = static_cast<Index>(handle.number("NAXIS2").value_or(0));
  for (Index tile = 1; tile <= tiles; ++tile) {
    LONGLONG bytes = 0;
    handle.call(fits_read_descriptll, column, tile, &bytes, nullptr);
    if (bytes == 0) continue;  // It is in another column.
    std::string head(10, '\0');
    handle.call(fits_read_col, TBYTE, column, tile, 1, std::ssize(head), nullptr, head.data(),
                nullptr);
    const Value pixels =
        Value{1} * from_big_endian(head.substr(2, 4)) * from_big_endian(head.substr(6));
    if (pixels != pixels_of(tile - 1, axes, sides)) refuse("a tile is not of the header's size");
  }
}

}  // namespace

void check_tile_sizes(const InputFile& file, Index header) {
  bool rice = false;
  bool empty_blocks = false;
  for (Index at = header;; at += kFitsCard) {
    const std::string card = file.read(at, kFitsCard);
    if (std::ssize(card) < kFitsCard || card.starts_with("END ")) break;
    rice = rice || (card.starts_with("ZCMPTYPE") && card.find("'RICE") != std::string::npos);
    if (std::strtoll(&card[9], nullptr, 10) > 0) continue;
    empty_blocks = empty_blocks || card.starts_with("ZVAL1 ");
    if (card.starts_with("ZTILE") || card.starts_with("ZNAXIS1")) refuse("its tiles have no size");
  }
  if (rice && empty_blocks) refuse("its Rice blocks have no size");
}

// That the table has a row for each tile, CFITSIO checks.
void check_tiles(const FitsHandle& handle, const std::vector<Index>& axes, Index file_bytes,
                 Index sample_bytes) {
  std::vector<Index> sides;
  Value tile = 1;
  Value whole = 1;
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    const Value usual = axis == 0 ? axes[0] : 1;
    const Value side = handle.number("ZTILE" + std::to_string(axis + 1)).value_or(usual);
    sides.push_back(static_cast<Index>(std::clamp<Value>(side, 1, axes[axis])));
    tile *= side;
    whole *= axes[axis];
  }
  check_expansion(whole * sample_bytes, file_bytes);
  if (tile * sample_bytes > kMostTileBytes)
    throw Error("the image is too large: a tile takes over 1 GiB");
  if (handle.text("ZCMPTYPE") == "HCOMPRESS_1") check_hcompress(handle, axes, sides);
}

}  // namespace faltung::cli
