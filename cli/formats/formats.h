// The way in to all formats.
#pragma once

#include "files/input_file.h"
#include "files/output_file.h"
#include "formats/image.h"

namespace faltung::cli {

// The libraries and their versions, or that the build lacks them.
std::string image_support();

// `file` must outlive the result, and that its readers. A file that is cut short or claims more
// than it can hold is refused here, where its format shows that.
std::unique_ptr<ImageFile> open_image(InputFile& file, const ReadOptions& options);

bool holds_floats(Format format);

// Throws Error if the format cannot hold these pages.
void check_fits_in(Format format, const Picture& picture);

void write_image(OutputFile& file, Format format, const Picture& picture,
                 const WriteOptions& options);

// Of a file that has just been replaced. Returns the path of what it has removed, if anything.
std::string remove_stale_previews(const std::string& path, Format format);

}  // namespace faltung::cli
