// What libvips leaves out of FITS. It decodes the pixels, but ignores BLANK and every other part of
// the file, and can only write to a file that it creates by name.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "files/input_file.h"
#include "files/output_file.h"
#include "formats/pixels.h"

namespace faltung::cli {

// Cards of 80 characters, without the END.
class FitsHeader {
 public:
  void append(std::string_view card);
  void set(std::string_view keyword, Index value);
  void erase(std::string_view keyword);

  std::string text(std::string_view keyword) const;  // Without quotes. Empty if there is none.
  std::optional<double> number(std::string_view keyword) const;

  std::string bytes() const;

 private:
  std::vector<std::string> cards_;
};

// How values are stored: value = zero + scale * stored.
struct FitsCoding {
  explicit FitsCoding(const FitsHeader& header);

  int bitpix;
  double scale;
  double zero;
  std::optional<double> blank;  // The stored integer that stands for no value.
};

// A file's first image, and its place among the other headers and data.
struct FitsFile {
  // Throws Error if there is none, or if the file is damaged.
  explicit FitsFile(const InputFile& input);

  const InputFile* file;
  FitsHeader header;
  Index begin = 0;  // In bytes.
  Index end = 0;
  int other_images = 0;
};

// With an origin, its header, its coding and the rest of its file are kept.
void write_fits(OutputFile& file, const ImageShape& shape, const RowSource& rows,
                const FitsFile* origin);

}  // namespace faltung::cli
