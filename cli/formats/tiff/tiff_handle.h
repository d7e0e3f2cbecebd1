// An open file of libtiff, on bytes that we read and write for it.
#pragma once

#include <tiffio.h>

#include <exception>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "files/input_file.h"
#include "formats/pixels.h"

namespace faltung::cli {

struct TiffBytes {
  std::function<Index(Index offset, void* to, Index most)> read = {};
  std::function<void(Index offset, std::string_view bytes)> write = {};
  Index size = 0;

  Index shift = 0;  // Added to the offset of each read.
  std::optional<Index> append_at =
      std::nullopt;        // Shown to libtiff as the end, and moved by writes.
  void* mapped = nullptr;  // All of the file.

  static TiffBytes of(const InputFile& file);
  static TiffBytes of(std::string& memory);
};

class TiffHandle {
 public:
  // Messages begin with `failure`. The mode is that of TIFFOpen.
  TiffHandle(TiffBytes bytes, const char* mode, std::string failure);
  ~TiffHandle();
  TiffHandle(const TiffHandle&) = delete;
  TiffHandle& operator=(const TiffHandle&) = delete;

  operator TIFF*() const { return tiff_; }
  TiffBytes& bytes() { return bytes_; }

  // Unless `succeeded`, throws what went wrong since the last call, with `advice` after it.
  void check(bool succeeded, const std::string& advice = "");

  // Since the last check(), a decoder has warned of bad data and painted over it.
  bool patched() const { return patched_; }
  // Since the last check(), a tag's value lay beyond the end of the file.
  bool cut_short() const { return cut_short_; }
  // Since opening, libtiff has skipped a tag or a part of one.
  bool skipped_tag() const { return skipped_tag_; }

  // For a tag with one value of this type. libtiff's default counts as its value.
  template <class T>
  T get(std::uint32_t tag, T otherwise = {}) const {
    TIFFGetFieldDefaulted(tiff_, tag, &otherwise);
    return otherwise;
  }

  template <class... Values>
  void set(std::uint32_t tag, Values... values) {
    check(TIFFSetField(tiff_, tag, values...) != 0);
  }

 private:
  struct Callbacks;

  TiffBytes bytes_;
  std::string failure_;
  Index position_ = 0;
  std::exception_ptr exception_;
  std::string cause_;
  bool patched_ = false;
  bool cut_short_ = false;
  bool skipped_tag_ = false;
  TIFF* tiff_ = nullptr;
};

}  // namespace faltung::cli
