// What a picture says of itself that more than one format has a place for.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace faltung::cli {

struct Resolution {
  enum class Unit { none, inch, centimetre };  // In JFIF's order.

  double x = 1;  // Pixels in a unit.
  double y = 1;
  Unit unit = Unit::none;
};

// Each block is empty if there is none.
struct Metadata {
  std::string icc;
  std::string exif;  // A TIFF file without an image.
  std::string xmp;
  std::string iptc;       // The records alone.
  std::string photoshop;  // Image resources, which may hold IPTC's records too.
  std::optional<Resolution> resolution;

  // They would show what a blur was meant to hide.
  void drop_thumbnails();

  // For pixels that were turned, which a viewer must not turn again.
  void mark_upright(int orientation);
};

// From 1, upright, to 8.
int exif_orientation(std::string_view exif);

std::size_t exif_first_directory(std::string_view exif);  // Its offset.

std::optional<Resolution> exif_resolution(std::string_view exif);

// Of a JPEG's index of pictures, which is built like EXIF.
bool lists_more_than_previews(std::string_view index);

std::string iptc_in(std::string_view photoshop);
std::string photoshop_resource_of(std::string_view iptc);

}  // namespace faltung::cli
