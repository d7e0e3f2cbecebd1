// One image of a FITS file, read by CFITSIO. Rows come in the file's order.
#pragma once

#include <mutex>

#include "files/input_file.h"
#include "formats/fits/fits_handle.h"
#include "formats/image.h"

namespace faltung::cli {

std::string fits_version_text();

// A header and its data.
struct Hdu {
  int number = 0;  // From 0.
  std::string name;
  Index version = 1;
  std::vector<Index> axes;  // NAXIS1 first. Empty unless it holds an image.
  std::string compression;  // Of its tiles, such as "RICE_1". Empty if it has none.
  Index begin = 0;          // In bytes.
  Index data = 0;
  Index end = 0;
};

class FitsFile : public ImageFile {
 public:
  FitsFile(const InputFile& file, const ReadOptions& options);

  std::vector<Index> stack() const override { return stack_; }
  Depth depth() const override;
  Page page(Index /*index*/) const override { return page_; }
  RowReader rows(Index index) const override;
  std::vector<std::string> left_out(Format format) const override;
  std::string note(Format format) const override;

  const InputFile& file() const { return padded_ ? *padded_ : file_; }
  const Hdu& hdu() const { return hdu_; }
  std::optional<Index> picked() const { return picked_; }
  std::optional<Value> number(const std::string& keyword) const;

 private:
  std::vector<Hdu> list_hdus() const;
  void read_coding();
  void arrange_planes(const ReadOptions& options);
  void read_plane(Index plane, Index first, Index count, std::byte* to) const;

  const InputFile& file_;
  std::optional<InputFile> padded_;
  FitsHandle handle_;
  mutable std::mutex mutex_;  // For the handle.
  Hdu hdu_;
  Index later_images_ = 0;  // If the user has chosen none.
  bool other_data_ = false;
  bool quantised_ = false;
  Page page_;
  std::vector<Index> stack_;
  std::optional<Index> picked_;  // The one plane that is read.
  Index planes_ = 1;
};

}  // namespace faltung::cli
