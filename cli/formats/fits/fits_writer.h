#pragma once

#include "files/output_file.h"
#include "formats/image.h"

namespace faltung::cli {

// If the picture comes from a FITS file, its header and that file's other parts are kept.
void write_fits(OutputFile& file, const Picture& picture, const WriteOptions& options);

}  // namespace faltung::cli
