// The tags of a TIFF directory that libtiff has no use for itself, and those of the directories
// that it points to, such as EXIF's and GPS's.
#pragma once

#include <map>

#include "formats/tiff/tiff_handle.h"

namespace faltung::cli {

// Those that libtiff 4.5 has no name for.
inline constexpr std::uint32_t kGdalMetadata = 42112;
inline constexpr std::uint32_t kGdalNodata = 42113;

struct Tag {
  TIFFDataType type = TIFF_UNDEFINED;  // In the file.
  Sample sample = Sample::uint8;       // In `values`.
  std::string values;

  static Tag text(const std::string& text) { return {TIFF_ASCII, Sample::uint8, text + '\0'}; }
};

// Of the current directory.
std::optional<Tag> read_tag(TIFF* tiff, std::uint32_t id);
std::string read_text(TIFF* tiff, std::uint32_t id);  // Empty if there is none.

struct Directory {
  std::uint32_t pointer = 0;  // The parent's tag that leads here.
  std::map<std::uint32_t, Tag> tags = {};
  std::vector<Directory> children = {};
  bool damaged = false;  // A child could not be read.

  // The handle is left at another directory.
  static Directory read(TiffHandle& tiff);

  std::string text(std::uint32_t id) const;

  // Writes the children, between two directories of the file, and adds the tags that lead to them.
  void write_children(TiffHandle& tiff);
  // Returns the tags that libtiff would not take.
  std::vector<std::uint32_t> set_in(TiffHandle& tiff) const;
};

// Between a directory and the EXIF block of a JPEG or PNG file: what the two have in common.
Directory directory_from_exif(std::string exif);
std::string exif_from(Directory directory);

}  // namespace faltung::cli
