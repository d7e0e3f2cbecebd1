#include "formats/picture/picture_writer.h"

#include <cstring>
#include <exception>
#include <mutex>

#include "formats/picture/picture_file.h"
#include "formats/picture/vips_support.h"

namespace faltung::cli {
namespace {

// So much of a bare file reaches into its pixels.
constexpr std::size_t kStartBytes = 1024;

std::string wrapped(std::string_view start, Format format, const Picture& picture) {
  Metadata metadata = picture.metadata(0);
  std::string own;
  const auto* origin = dynamic_cast<const PictureFile*>(picture.origin);
  if (origin != nullptr && origin->format() == format) {
    const Wrapping& wrapping = origin->wrapping();
    if (!picture.recoloured(0)) own += wrapping.of_colours;
    if (!picture.recoloured(0) && origin->page(0).sample == picture.page(0).sample)
      own += wrapping.of_samples;
    own += wrapping.general;
    if (format == Format::png) metadata.icc.clear();  // Its chunk is among those.
  }
  if (format == Format::png && !metadata.iptc.empty()) picture.lose("the IPTC data");
  return format == Format::png ? wrap_png(start, metadata, own)
                               : wrap_jpeg(start, metadata, own, picture);
}

// What libvips calls back, from threads of its own: for rows, and to put bytes in the file.
class Callbacks {
 public:
  Callbacks(OutputFile& file, Format format, const Picture& picture)
      : appender_(file, 0), format_(format), picture_(picture) {
    // ThreadSanitizer cannot see GLib's locks. These tell it that the callbacks come after this.
    const std::scoped_lock lock(row_mutex_, byte_mutex_);
  }

  static int fill(VipsRegion* region, void* /*state*/, void* context, void* /*unused*/,
                  gboolean* /*stop*/) {
    Callbacks& self = *static_cast<Callbacks*>(context);
    const bool filled = self.guarded(self.row_mutex_, [&] {
      const VipsRect& area = region->valid;
      const std::size_t pixel = VIPS_IMAGE_SIZEOF_PEL(region->im);
      for (int row = area.top; row < area.top + area.height; ++row)
        std::memcpy(VIPS_REGION_ADDR(region, area.left, row),
                    self.picture_.row(0, row) + area.left * pixel, area.width * pixel);
    });
    return filled ? 0 : -1;
  }

  // libvips's own targets would lose the cause of a failed write.
  static gint64 write(VipsTargetCustom* /*target*/, const char* data, gint64 size,
                      Callbacks* self) {
    const bool written = self->guarded(self->byte_mutex_, [&] {
      const std::string_view bytes(data, size);
      if (!self->start_) return self->appender_.append(bytes);
      if (self->start_->append(bytes).size() >= kStartBytes) self->write_start();
    });
    return written ? size : -1;
  }

  void finish(bool saved, const std::string& path) {
    const std::scoped_lock lock(row_mutex_, byte_mutex_, failure_mutex_);
    if (failure_) std::rethrow_exception(failure_);
    if (!saved) throw Error(path + ": cannot write: " + vips_failure());
    write_start();
    appender_.flush();
  }

 private:
  // No exception may pass through C.
  template <class Action>
  bool guarded(std::mutex& mutex, const Action& action) noexcept {
    try {
      const std::lock_guard lock(mutex);
      action();
      return true;
    } catch (...) {
      const std::lock_guard lock(failure_mutex_);
      if (!failure_) failure_ = std::current_exception();
      return false;
    }
  }

  void write_start() {
    if (start_) appender_.append(wrapped(*start_, format_, picture_));
    start_.reset();
  }

  Appender appender_;
  Format format_;
  const Picture& picture_;
  std::optional<std::string> start_ = "";  // Until it is written.
  // Older than libvips's threads, which outlive a picture.
  static inline std::mutex row_mutex_;
  static inline std::mutex byte_mutex_;
  std::mutex failure_mutex_;
  std::exception_ptr failure_;
};

VipsInterpretation interpretation_of(const Page& page) {
  const bool deep = page.sample == Sample::uint16;
  if (page.colour == Colour::cmyk) return VIPS_INTERPRETATION_CMYK;
  if (page.colour == Colour::rgb)
    return deep ? VIPS_INTERPRETATION_RGB16 : VIPS_INTERPRETATION_sRGB;
  return deep ? VIPS_INTERPRETATION_GREY16 : VIPS_INTERPRETATION_B_W;
}

int save(VipsImage* image, VipsTarget* target, Format format, const Page& page,
         const WriteOptions& options) {
  if (format == Format::jpeg)
    return vips_jpegsave_target(image, target, "strip", TRUE, "Q", options.quality, nullptr);
  return vips_pngsave_target(image, target, "strip", TRUE, "filter", VIPS_FOREIGN_PNG_FILTER_ALL,
                             "bitdepth", static_cast<int>(8 * bytes_of(page.sample)), nullptr);
}

}  // namespace

void write_picture(OutputFile& file, Format format, const Picture& picture,
                   const WriteOptions& options) {
  start_vips();
  const Page page = picture.page(0);
  Callbacks callbacks(file, format, picture);
  const Owned<VipsImage> image(vips_image_new());
  vips_image_init_fields(image.get(), static_cast<int>(page.width), static_cast<int>(page.height),
                         static_cast<int>(page.channels), band_format_of(page.sample),
                         VIPS_CODING_NONE, interpretation_of(page), 1, 1);
  const Owned<VipsTargetCustom> target(vips_target_custom_new());
  g_signal_connect(target.get(), "write", G_CALLBACK(Callbacks::write), &callbacks);
  const bool saved = vips_image_pipelinev(image.get(), VIPS_DEMAND_STYLE_FATSTRIP, nullptr) == 0 &&
                     vips_image_generate(image.get(), nullptr, Callbacks::fill, nullptr, &callbacks,
                                         nullptr) == 0 &&
                     save(image.get(), VIPS_TARGET(target.get()), format, page, options) == 0;
  callbacks.finish(saved, file.path());
}

}  // namespace faltung::cli
