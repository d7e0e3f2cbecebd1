#include "formats/tiff/tiff_file.h"

#include <faltung/error.h>

#include "formats/picture/srgb.h"
#include "formats/tiff/tiff_tags.h"
#include "formats/upright.h"

namespace faltung::cli {
namespace {

// MetaMorph's stacks have one directory, in which this tag has a value for each frame.
constexpr std::uint32_t kMetamorphPlanes = 33629;

std::optional<Resolution> resolution_of(TiffHandle& tiff) {
  float x = 0;
  float y = 0;
  if (TIFFGetField(tiff, TIFFTAG_XRESOLUTION, &x) == 0 ||
      TIFFGetField(tiff, TIFFTAG_YRESOLUTION, &y) == 0)
    return std::nullopt;
  return Resolution{x, y,
                    static_cast<Resolution::Unit>(tiff.get<std::uint16_t>(TIFFTAG_RESOLUTIONUNIT) -
                                                  RESUNIT_NONE)};
}

// Each side may have been rounded by a pixel or two.
bool is_scaled_from(const TiffLayout& small, const TiffLayout& full) {
  const Value skew = Value{1} * small.width * full.height - Value{1} * small.height * full.width;
  return std::abs(skew) <= 2 * (full.width + full.height);
}

// As a camera's raw file has, and not a pyramid.
bool has_sub_images(const InputFile& file, TiffHandle& tiff) {
  std::uint16_t count = 0;
  const std::uint64_t* offsets = nullptr;
  if (TIFFGetField(tiff, TIFFTAG_SUBIFD, &count, &offsets) == 0) return false;
  TiffHandle sub(TiffBytes::of(file), "rhO", kDamagedTiff);
  return std::any_of(offsets, offsets + count, [&](std::uint64_t offset) {
    return TIFFSetSubDirectory(sub, offset) == 0 ||
           (sub.get<std::uint32_t>(TIFFTAG_SUBFILETYPE) & FILETYPE_REDUCEDIMAGE) == 0;
  });
}

}  // namespace

std::string tiff_version_text() {
  const std::string text = TIFFGetVersion();
  const std::size_t number = text.find_first_of("0123456789");
  return "libtiff " + text.substr(number, text.find('\n') - number);
}

TiffFile::TiffFile(const InputFile& file, ReadOptions options)
    : file_(file), options_(std::move(options)), sidecars_(GdalSidecars::of(file.path())) {
  // In this mode libtiff does not make up the blocks that a directory fails to list.
  TiffHandle tiff(TiffBytes::of(file), "rO", kDamagedTiff);
  description_ = read_text(tiff, TIFFTAG_IMAGEDESCRIPTION);
  describer_ = describer_of(description_);
  first_resolution_ = resolution_of(tiff);
  has_imagej_blocks_ = read_tag(tiff, kImagejBlocks[1]).has_value();
  if (!options_.wants_colours) check_holes_are_known(tiff);
  list_directories(tiff);
  if (entries_.size() == 1) list_frames();
  select_pages();
  Value bytes = 0;
  for (Index index = 0; index < std::ssize(entries_); ++index) {
    const Page stored = layout(index).stored_page();
    check_size(stored);
    check_size(upright(colours(index).page(), turn(index)));
    check_block_size(layout(index));
    bytes += stored.bytes();
  }
  check_expansion(bytes, file.size());
}

// Or they would be averaged into their neighbours.
void TiffFile::check_holes_are_known(TiffHandle& tiff) const {
  const std::string advice =
      ", which is not supported; put a mask inside a copy, with gdal_translate -mask mask "
      "--config GDAL_TIFF_INTERNAL_MASK YES";
  if (!sidecars_.mask.empty()) throw Error("its mask is in " + sidecars_.mask + advice);
  if (read_text(tiff, kGdalMetadata).find("\"NODATA_VALUES\"") != std::string::npos)
    throw Error("it marks holes by NODATA_VALUES" + advice + ", and gdal_edit.py -unsetmd");
}

void TiffFile::list_directories(TiffHandle& tiff) {
  const std::string hint = lenient_hint(options_);
  for (;;) {
    tiff.check(options_.lenient || !tiff.cut_short(), hint);
    TiffLayout layout = TiffLayout::of(tiff);
    if (!sidecars_.nodata.empty()) layout.nodata = sidecars_.nodata;
    if (!options_.lenient) layout.check_blocks(tiff, hint);
    has_sub_images_ = has_sub_images_ || has_sub_images(file_, tiff);
    if (layouts_.empty() || layouts_.back() != layout) layouts_.push_back(std::move(layout));
    entries_.push_back({{TIFFCurrentDirOffset(tiff)}, layouts_.size() - 1});
    if (TIFFLastDirectory(tiff) != 0) return;
    if (TIFFReadDirectory(tiff) == 0) return tiff.check(options_.lenient, hint);
  }
}

// Frames without a directory lie right after the first one's pixels.
void TiffFile::list_frames() {
  const TiffLayout& first = layouts_[0];
  const std::unique_ptr<TiffHandle> tiff = open(0);
  const Page page = first.stored_page();
  check_size(page);
  Index frames = frames_described(description_, page.height * page.row_samples());
  const std::optional<Tag> planes = read_tag(*tiff, kMetamorphPlanes);
  if (planes) frames = std::ssize(planes->values) / bytes_of(planes->sample);
  if (frames <= 1) return;
  const bool is_plain = first.compression == COMPRESSION_NONE && !first.tiled;
  if (planes && !is_plain) throw Error("a compressed MetaMorph stack is not supported");

  const auto start = static_cast<Index>(TIFFGetStrileOffset(*tiff, 0));
  const auto directory = static_cast<Index>(entries_[0].place.directory);
  const Index bytes = first.planes() * first.height * first.block_row_bytes();
  const Index room = (directory > start ? directory : file_.size()) - start;
  // Another program has saved one frame, and kept the stack's description.
  if (!is_plain || room == bytes || (directory > start && room < 2 * bytes)) {
    picked_ = 0;
    return;
  }
  if (room / bytes < frames && !options_.lenient) {
    throw Error("the TIFF is truncated: it holds " + std::to_string(room / bytes) + " of its " +
                std::to_string(frames) + " frames" + lenient_hint(options_));
  }
  for (Index frame = 1; frame < std::min(frames, room / bytes); ++frame)
    entries_.push_back({{entries_[0].place.directory, frame * bytes}, 0});
}

// A mask follows its page, and is a page of ours only on the way to another TIFF.
void TiffFile::select_pages() {
  const auto is_page = [&](const Entry& entry) {
    return !layouts_[entry.layout].is_overview() && !layouts_[entry.layout].is_mask();
  };
  if (std::ranges::none_of(entries_, is_page)) layouts_[0].role = 0;
  const Index count = std::ranges::count_if(entries_, is_page);
  const std::optional<Index> picked = picked_page(options_, count);
  if (picked && count > 1) picked_ = picked;
  Index page = -1;
  const TiffLayout* full = nullptr;
  std::erase_if(entries_, [&](const Entry& entry) {
    const TiffLayout& own = layouts_[entry.layout];
    page += is_page(entry) ? 1 : 0;
    if (is_page(entry)) full = &own;
    if (own.is_overview() && full != nullptr && !is_scaled_from(own, *full))
      has_other_pictures_ = true;
    if (page < 0 || page != picked.value_or(page) || layouts_[entry.layout].is_overview())
      return true;
    has_mask_ = has_mask_ || !is_page(entry);
    return !is_page(entry) && options_.destination != Format::tiff;
  });
  other_pages_ = picked && count > 1;
}

std::unique_ptr<TiffHandle> TiffFile::open(Index index) const {
  return open_directory(TiffBytes::of(file_), entries_[index].place.directory);
}

// Coordinates and descriptions speak of the pixels as they are stored.
int TiffFile::turn(Index index) const {
  while (index > 0 && layout(index).is_mask()) --index;
  const bool stays = layout(index).georeferenced || describer_ == Describer::imagej ||
                     describer_ == Describer::ome;
  return stays ? 1 : layout(index).orientation;
}

TiffColours TiffFile::colours(Index index) const {
  return {layout(index), options_.as_stored_for(Format::tiff), describer_ == Describer::imagej};
}

std::vector<Index> TiffFile::stack() const {
  if (entries_.size() == 1) return {};
  return {std::ssize(entries_)};
}

Depth TiffFile::depth() const {
  const Page first = layout(0).stored_page();
  return depth_described(description_, pages(), first.height * first.row_samples());
}

Page TiffFile::page(Index index) const {
  Page page = upright(without_inks(colours(index).page(), options_), turn(index));
  if (options_.destination != Format::png && options_.destination != Format::jpeg)
    apply_calibration(description_, page);
  return page;
}

RowReader TiffFile::rows(Index index) const {
  const TiffColours converter = colours(index);
  const std::unique_ptr<TiffHandle> tiff = open(index);
  RowReader rows =
      converter.convert(stored_rows(file_, entries_[index].place, layout(index), options_), *tiff);
  rows = without_inks(std::move(rows), converter.page(),
                      read_tag(*tiff, TIFFTAG_ICCPROFILE).value_or(Tag{}).values, options_);
  return upright(std::move(rows), without_inks(converter.page(), options_), turn(index));
}

Metadata TiffFile::metadata(Index index) const {
  const std::unique_ptr<TiffHandle> tiff = open(index);
  const auto block = [&](std::uint32_t id) { return read_tag(*tiff, id).value_or(Tag{}).values; };
  Metadata metadata{.icc = block(TIFFTAG_ICCPROFILE),
                    .exif = "",
                    .xmp = block(TIFFTAG_XMLPACKET),
                    .iptc = block(TIFFTAG_RICHTIFFIPTC),
                    .photoshop = block(TIFFTAG_PHOTOSHOP),
                    .resolution = resolution_of(*tiff)};
  if (!metadata.resolution && describer_ != Describer::none)
    metadata.resolution = first_resolution_;
  const TiffColours converter = colours(index);
  if (converter.from_lab() || page(index).colour != converter.page().colour) metadata.icc.clear();
  metadata.mark_upright(turn(index));
  if (options_.destination == Format::png || options_.destination == Format::jpeg) {
    Directory directory = Directory::read(*tiff);
    if (describer_ != Describer::none) directory.tags.erase(TIFFTAG_IMAGEDESCRIPTION);
    metadata.exif = exif_from(std::move(directory));
  }
  return metadata;
}

std::vector<std::string> TiffFile::left_out(Format format) const {
  std::vector<std::string> parts;
  if (other_pages_) parts.emplace_back(kOtherPages);
  if (other_pages_ && has_imagej_blocks_) parts.emplace_back("ImageJ's labels and notes");
  if (has_other_pictures_) parts.emplace_back("the small pictures that are not overviews");
  if (has_sub_images_) parts.emplace_back("the images in its SubIFDs");
  if (format != Format::tiff && pages() > 1 &&
      (describer_ == Describer::imagej || describer_ == Describer::ome))
    parts.emplace_back("the stack's axes and units");
  if (format != Format::tiff && has_mask_) parts.emplace_back("the mask");
  if (format != Format::tiff && layout(0).georeferenced) parts.emplace_back("the coordinates");
  if (colours(0).from_lab()) parts.emplace_back("the Lab colours");
  if (colours(0).from_palette() && layout(0).georeferenced)
    parts.emplace_back("the palette's indices");
  return parts;
}

std::vector<std::string> TiffFile::left_behind() const {
  std::vector<std::string> parts;
  if (!sidecars_.place.empty()) parts.push_back("the coordinates in " + sidecars_.place);
  if (!sidecars_.mask.empty()) parts.push_back("the mask in " + sidecars_.mask);
  return parts;
}

}  // namespace faltung::cli
