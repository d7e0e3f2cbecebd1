// All that an output's directory says beside how its pixels are stored.
#pragma once

#include "formats/image.h"
#include "formats/tiff/tiff_layout.h"

namespace faltung::cli {

// Begins the directory of a page. If the picture comes from a TIFF, it gets each tag that still
// holds.
void begin_directory(TiffHandle& tiff, const TiffLayout& layout, const Picture& picture,
                     Index index, const std::string& path);

}  // namespace faltung::cli
