#include "formats/picture/vips_support.h"

#include <cstring>
#include <mutex>

#include "messages.h"

namespace faltung::cli {
namespace {

// libvips copies rows several times on their way here. So few stay in the cache meanwhile.
constexpr Index kBytesAtOnce = Index{256} << 10;

std::mutex warning_mutex;
std::string first_warning;

// libvips gives some causes only as warnings. Those that no failure follows are noise.
void keep_warning(const char* /*domain*/, GLogLevelFlags /*level*/, const char* message,
                  void* /*context*/) {
  const std::lock_guard lock(warning_mutex);
  if (first_warning.empty()) first_warning = message;
}

}  // namespace

std::string vips_version_text() { return "libvips " + std::string(vips_version_string()); }

void start_vips() {
  static std::once_flag started;
  std::call_once(started, [] {
    g_log_set_handler("VIPS", G_LOG_LEVEL_WARNING, keep_warning, nullptr);
    if (VIPS_INIT("faltung") != 0) throw Error("cannot start libvips: " + vips_failure());
    vips_cache_set_max(0);
    vips_concurrency_set(1);  // A saver then asks for rows in order.
  });
}

std::string vips_failure() {
  char* copy = vips_error_buffer_copy();
  std::string text = copy;
  g_free(copy);
  const std::lock_guard lock(warning_mutex);
  if (text.empty()) text = first_warning;
  first_warning.clear();
  return text.empty() ? "libvips gives no reason" : printable(text, text.find('\n'));
}

VipsBandFormat band_format_of(Sample sample) {
  if (sample == Sample::uint8) return VIPS_FORMAT_UCHAR;
  if (sample == Sample::uint16) return VIPS_FORMAT_USHORT;
  if (sample == Sample::float32) return VIPS_FORMAT_FLOAT;
  throw Error("the colours of " + name_of(sample) + " samples cannot be converted");
}

bool read_rows(VipsImage* image, Index first, Index count, const RowPlace& place) {
  const Owned<VipsRegion> region(vips_region_new(image));
  if (!region) return false;
  const auto bytes = static_cast<Index>(VIPS_IMAGE_SIZEOF_LINE(image));
  const Index step = 1 + kBytesAtOnce / bytes;
  for (Index top = first; top < first + count; top += step) {
    const VipsRect rows{0, static_cast<int>(top), image->Xsize,
                        static_cast<int>(std::min(step, first + count - top))};
    if (vips_region_prepare(region.get(), &rows) != 0) return false;
    for (int row = rows.top; row < rows.top + rows.height; ++row)
      std::memcpy(place(row), VIPS_REGION_ADDR(region, 0, row), bytes);
  }
  return true;
}

}  // namespace faltung::cli
