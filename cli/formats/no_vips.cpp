// Takes the place of vips_reader.cpp and vips_writer.cpp in a build without libvips.
#include <faltung/error.h>

#include "formats/image.h"

namespace faltung::cli {
namespace {

[[noreturn]] void refuse() {
  throw Error(
      "this faltung was built without libvips, which images need; install it (Debian: "
      "libvips-dev) and build again");
}

}  // namespace

std::string image_support() { return "no, built without libvips"; }

ImageReader::ImageReader(const InputFile& file, const ReadOptions& options)
    : file_(&file), options_(options) {
  refuse();
}

void ImageReader::read(Index, Index, const std::function<std::byte*(Index)>&) const { refuse(); }

void encode(OutputFile&, Format, const Picture&, const WriteOptions&) { refuse(); }

}  // namespace faltung::cli
