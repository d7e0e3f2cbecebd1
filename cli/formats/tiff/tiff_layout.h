// How a TIFF directory stores its pixels. A block is a strip or a tile.
#pragma once

#include "formats/tiff/tiff_handle.h"

namespace faltung::cli {

inline constexpr const char* kDamagedTiff = "the TIFF is damaged or truncated";

struct TiffLayout {
  Index width = 0;
  Index height = 0;
  Index samples = 1;
  int bits = 8;
  int format = SAMPLEFORMAT_UINT;
  int photometric = PHOTOMETRIC_MINISBLACK;
  std::vector<std::uint16_t> extras = {};
  bool cmyk = false;

  int compression = COMPRESSION_NONE;
  int predictor = PREDICTOR_NONE;
  bool planar = false;
  bool tiled = false;
  Index block_width = 0;
  Index block_height = 0;

  std::uint32_t role = 0;  // NewSubfileType.
  int orientation = 1;
  bool georeferenced = false;
  std::string nodata = {};

  static TiffLayout of(TiffHandle& tiff);
  bool operator==(const TiffLayout&) const = default;

  Index planes() const { return planar ? samples : 1; }
  Index block_samples() const { return planar ? 1 : samples; }  // Of a pixel.
  Index block_row_bytes() const { return divide_up(block_width * block_samples() * bits, 8); }
  Index blocks_across() const { return divide_up(width, block_width); }
  Index blocks_down() const { return divide_up(height, block_height); }
  Index block_at(Index plane, Index top, Index left) const {
    return (plane * blocks_down() + top / block_height) * blocks_across() + left / block_width;
  }

  bool is_overview() const { return (role & FILETYPE_REDUCEDIMAGE) != 0; }
  bool is_mask() const { return (role & FILETYPE_MASK) != 0; }

  // Colours that only libtiff's routine for whole pictures decodes, to 8-bit RGB.
  bool needs_rendering() const;

  // Its samples in the narrowest type that holds them. Throws Error if we have none.
  Page stored_page() const;

  // Throws Error unless all blocks of the handle's directory are in the file.
  void check_blocks(TiffHandle& tiff, const std::string& advice) const;
};

}  // namespace faltung::cli
