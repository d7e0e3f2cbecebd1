// Colours that an output cannot hold become sRGB, through libvips. Alpha comes last, and stays.
#pragma once

#include "formats/image.h"

namespace faltung::cli {

// CMYK stays only on its way to TIFF or JPEG. Without a profile a generic one serves.
Page without_inks(Page page, const ReadOptions& options);
RowReader without_inks(RowReader rows, const Page& page, const std::string& profile,
                       const ReadOptions& options);

// From float32 samples to uint8 or uint16.
RowReader srgb_from_lab(RowReader rows, const Page& lab, Sample sample);

}  // namespace faltung::cli
