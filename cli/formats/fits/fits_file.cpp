#include "formats/fits/fits_file.h"

#include <strings.h>

#include <limits>

#include "formats/fits/fits_tiles.h"
#include "formats/samples.h"
#include "messages.h"

namespace faltung::cli {
namespace {

constexpr int kMostAxes = 8;
// CFITSIO reads so much at once without a copy in its own buffers.
constexpr Index kBatchBytes = Index{256} << 10;

// Some programs leave out the padding at the end, without which CFITSIO cannot read the last rows.
std::optional<InputFile> padded_copy(const InputFile& file) {
  const Index size = file.size();
  if (size % kFitsBlock == 0) return std::nullopt;
  File copy = scratch_file();
  for (Index at = 0; at < size; at += kBatchBytes)
    append_to_scratch(copy.get(), file.read(at, kBatchBytes));
  append_to_scratch(copy.get(), std::string(whole_blocks(size) - size, '\0'));
  return InputFile(file.path(), std::move(copy));
}

// Without the padding, and in a type that cannot overflow.
Value data_bytes(const FitsHandle& handle) {
  const auto axes = static_cast<int>(handle.number("NAXIS").value_or(0));
  Value values = axes > 0 ? 1 : 0;
  for (int axis = handle.text("GROUPS") == "T" ? 2 : 1; axis <= axes; ++axis)
    values *= handle.number("NAXIS" + std::to_string(axis)).value_or(0);
  return std::abs(handle.number("BITPIX").value_or(0)) / 8 * handle.number("GCOUNT").value_or(1) *
         (handle.number("PCOUNT").value_or(0) + values);
}

std::vector<Index> image_axes(const FitsHandle& handle) {
  int type = 0;
  handle.call(fits_get_hdu_type, &type);
  if (type != IMAGE_HDU) return {};
  int count = 0;
  handle.call(fits_get_img_dim, &count);
  std::vector<LONGLONG> axes(count);
  handle.call(fits_get_img_sizell, count, axes.data());
  if (std::ranges::any_of(axes, [](LONGLONG length) { return length < 1; })) return {};
  return {axes.begin(), axes.end()};
}

bool answers_to(const Hdu& hdu, const std::string& wanted) {
  const std::string names[] = {std::to_string(hdu.number), hdu.name,
                               hdu.name + "," + std::to_string(hdu.version)};
  return std::ranges::any_of(names, [&](const std::string& name) {
    return strcasecmp(name.c_str(), wanted.c_str()) == 0;
  });
}

const Hdu& choose(const std::vector<Hdu>& hdus, const std::optional<std::string>& wanted) {
  constexpr std::size_t kMostListed = 200;
  const Hdu* line = nullptr;
  std::string images;
  for (const Hdu& hdu : hdus) {
    if (hdu.axes.empty()) continue;
    if (wanted ? answers_to(hdu, *wanted) : hdu.axes.size() > 1) return hdu;
    if (line == nullptr) line = &hdu;
    images.append(images.empty() ? "" : ", ").append(std::to_string(hdu.number));
    if (!hdu.name.empty()) images.append(" (").append(hdu.name) += ')';
  }
  if (line == nullptr) throw Error("the FITS file holds no image");
  if (!wanted) return *line;
  throw Error("--hdu " + printable(*wanted) + " names no image; the file has images in " +
              printable(images, kMostListed));
}

bool has_column(const FitsHandle& handle, std::string name) {
  int column = 0;
  return handle.attempt(fits_get_colnum, CASEINSEN, name.data(), &column) == 0;
}

}  // namespace

std::string fits_version_text() {
  return "CFITSIO " + std::to_string(CFITSIO_MAJOR) + "." + std::to_string(CFITSIO_MINOR);
}

FitsFile::FitsFile(const InputFile& file, const ReadOptions& options)
    : file_(file), handle_(file.descriptor(), READONLY, kDamagedFits) {
  const std::vector<Hdu> hdus = list_hdus();
  hdu_ = choose(hdus, options.hdu);
  for (const Hdu& other : hdus) {
    if (other.number == hdu_.number) continue;
    if (!options.hdu && other.number > hdu_.number && !other.axes.empty()) ++later_images_;
    other_data_ = other_data_ || other.end > other.data;
  }
  if (hdu_.end > file.size()) {
    padded_ = padded_copy(file);
    handle_ = FitsHandle(this->file().descriptor(), READONLY, kDamagedFits);
  }
  if (std::ssize(hdu_.axes) > kMostAxes) throw Error("a FITS image may have at most 8 axes");
  handle_.call(fits_movabs_hdu, hdu_.number + 1, nullptr);
  read_coding();
  if (!hdu_.compression.empty())
    check_tiles(handle_, hdu_.axes, file.size(), bytes_of(page_.sample));
  arrange_planes(options);
  check_size(page_);
}

std::vector<Hdu> FitsFile::list_hdus() const {
  std::vector<Hdu> hdus;
  // Bytes after the last extension are no error: the standard allows special records there.
  while (hdus.empty() || file_.read(hdus.back().end, 8) == "XTENSION") {
    if (!hdus.empty()) check_tile_sizes(file_, hdus.back().end);
    Hdu& hdu = hdus.emplace_back();
    hdu.number = static_cast<int>(hdus.size()) - 1;
    handle_.call(fits_movabs_hdu, hdu.number + 1, nullptr);
    LONGLONG places[3];
    handle_.call(fits_get_hduaddrll, &places[0], &places[1], &places[2]);
    hdu.begin = places[0];
    hdu.data = places[1];
    hdu.end = places[2];
    if (data_bytes(handle_) > file_.size() - hdu.data || hdu.end < hdu.data)
      throw Error("the file is truncated: it ends before the data that its FITS header announces");
    hdu.name = handle_.text("EXTNAME").value_or(hdu.number == 0 ? "PRIMARY" : "");
    hdu.version = std::strtoll(handle_.text("EXTVER").value_or("1").c_str(), nullptr, 10);
    hdu.axes = image_axes(handle_);
    if (handle_.text("ZIMAGE") == "T") hdu.compression = handle_.text("ZCMPTYPE").value_or("");
  }
  return hdus;
}

// Samples are read as they are stored, but for the BZERO that only makes an integer (un)signed.
void FitsFile::read_coding() {
  int bitpix = 0;
  handle_.call(fits_get_img_type, &bitpix);
  const Value scale = handle_.number("BSCALE").value_or(1);
  const Value zero = handle_.number("BZERO").value_or(0);
  const FitsType* type = nullptr;
  for (const FitsType& each : kFitsTypes) {
    if (each.bitpix == bitpix && (each.zero == 0 || (each.zero == zero && scale == 1)))
      type = &each;
  }
  if (type == nullptr || scale == 0)
    throw Error("the FITS header is damaged: BITPIX or BSCALE is out of range");
  page_.sample = type->sample;
  page_.scale = static_cast<double>(scale);
  page_.zero = static_cast<double>(zero - type->zero);
  page_.measured = true;
  handle_.call(fits_set_bscale, 1.0, static_cast<double>(type->zero));
  if (bitpix < 0) {
    quantised_ =
        !hdu_.compression.empty() && (has_column(handle_, "ZSCALE") || handle_.text("ZSCALE"));
    return;
  }
  for (const char* keyword : {"BLANK", "ZBLANK"}) {
    const std::optional<Value> blank = handle_.number(keyword);
    if (blank && held_as(page_.sample, *blank + type->zero))
      page_.nodata.push_back(*blank + type->zero);
  }
}

// Another format takes the third axis as channels.
void FitsFile::arrange_planes(const ReadOptions& options) {
  const std::vector<Index>& axes = hdu_.axes;
  page_.width = axes[0];
  page_.height = axes.size() > 1 ? axes[1] : 1;
  if (axes.size() > 2) stack_.assign(axes.rbegin(), axes.rend() - 2);
  planes_ = pages();
  picked_ = picked_page(options, planes_);
  if (picked_) stack_.clear();
  if (stack_.empty() || options.volume || options.as_stored_for(Format::fits)) return;
  page_.channels = stack_.back();
  if (page_.channels > 1) page_.colour = page_.channels == 3 ? Colour::rgb : Colour::bands;
  stack_.pop_back();
  std::erase(stack_, 1);
}

// A cube often has further axes of length 1, such as that of polarisation.
Depth FitsFile::depth() const {
  const auto found =
      std::find_if(stack_.rbegin(), stack_.rend(), [](Index length) { return length > 1; });
  return {found == stack_.rend() ? 1 : *found};
}

void FitsFile::read_plane(Index plane, Index first, Index count, std::byte* to) const {
  // Asked to look for missing floats, CFITSIO also takes infinities for them. Quantised floats have
  // none, and are the only ones that need it.
  float nan32 = std::numeric_limits<float>::quiet_NaN();
  double nan64 = nan32;
  void* nan = page_.sample == Sample::float32 ? static_cast<void*>(&nan32) : &nan64;
  int any_missing = 0;
  const std::lock_guard lock(mutex_);
  handle_.call(fits_read_img, fits_type_of(page_.sample).datatype,
               1 + (plane * page_.height + first) * page_.width, count * page_.width,
               quantised_ ? nan : nullptr, to, &any_missing);
}

RowReader FitsFile::rows(Index index) const {
  const Index plane = picked_.value_or(index * page_.channels);
  return [this, plane](Index first, Index count, const RowPlace& place) {
    const Index sample_bytes = bytes_of(page_.sample);
    const Index bytes = page_.width * sample_bytes;
    // CFITSIO keeps only the last row of tiles, so a plane is read to the end before the next.
    const Index batch = std::min(count, 1 + kBatchBytes / bytes);
    std::vector<std::byte> rows(batch * bytes);
    for (Index channel = 0; channel < page_.channels; ++channel) {
      for (Index top = first; top < first + count; top += batch) {
        const Index size = std::min(batch, first + count - top);
        read_plane(plane + channel, top, size, rows.data());
        for (Index row = 0; row < size; ++row) {
          copy_samples(page_.sample, &rows[row * bytes], 1,
                       place(top + row) + channel * sample_bytes, page_.channels, page_.width);
        }
      }
    }
  };
}

std::optional<Value> FitsFile::number(const std::string& keyword) const {
  const std::lock_guard lock(mutex_);
  return handle_.number(keyword);
}

std::vector<std::string> FitsFile::left_out(Format format) const {
  std::vector<std::string> parts;
  if (picked_ && planes_ > 1) parts.emplace_back(kOtherPages);
  if (format == Format::fits) return parts;
  if (other_data_) parts.emplace_back("the other images and tables");
  const std::lock_guard lock(mutex_);
  if (handle_.text("CTYPE1")) parts.emplace_back("the coordinates");
  return parts;
}

std::string FitsFile::note(Format format) const {
  if (later_images_ == 0) return {};
  return "comes from the first image of the FITS file; the " + std::to_string(later_images_) +
         " after it are " + (format == Format::fits ? "copied unchanged" : "left out") +
         ", and --hdu chooses another";
}

}  // namespace faltung::cli
