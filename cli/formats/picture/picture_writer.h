#pragma once

#include "files/output_file.h"
#include "formats/image.h"

namespace faltung::cli {

// A PNG or a JPEG, of one page.
void write_picture(OutputFile& file, Format format, const Picture& picture,
                   const WriteOptions& options);

}  // namespace faltung::cli
