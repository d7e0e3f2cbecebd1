// encode(), on libvips.
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <exception>
#include <mutex>

#include "formats/vips_support.h"
#include "messages.h"

namespace faltung::cli {
namespace {

// A classic TIFF ends at 4 GiB. The rest is room for metadata, and for data that do not compress.
constexpr Index kMostClassicTiffBytes = 4'000'000'000;

// What libvips calls back, from threads of its own: for rows, and to put bytes in the file.
class Callbacks {
 public:
  Callbacks(OutputFile& file, const Picture& picture) : file_(file), picture_(picture) {}

  static int fill(VipsRegion* region, void* /*state*/, void* context, void* /*unused*/,
                  gboolean* /*stop*/) {
    Callbacks& self = *static_cast<Callbacks*>(context);
    return static_cast<int>(self.guarded([&] {
      const VipsRect& area = region->valid;
      const std::size_t pixel = VIPS_IMAGE_SIZEOF_PEL(region->im);
      for (int row = area.top; row < area.top + area.height; ++row) {
        std::memcpy(VIPS_REGION_ADDR(region, area.left, row),
                    self.picture_.rows(row) + area.left * pixel, area.width * pixel);
      }
      return 0;
    }));
  }

  // libvips's own targets would lose the cause of a failed write.
  Owned<VipsTargetCustom> target() {
    Owned<VipsTargetCustom> made(vips_target_custom_new());
    g_signal_connect(made.get(), "write", G_CALLBACK(write), this);
    g_signal_connect(made.get(), "read", G_CALLBACK(read), this);
    g_signal_connect(made.get(), "seek", G_CALLBACK(seek), this);
    return made;
  }

  void rethrow() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  // No exception may pass through C.
  template <class Action>
  gint64 guarded(const Action& action) noexcept {
    try {
      return action();
    } catch (...) {
      const std::lock_guard lock(mutex_);
      if (!failure_) failure_ = std::current_exception();
      return -1;
    }
  }

  static gint64 write(VipsTargetCustom* /*target*/, const char* data, gint64 bytes,
                      Callbacks* self) {
    return self->guarded([&] {
      self->file_.write(self->position_, {data, static_cast<std::size_t>(bytes)});
      self->position_ += bytes;
      self->size_ = std::max(self->size_, self->position_);
      return bytes;
    });
  }

  static gint64 read(VipsTargetCustom* /*target*/, char* data, gint64 bytes, Callbacks* self) {
    const gint64 count = pread(self->file_.descriptor(), data, bytes, self->position_);
    if (count > 0) self->position_ += count;
    return count;
  }

  static gint64 seek(VipsTargetCustom* /*target*/, gint64 offset, int whence, Callbacks* self) {
    if (whence != SEEK_SET) offset += whence == SEEK_CUR ? self->position_ : self->size_;
    return self->position_ = offset;
  }

  OutputFile& file_;
  const Picture& picture_;
  gint64 position_ = 0;
  gint64 size_ = 0;
  std::mutex mutex_;
  std::exception_ptr failure_;
};

VipsInterpretation interpretation_of(const ImageShape& shape) {
  const bool deep = shape.sample == Sample::uint16;
  if (shape.colour == Colour::cmyk) return VIPS_INTERPRETATION_CMYK;
  if (shape.colour == Colour::rgb)
    return deep ? VIPS_INTERPRETATION_RGB16 : VIPS_INTERPRETATION_sRGB;
  return deep ? VIPS_INTERPRETATION_GREY16 : VIPS_INTERPRETATION_B_W;
}

// Else a viewer would rotate the picture again. EXIF and XMP each have their own tag.
void mark_upright(VipsImage* image) {
  vips_image_set_int(image, VIPS_META_ORIENTATION, 1);
  const void* data = nullptr;
  std::size_t size = 0;
  if (vips_image_get_typeof(image, VIPS_META_XMP_NAME) == 0 ||
      vips_image_get_blob(image, VIPS_META_XMP_NAME, &data, &size) != 0) {
    return;
  }
  std::string xmp(static_cast<const char*>(data), size);
  for (const std::string_view tag :
       {"tiff:Orientation=\"", "tiff:Orientation='", "<tiff:Orientation>"}) {
    const std::size_t at = xmp.find(tag);
    if (at != std::string::npos && at + tag.size() < size) xmp[at + tag.size()] = '1';
  }
  vips_image_set_blob_copy(image, VIPS_META_XMP_NAME, xmp.data(), size);
}

// Readers believe these descriptions of a TIFF's layout, so a stale one is worse than none.
void drop_stale_description(const ImageReader& origin, const ImageShape& shape, VipsImage* to) {
  const char* description = nullptr;
  if (vips_image_get_typeof(to, VIPS_META_IMAGEDESCRIPTION) == 0 ||
      vips_image_get_string(to, VIPS_META_IMAGEDESCRIPTION, &description) != 0) {
    return;
  }
  const bool reshaped = shape.channels != origin.shape().channels || origin.decoder().rotated ||
                        vips_image_get_n_pages(origin.decoder().image.get()) > 1;
  const std::string_view text = description;
  if (text.starts_with("{\"shape\"") ||
      (reshaped && (text.starts_with("ImageJ=") || text.find("<OME") != std::string_view::npos))) {
    vips_image_remove(to, VIPS_META_IMAGEDESCRIPTION);
  }
}

void copy_metadata(const ImageReader& origin, const ImageShape& shape, VipsImage* to) {
  VipsImage* from = origin.decoder().image.get();
  to->Xres = from->Xres;
  to->Yres = from->Yres;
  const auto copy = [](VipsImage* /*image*/, const char* field, GValue* value,
                       void* context) -> void* {
    const std::string_view name = field;
    for (const char* kept :
         {"exif-", "png-comment-", VIPS_META_ICC_NAME, VIPS_META_XMP_NAME, VIPS_META_IPTC_NAME,
          VIPS_META_PHOTOSHOP_NAME, VIPS_META_IMAGEDESCRIPTION, VIPS_META_RESOLUTION_UNIT}) {
      if (name.starts_with(kept)) vips_image_set(static_cast<VipsImage*>(context), field, value);
    }
    return nullptr;
  };
  vips_image_map(from, copy, to);
  // An empty one replaces EXIF's thumbnail, which would show what a blur was meant to hide.
  vips_image_set_blob(to, "jpeg-thumbnail-data", nullptr, "", 0);
  if (shape.colour != origin.shape().colour) vips_image_remove(to, VIPS_META_ICC_NAME);
  if (origin.decoder().rotated) mark_upright(to);
  drop_stale_description(origin, shape, to);
}

int save(VipsImage* image, VipsTarget* target, Format format, const ImageShape& shape,
         const WriteOptions& options) {
  if (format == Format::jpeg)
    return vips_jpegsave_target(image, target, "Q", options.quality, nullptr);
  if (format == Format::png) {
    return vips_pngsave_target(image, target, "filter", VIPS_FOREIGN_PNG_FILTER_ALL, "bitdepth",
                               static_cast<int>(8 * bytes_of(shape.sample)), nullptr);
  }
  const gboolean big = shape.height * shape.row_bytes() > kMostClassicTiffBytes ? TRUE : FALSE;
  return vips_tiffsave_target(
      image, target, "bigtiff", big, "compression",
      options.compress ? VIPS_FOREIGN_TIFF_COMPRESSION_DEFLATE : VIPS_FOREIGN_TIFF_COMPRESSION_NONE,
      "predictor",
      kind_of(shape.sample) == 'f' ? VIPS_FOREIGN_TIFF_PREDICTOR_FLOAT
                                   : VIPS_FOREIGN_TIFF_PREDICTOR_HORIZONTAL,
      nullptr);
}

}  // namespace

void encode(OutputFile& file, Format format, const Picture& picture, const WriteOptions& options) {
  constexpr double kPixelsPerMillimetre = 72 / 25.4;
  start_vips();
  const ImageShape& shape = picture.shape;
  Callbacks callbacks(file, picture);
  Owned<VipsImage> image(vips_image_new());
  vips_image_init_fields(image.get(), static_cast<int>(shape.width), static_cast<int>(shape.height),
                         static_cast<int>(shape.channels),
                         kBandFormats[static_cast<int>(shape.sample)], VIPS_CODING_NONE,
                         interpretation_of(shape), kPixelsPerMillimetre, kPixelsPerMillimetre);
  if (picture.origin != nullptr) copy_metadata(*picture.origin, shape, image.get());
  const Owned<VipsTargetCustom> target = callbacks.target();
  const bool saved = vips_image_pipelinev(image.get(), VIPS_DEMAND_STYLE_FATSTRIP, nullptr) == 0 &&
                     vips_image_generate(image.get(), nullptr, Callbacks::fill, nullptr, &callbacks,
                                         nullptr) == 0 &&
                     save(image.get(), VIPS_TARGET(target.get()), format, shape, options) == 0;
  callbacks.rethrow();
  if (!saved) throw Error(file.path() + ": cannot write: " + vips_failure());
}

}  // namespace faltung::cli
