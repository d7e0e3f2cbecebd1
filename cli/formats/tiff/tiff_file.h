// The pages of a TIFF, read by libtiff. Overviews are passed over.
#pragma once

#include "formats/tiff/gdal_sidecars.h"
#include "formats/tiff/tiff_blocks.h"
#include "formats/tiff/tiff_colours.h"
#include "formats/tiff/tiff_description.h"

namespace faltung::cli {

inline constexpr std::uint32_t kImagejBlocks[] = {50838, 50839};

std::string tiff_version_text();

class TiffFile : public ImageFile {
 public:
  TiffFile(const InputFile& file, ReadOptions options);

  std::vector<Index> stack() const override;
  Depth depth() const override;
  Page page(Index index) const override;
  RowReader rows(Index index) const override;
  Metadata metadata(Index index) const override;
  bool has_mask() const override { return has_mask_; }
  std::vector<std::string> left_out(Format format) const override;
  std::vector<std::string> left_behind() const override;

  // For a TIFF that is made from this one.
  const InputFile& file() const { return file_; }
  const TiffLayout& layout(Index index) const { return layouts_[entries_[index].layout]; }
  TiffColours colours(Index index) const;
  int turn(Index index) const;  // The orientation that has been undone.
  bool has_directory(Index index) const { return entries_[index].place.shift == 0 || index == 0; }
  std::unique_ptr<TiffHandle> open(Index index) const;
  const std::string& description() const { return description_; }  // Of the whole file.
  std::optional<Index> picked() const { return picked_; }          // Of several.

 private:
  struct Entry {
    TiffPlace place;
    std::size_t layout;
  };

  void check_holes_are_known(TiffHandle& tiff) const;
  void list_directories(TiffHandle& tiff);
  void list_frames();
  void select_pages();

  const InputFile& file_;
  ReadOptions options_;
  GdalSidecars sidecars_;
  std::vector<Entry> entries_;
  std::vector<TiffLayout> layouts_;  // Pages in a row that are alike share one.
  std::string description_;
  Describer describer_ = Describer::none;
  std::optional<Resolution> first_resolution_;
  std::optional<Index> picked_;
  bool other_pages_ = false;
  bool has_mask_ = false;
  bool has_sub_images_ = false;
  bool has_other_pictures_ = false;  // That are marked as overviews, such as a slide's label.
  bool has_imagej_blocks_ = false;
};

}  // namespace faltung::cli
