// From the samples that a TIFF stores to those that are filtered.
#pragma once

#include "formats/tiff/tiff_layout.h"

namespace faltung::cli {

class TiffColours {
 public:
  // With `as_stored` the output is a TIFF, which can say what this one does of its samples.
  // With `display_palette` a palette only tints measurements, as ImageJ's does.
  TiffColours(const TiffLayout& layout, bool as_stored, bool display_palette);

  const Page& page() const { return page_; }

  // Whether the directory's photometric interpretation holds for page().
  bool keeps_photometric() const { return keeps_photometric_; }
  bool from_palette() const { return from_palette_; }
  bool from_lab() const { return from_lab_; }

  // The handle is at the directory.
  RowReader convert(RowReader stored, TiffHandle& tiff) const;

 private:
  RowReader look_up(RowReader stored, TiffHandle& tiff) const;
  RowReader lab_to_srgb(RowReader stored) const;
  std::uint64_t level_of(std::uint64_t stored, bool is_alpha) const;
  void set_levels(const std::byte* from, std::byte* to) const;
  void divide_by_alpha(const std::byte* from, std::byte* to) const;

  TiffLayout layout_;
  Page stored_;
  Page page_;
  std::uint64_t white_ = 0;
  bool from_palette_ = false;
  bool from_lab_ = false;
  bool stretches_ = false;  // To the whole range of the type.
  bool inverts_ = false;
  bool premultiplied_ = false;
  bool keeps_photometric_ = false;
};

}  // namespace faltung::cli
