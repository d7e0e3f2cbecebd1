// The texts in which ImageJ, OME, tifffile and GDAL describe a TIFF's contents. Readers believe
// them, so a stale one is worse than none.
#pragma once

#include <string>

#include "formats/image.h"

namespace faltung::cli {

enum class Describer { none, imagej, ome, tifffile };

Describer describer_of(const std::string& description);

// How many frames of this many samples the description announces. One if it does not say.
Index frames_described(const std::string& description, Index frame_samples);

// The axis named Z, or else the only one. Throws Error if there is no such axis, or the description
// does not fit so many pages of this many samples.
Depth depth_described(const std::string& description, Index pages, Index page_samples);

// A sample stands for zero + scale * sample, if ImageJ has calibrated it by a straight line.
void apply_calibration(const std::string& description, Page& page);

// How an output's page differs from what was described.
struct PageChange {
  Page page;
  bool had_samples = false;  // More than one for a pixel.
  bool retyped = false;
  bool recoloured = false;
};

struct TiffChange : PageChange {
  std::function<PageChange(Index directory)> of_page;  // For a description of several images.
  bool planar = false;
  bool one_page = false;  // It was taken from a stack,
  Index index = 0;        // where it was this one.
  bool turned = false;    // Its rows were columns.
  bool renamed = false;   // The file.
  double gain = 1;        // As Picture's.
};

// Nothing if it cannot be made true.
std::optional<std::string> description_after(const std::string& description,
                                             const TiffChange& change);
std::optional<std::string> gdal_metadata_after(const std::string& xml, const TiffChange& change);

}  // namespace faltung::cli
