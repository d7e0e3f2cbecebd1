// ImageReader, on libvips.
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <mutex>

#include "formats/tiff_tags.h"
#include "formats/vips_support.h"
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

int number_in(VipsImage* image, const char* field, int otherwise) {
  int value = otherwise;
  if (vips_image_get_typeof(image, field) != 0) vips_image_get_int(image, field, &value);
  return value;
}

// libpng would read the first frame of one and say nothing.
bool is_animated_png(const InputFile& file) {
  constexpr Index kSignatureBytes = 8;
  constexpr Index kChunkFrameBytes = 12;
  for (Index offset = kSignatureBytes;;) {
    const std::string head = file.read(offset, 8);
    if (head.size() < 8 || head.ends_with("IDAT")) return false;
    if (head.ends_with("acTL")) return true;
    Index length = 0;
    for (int i = 0; i < 4; ++i) length = length << 8 | static_cast<unsigned char>(head[i]);
    offset += length + kChunkFrameBytes;
  }
}

Owned<VipsImage> load(const InputFile& file, const ReadOptions& options, VipsAccess access) {
  lseek(file.descriptor(), 0, SEEK_SET);
  const Owned<VipsSource> source(vips_source_new_from_descriptor(file.descriptor()));
  if (!source) throw Error(vips_failure());
  // libjpeg only warns of damaged data, and paints the rest gray.
  const VipsFailOn fail_on = options.lenient ? VIPS_FAIL_ON_NONE : VIPS_FAIL_ON_WARNING;
  VipsImage* image = nullptr;
  int status = 0;
  if (file.format() == Format::tiff) {
    status = vips_tiffload_source(source.get(), &image, "access", access, "fail_on", fail_on,
                                  "page", options.page.value_or(1) - 1, nullptr);
  } else {
    const auto loader = file.format() == Format::png ? vips_pngload_source : vips_jpegload_source;
    status = loader(source.get(), &image, "access", access, "fail_on", fail_on, nullptr);
  }
  if (status == 0) return Owned<VipsImage>(image);
  const std::string cause = vips_failure();
  if (cause.ends_with("samples out of range"))
    throw Error("libvips cannot read this TIFF's samples; if they have 64 bits, save 32, or FITS");
  throw Error("the file is damaged or of an unsupported kind: " + cause);
}

void check_pages(const InputFile& file, const ReadOptions& options) {
  if (file.format() == Format::png && !options.page && is_animated_png(file))
    throw Error("this is an animated PNG; --page 1 takes its first frame");
  int pages = 1;
  if (file.format() == Format::tiff)
    pages = number_in(load(file, {}, VIPS_ACCESS_SEQUENTIAL).get(), VIPS_META_N_PAGES, 1);
  const std::string count = std::to_string(pages);
  if (pages > 1 && !options.page)
    throw Error("this TIFF has " + count + " pages; choose one with --page");
  if (options.page.value_or(1) > pages) throw Error("--page can be at most " + count + " here");
}

ImageReader::Decoder open_picture(const InputFile& file, const ReadOptions& options) {
  Owned<VipsImage> image = load(file, options, VIPS_ACCESS_SEQUENTIAL);
  const bool rotated = number_in(image.get(), VIPS_META_ORIENTATION, 1) > 1;
  if (rotated) {
    // For this libvips decodes it all: into memory, or from 100 MB into a temporary file.
    image = load(file, options, VIPS_ACCESS_RANDOM);
    transform(image, [](auto in, auto out) { return vips_autorot(in, out, nullptr); });
  }
  const VipsInterpretation meaning = image->Type;
  if (meaning == VIPS_INTERPRETATION_CMYK && !options.keep_cmyk) {
    const int depth = image->BandFmt == VIPS_FORMAT_USHORT ? 16 : 8;
    transform(image, [&](auto in, auto out) {
      return vips_icc_transform(in, out, "srgb", "embedded", TRUE, "input_profile", "cmyk", "depth",
                                depth, "black_point_compensation", TRUE, nullptr);
    });
  } else if (image->Coding != VIPS_CODING_NONE || meaning == VIPS_INTERPRETATION_LAB ||
             meaning == VIPS_INTERPRETATION_LABS || meaning == VIPS_INTERPRETATION_XYZ) {
    const auto space =
        image->BandFmt == VIPS_FORMAT_UCHAR ? VIPS_INTERPRETATION_sRGB : VIPS_INTERPRETATION_RGB16;
    transform(image, [&](auto in, auto out) { return vips_colourspace(in, out, space, nullptr); });
    vips_image_remove(image.get(), VIPS_META_ICC_NAME);
  }
  return {std::move(image), rotated};
}

ImageReader::Decoder open_fits(const FitsFile& fits) {
  const std::string name = "/dev/fd/" + std::to_string(fits.file->descriptor());
  VipsImage* loaded = nullptr;
  if (vips_fitsload(name.c_str(), &loaded, nullptr) != 0)
    throw Error("libvips cannot read this FITS image: " + vips_failure());
  Owned<VipsImage> image(loaded);
  // libvips puts the file's first row at the bottom.
  transform(image,
            [](auto in, auto out) { return vips_flip(in, out, VIPS_DIRECTION_VERTICAL, nullptr); });
  if (const FitsCoding coding(fits.header); coding.blank) {
    const VipsBandFormat real = coding.bitpix == 32 ? VIPS_FORMAT_DOUBLE : VIPS_FORMAT_FLOAT;
    transform(image, [&](auto in, auto out) { return vips_cast(in, out, real, nullptr); });
  }
  return {std::move(image)};
}

ImageShape shape_of(VipsImage* image, bool is_fits) {
  const auto* format = std::find(std::begin(kBandFormats), std::end(kBandFormats), image->BandFmt);
  if (format == std::end(kBandFormats)) throw Error("complex samples are not supported");
  ImageShape shape{.width = image->Xsize,
                   .height = image->Ysize,
                   .channels = image->Bands,
                   .colour = Colour::bands,
                   .sample = static_cast<Sample>(format - std::begin(kBandFormats))};
  const auto consider = [&](Colour colour, Index count) {
    if (shape.channels != count && (is_fits || shape.channels != count + 1)) return;
    shape.colour = colour;
    shape.alpha = shape.channels > count;
  };
  consider(Colour::gray, 1);
  const bool says_gray =
      image->Type == VIPS_INTERPRETATION_B_W || image->Type == VIPS_INTERPRETATION_GREY16;
  if (!is_fits && image->Type == VIPS_INTERPRETATION_CMYK) {
    consider(Colour::cmyk, 4);
  } else if (shape.channels == 3 || !says_gray) {
    consider(Colour::rgb, 3);
  }
  return shape;
}

template <class Real>
void mark_blanks(Real* values, Index count, double blank) {
  std::replace(values, values + count, static_cast<Real>(blank),
               std::numeric_limits<Real>::quiet_NaN());
}

void mark_blanks(std::byte* row, const ImageShape& shape, const FitsCoding& coding) {
  if (!coding.blank) return;
  const double blank = *coding.blank * coding.scale + coding.zero;
  if (shape.sample == Sample::float32) {
    mark_blanks(reinterpret_cast<float*>(row), shape.row_samples(), blank);
  } else {
    mark_blanks(reinterpret_cast<double*>(row), shape.row_samples(), blank);
  }
}

}  // namespace

std::string image_support() { return "libvips " + std::string(vips_version_string()); }

void start_vips() {
  static std::once_flag started;
  std::call_once(started, [] {
    g_log_set_handler("VIPS", G_LOG_LEVEL_WARNING, keep_warning, nullptr);
    if (VIPS_INIT("faltung") != 0) throw Error("cannot start libvips: " + vips_failure());
    vips_cache_set_max(0);
    vips_concurrency_set(1);  // A saver then asks for rows in order.
  });
  vips_error_clear();
  const std::lock_guard lock(warning_mutex);
  first_warning.clear();
}

std::string vips_failure() {
  char* copy = vips_error_buffer_copy();
  std::string text = copy;
  g_free(copy);
  const std::lock_guard lock(warning_mutex);
  if (text.empty()) text = first_warning;
  text = text.substr(0, text.find('\n'));
  std::replace_if(
      text.begin(), text.end(), [](char letter) { return letter < ' ' || letter > '~'; }, '?');
  return text.empty() ? "libvips gives no reason" : text;
}

ImageReader::ImageReader(const InputFile& file, const ReadOptions& options)
    : file_(&file), options_(options) {
  if (file.format().value_or(Format::npy) == Format::npy)
    throw Error("not a PNG, JPEG, TIFF or FITS file");
  start_vips();
  check_pages(file, options);
  decoder_ = std::make_shared<Decoder>(
      file.format() == Format::fits ? open_fits(fits_.emplace(file)) : open_picture(file, options));
  shape_ = shape_of(decoder_->image.get(), fits_.has_value());
  if (file.format() != Format::tiff) return;
  std::map<Index, Index> tags = tiff_tags(file, options.page.value_or(1));
  georeferenced_ = tags.contains(kGeoTiffKeys);
  // libvips divides by alpha as if it had the range of one of these two types.
  const bool divides_well = shape_.sample == Sample::uint8 || shape_.sample == Sample::uint16;
  if (shape_.alpha && !divides_well && tags[kTiffExtraSamples] == kTiffPremultiplied)
    throw Error("premultiplied alpha needs samples of 8 or 16 bits; save it with straight alpha");
}

void ImageReader::read(Index first, Index count,
                       const std::function<std::byte*(Index row)>& place) const {
  const Owned<VipsRegion> region(vips_region_new(decoder_->image.get()));
  if (!region) throw Error(vips_failure());
  std::optional<FitsCoding> coding;
  if (fits_) coding.emplace(fits_->header);
  // A rotated image's rows may be the file's columns, and each visit then touches all of it.
  const Index step = decoder_->rotated ? count : 1 + kBytesAtOnce / shape_.row_bytes();
  for (Index top = first; top < first + count; top += step) {
    const VipsRect rows{0, static_cast<int>(top), static_cast<int>(shape_.width),
                        static_cast<int>(std::min(step, first + count - top))};
    if (vips_region_prepare(region.get(), &rows) != 0) {
      throw Error("the image is damaged or truncated (" + vips_failure() + ")" +
                  (options_.lenient ? "" : "; --lenient takes what can be read"));
    }
    for (int row = rows.top; row < rows.top + rows.height; ++row) {
      std::byte* to = place(row);
      std::memcpy(to, VIPS_REGION_ADDR(region, 0, row), shape_.row_bytes());
      if (coding) mark_blanks(to, shape_, *coding);
    }
  }
}

}  // namespace faltung::cli
