// The files that GDAL keeps beside a TIFF, and reads as a part of it.
#pragma once

#include <string>

namespace faltung::cli {

struct GdalSidecars {
  static GdalSidecars of(const std::string& tiff_path);

  std::string mask;    // The paths of those that exist.
  std::string place;   // A world file, or notes with coordinates.
  std::string nodata;  // From its notes. It overrides the TIFF's own.
};

// They would go on showing what was there before. Returns the path if there were any.
std::string remove_gdal_overviews(const std::string& tiff_path);

}  // namespace faltung::cli
