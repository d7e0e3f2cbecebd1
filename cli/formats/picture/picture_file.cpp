#include "formats/picture/picture_file.h"

#include <unistd.h>

#include "formats/picture/srgb.h"
#include "formats/picture/vips_support.h"
#include "formats/upright.h"

namespace faltung::cli {
namespace {

// Images of one file share its position, so they may not take turns at it.
Owned<VipsImage> load(const InputFile& file, const ReadOptions& options) {
  start_vips();
  lseek(file.descriptor(), 0, SEEK_SET);
  const Owned<VipsSource> source(vips_source_new_from_descriptor(file.descriptor()));
  if (!source) throw Error(vips_failure());
  // libjpeg only warns of damaged data, and paints the rest gray.
  const VipsFailOn fail_on = options.lenient ? VIPS_FAIL_ON_NONE : VIPS_FAIL_ON_WARNING;
  const auto loader = file.format() == Format::png ? vips_pngload_source : vips_jpegload_source;
  VipsImage* image = nullptr;
  if (loader(source.get(), &image, "access", VIPS_ACCESS_SEQUENTIAL, "fail_on", fail_on, nullptr) !=
      0)
    throw Error("the file is damaged or of an unsupported kind: " + vips_failure());
  return Owned<VipsImage>(image);
}

Page page_of(VipsImage* image) {
  Page page{image->Xsize, image->Ysize, image->Bands, image->Bands < 3 ? Colour::gray : Colour::rgb,
            image->BandFmt == VIPS_FORMAT_USHORT ? Sample::uint16 : Sample::uint8};
  if (image->Type == VIPS_INTERPRETATION_CMYK) page.colour = Colour::cmyk;
  if (page.channels > page.colours()) page.alpha = page.colours();
  return page;
}

std::string profile_of(VipsImage* image) {
  const void* data = nullptr;
  std::size_t size = 0;
  if (vips_image_get_typeof(image, VIPS_META_ICC_NAME) == 0 ||
      vips_image_get_blob(image, VIPS_META_ICC_NAME, &data, &size) != 0)
    return {};
  return {static_cast<const char*>(data), size};
}

}  // namespace

PictureFile::PictureFile(const InputFile& file, ReadOptions options)
    : file_(file),
      options_(std::move(options)),
      wrapping_(file.format() == Format::png ? read_png_wrapping(file) : read_jpeg_wrapping(file)),
      orientation_(exif_orientation(wrapping_.metadata.exif)) {
  // libpng would read the first frame and say nothing.
  if (wrapping_.animated && !options_.page)
    throw Error("this is an animated PNG; --page 1 takes its first frame");
  picked_page(options_, 1);
  const Owned<VipsImage> image = load(file, options_);
  stored_ = page_of(image.get());
  profile_ = profile_of(image.get());
  check_size(stored_);
  check_size(upright(stored_, orientation_));
  check_expansion(stored_.bytes(), file.size());
}

Page PictureFile::page(Index /*index*/) const {
  return upright(without_inks(stored_, options_), orientation_);
}

RowReader PictureFile::rows(Index /*index*/) const {
  // It is opened at the first read, when any other reader is done.
  RowReader rows = [this, image = std::shared_ptr<VipsImage>()](Index first, Index count,
                                                                const RowPlace& place) mutable {
    if (!image) image = load(file_, options_);
    if (!read_rows(image.get(), first, count, place))
      throw Error("the image is damaged or truncated (" + vips_failure() + ")" +
                  lenient_hint(options_));
  };
  rows = without_inks(std::move(rows), stored_, profile_, options_);
  return upright(std::move(rows), without_inks(stored_, options_), orientation_);
}

Metadata PictureFile::metadata(Index index) const {
  Metadata metadata = wrapping_.metadata;
  if (page(index).colour == stored_.colour) metadata.icc = profile_;
  metadata.mark_upright(orientation_);
  return metadata;
}

std::vector<std::string> PictureFile::left_out(Format /*format*/) const {
  std::vector<std::string> parts = wrapping_.unkept;
  if (wrapping_.animated) parts.emplace_back(kOtherPages);
  return parts;
}

}  // namespace faltung::cli
