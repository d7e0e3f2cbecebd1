#include "formats/image.h"

#include "formats/npy_header.h"
#include "messages.h"

namespace faltung::cli {
namespace {

constexpr Index kLongestJpegSide = 65500;

void write_array(OutputFile& file, const Picture& picture) {
  const ImageShape& shape = picture.shape;
  Dims extents{shape.height, shape.width};
  if (shape.channels > 1) extents.push_back(shape.channels);
  const std::string preamble = npy_preamble(kind_of(shape.sample), bytes_of(shape.sample), extents);
  file.write(0, preamble);
  for (Index row = 0; row < shape.height; ++row) {
    file.write(std::ssize(preamble) + row * shape.row_bytes(),
               {reinterpret_cast<const char*>(picture.rows(row)),
                static_cast<std::size_t>(shape.row_bytes())});
  }
}

}  // namespace

void check_fits_in(Format format, const ImageShape& shape) {
  if (format != Format::png && format != Format::jpeg) return;
  const auto refuse = [&](const std::string& what, const std::string& instead) {
    throw Error(name_of(format) + " cannot hold " + what + "; write " + instead + " instead");
  };
  const char kind = kind_of(shape.sample);
  if (kind == 'f') refuse("floating-point samples", "TIFF or FITS");
  if (kind == 'i') refuse("signed samples", "TIFF or FITS");
  if (shape.sample == Sample::uint32) refuse("32-bit samples", "TIFF or FITS");
  if (shape.colour == Colour::bands)
    refuse(std::to_string(shape.channels) + " channels that are not colours", "TIFF or FITS");
  if (format == Format::png) return;
  if (shape.alpha) refuse("this image's alpha channel", "PNG or TIFF");
  if (shape.width > kLongestJpegSide || shape.height > kLongestJpegSide)
    refuse("a side of over " + std::to_string(kLongestJpegSide) + " pixels", "PNG or TIFF");
}

void write_image(OutputFile& file, Format format, const Picture& picture,
                 const WriteOptions& options) {
  if (format == Format::npy) return write_array(file, picture);
  if (format != Format::fits) return encode(file, format, picture, options);
  const FitsFile* origin = nullptr;
  if (picture.origin != nullptr) {
    if (const std::optional<FitsFile>& fits = picture.origin->fits()) origin = &*fits;
  }
  write_fits(file, picture.shape, picture.rows, origin);
}

}  // namespace faltung::cli
