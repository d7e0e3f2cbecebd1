#include "formats/formats.h"

#include "formats/npy/npy_image.h"
#include "messages.h"

#ifdef FALTUNG_IMAGES
#include "formats/fits/fits_file.h"
#include "formats/fits/fits_writer.h"
#include "formats/picture/picture_file.h"
#include "formats/picture/picture_writer.h"
#include "formats/picture/vips_support.h"
#include "formats/tiff/tiff_file.h"
#include "formats/tiff/tiff_writer.h"
#endif

namespace faltung::cli {
namespace {

constexpr Index kLongestJpegSide = 65500;
constexpr Index kLongestPngSide = 10'000'000;  // Of libvips.
constexpr Index kMostTiffChannels = 65535;

[[noreturn]] void refuse(Format format, const std::string& what, const std::string& instead) {
  throw Error(name_of(format) + " cannot hold " + what + "; " + instead);
}

void check_picture(Format format, const Page& page) {
  const std::string other_type =
      "write TIFF or FITS instead, or filter with --type uint8 or uint16";
  if (is_float(page.sample)) refuse(format, "floating-point samples", other_type);
  if (kind_of(page.sample) == 'i') refuse(format, "signed samples", other_type);
  if (bytes_of(page.sample) > 2) refuse(format, "samples of over 16 bits", other_type);
  if (page.has_bands()) {
    refuse(format, std::to_string(page.channels) + " channels that are not colours",
           "write TIFF or FITS instead");
  }
  if (format == Format::jpeg && page.alpha)
    refuse(format, "this image's alpha channel", "write PNG or TIFF instead");
  const Index longest = format == Format::jpeg ? kLongestJpegSide : kLongestPngSide;
  if (std::max(page.width, page.height) > longest)
    refuse(format, "a side of over " + std::to_string(longest) + " pixels", "write TIFF instead");
}

void check_alike(Format format, const Picture& picture) {
  const Page first = picture.page(0);
  for (Index index = 1; index < picture.pages(); ++index) {
    const Page page = picture.page(index);
    if (page.width != first.width || page.height != first.height ||
        page.channels != first.channels || page.sample != first.sample ||
        page.nodata != first.nodata) {
      refuse(format, "pages of different sizes or types",
             "write TIFF instead, or choose one with --page");
    }
  }
}

}  // namespace

bool holds_floats(Format format) { return format != Format::png && format != Format::jpeg; }

void check_fits_in(Format format, const Picture& picture) {
  const Page first = picture.page(0);
  if (format == Format::tiff) {
    if (first.channels > kMostTiffChannels)
      refuse(format, "over 65535 channels", "write FITS instead");
  } else if (holds_floats(format)) {
    check_alike(format, picture);
    if (format == Format::fits && first.sample == Sample::float16)
      refuse(format, "float16 samples", "give --type float32");
  } else {
    if (picture.pages() > 1) {
      refuse(format, "this image, which has " + std::to_string(picture.pages()) + " pages",
             "choose one with --page, or write TIFF or FITS instead");
    }
    check_picture(format, first);
  }
}

#ifdef FALTUNG_IMAGES

std::string image_support() {
  return vips_version_text() + ", " + tiff_version_text() + ", " + fits_version_text();
}

std::string remove_stale_previews(const std::string& path, Format format) {
  return format == Format::tiff ? remove_gdal_overviews(path) : "";
}

#else

std::string image_support() { return "no, built without libvips, libtiff and CFITSIO"; }

std::string remove_stale_previews(const std::string& /*path*/, Format /*format*/) { return ""; }

#endif

std::unique_ptr<ImageFile> open_image(InputFile& file, const ReadOptions& options) {
  const std::optional<Format> format = file.format();
  if (!format) throw Error("not a PNG, JPEG, TIFF, FITS or .npy file");
  if (options.hdu && format != Format::fits) throw Error("--hdu is for FITS files");
  if (options.channel_axis && format != Format::npy)
    throw Error("--channel-axis is for .npy arrays, not images");
  if (format == Format::npy) return open_array(file, options);
#ifdef FALTUNG_IMAGES
  if (format == Format::fits) return std::make_unique<FitsFile>(file, options);
  if (format == Format::tiff) return std::make_unique<TiffFile>(file, options);
  return std::make_unique<PictureFile>(file, options);
#else
  refuse_images();
#endif
}

void write_image(OutputFile& file, Format format, const Picture& picture,
                 [[maybe_unused]] const WriteOptions& options) {
  if (format == Format::npy) return write_array(file, picture);
#ifdef FALTUNG_IMAGES
  if (format == Format::fits) return write_fits(file, picture, options);
  if (format == Format::tiff) return write_tiff(file, picture, options);
  write_picture(file, format, picture, options);
#else
  refuse_images();
#endif
}

}  // namespace faltung::cli
