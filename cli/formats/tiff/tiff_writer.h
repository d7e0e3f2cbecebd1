#pragma once

#include "files/output_file.h"
#include "formats/image.h"

namespace faltung::cli {

// If the picture comes from a TIFF, its tiles, planes, compression and tags are kept.
void write_tiff(OutputFile& file, const Picture& picture, const WriteOptions& options);

}  // namespace faltung::cli
