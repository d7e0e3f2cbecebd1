// Turning an image as its EXIF or TIFF orientation, from 1 to 8, tells a viewer to.
#pragma once

#include "formats/pixels.h"

namespace faltung::cli {

Page upright(Page stored, int orientation);

// Unless it is upright already, the first read copies the whole image to a scratch file.
RowReader upright(RowReader rows, const Page& stored, int orientation);

}  // namespace faltung::cli
