// A .npy array as an image, or as a stack of them.
#pragma once

#include "files/input_file.h"
#include "files/output_file.h"
#include "formats/image.h"

namespace faltung::cli {

// The last two axes are rows and columns, or the two before the last if that holds channels.
std::unique_ptr<ImageFile> open_array(InputFile& file, const ReadOptions& options);

// As (pages..., rows, columns, channels), without the axes that it has no use for. An array keeps
// its shape.
void write_array(OutputFile& file, const Picture& picture);

}  // namespace faltung::cli
