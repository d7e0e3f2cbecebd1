#include "formats/tiff/tiff_directory.h"

#include <cstdio>
#include <filesystem>

#include "formats/tiff/tiff_file.h"
#include "formats/tiff/tiff_tags.h"

namespace faltung::cli {
namespace {

// Of the input's coding, which libtiff lists if the codec does not claim them, and DNG's checksums.
constexpr std::uint32_t kMadeFalse[] = {TIFFTAG_PREDICTOR,
                                        TIFFTAG_GROUP3OPTIONS,
                                        TIFFTAG_GROUP4OPTIONS,
                                        TIFFTAG_JPEGTABLES,
                                        TIFFTAG_JPEGPROC,
                                        TIFFTAG_JPEGIFOFFSET,
                                        TIFFTAG_JPEGIFBYTECOUNT,
                                        TIFFTAG_JPEGRESTARTINTERVAL,
                                        TIFFTAG_JPEGQTABLES,
                                        TIFFTAG_JPEGDCTABLES,
                                        TIFFTAG_JPEGACTABLES,
                                        TIFFTAG_YCBCRCOEFFICIENTS,
                                        TIFFTAG_LERC_PARAMETERS,
                                        50972,
                                        51111};

// These hold offsets into the input in a maker's own format, or pixels that were not filtered.
constexpr std::pair<std::uint32_t, const char*> kUnmovable[] = {
    {33560, "Olympus's settings"},   {33628, "MetaMorph's settings"},
    {33629, "MetaMorph's settings"}, {33630, "MetaMorph's settings"},
    {33631, "MetaMorph's settings"}, {34412, "Zeiss's settings"},
    {37724, "Photoshop's layers"}};

void set_layout(TiffHandle& tiff, const TiffLayout& layout) {
  const auto number = [](Index value) { return static_cast<std::uint32_t>(value); };
  if (layout.role != 0) tiff.set(TIFFTAG_SUBFILETYPE, layout.role);
  tiff.set(TIFFTAG_IMAGEWIDTH, number(layout.width));
  tiff.set(TIFFTAG_IMAGELENGTH, number(layout.height));
  tiff.set(TIFFTAG_SAMPLESPERPIXEL, number(layout.samples));
  tiff.set(TIFFTAG_BITSPERSAMPLE, layout.bits);
  tiff.set(TIFFTAG_SAMPLEFORMAT, layout.format);
  tiff.set(TIFFTAG_PHOTOMETRIC, layout.photometric);
  if (!layout.extras.empty())
    tiff.set(TIFFTAG_EXTRASAMPLES, number(std::ssize(layout.extras)), layout.extras.data());
  tiff.set(TIFFTAG_PLANARCONFIG, layout.planar ? PLANARCONFIG_SEPARATE : PLANARCONFIG_CONTIG);
  if (layout.tiled) tiff.set(TIFFTAG_TILEWIDTH, number(layout.block_width));
  tiff.set(layout.tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP, number(layout.block_height));
  if (layout.orientation != 1) tiff.set(TIFFTAG_ORIENTATION, layout.orientation);
  tiff.set(TIFFTAG_COMPRESSION, layout.compression);
  if (layout.predictor != PREDICTOR_NONE) tiff.set(TIFFTAG_PREDICTOR, layout.predictor);
  if (layout.compression == COMPRESSION_WEBP) tiff.set(TIFFTAG_WEBP_LOSSLESS, 1);
}

// Those that libtiff keeps apart from its list of tags.
void copy_own_fields(TiffHandle& from, TiffHandle& to, const TiffLayout& layout,
                     const TiffChange& change) {
  for (const std::uint32_t id : {TIFFTAG_XPOSITION, TIFFTAG_YPOSITION}) {
    if (float value = 0; TIFFGetField(from, id, &value) != 0) to.set(id, double{value});
  }
  const auto copy_pair = [&](std::uint32_t id) {
    if (std::uint16_t pair[2]{}; TIFFGetField(from, id, &pair[0], &pair[1]) != 0)
      to.set(id, pair[0], pair[1]);
  };
  if (!change.one_page) copy_pair(TIFFTAG_PAGENUMBER);
  if (int more = 0; layout.compression == COMPRESSION_LERC &&
                    TIFFGetField(from, TIFFTAG_LERC_ADD_COMPRESSION, &more) != 0)
    to.set(TIFFTAG_LERC_ADD_COMPRESSION, more);
  if (change.recoloured) return;

  if (const char* names = nullptr; TIFFGetField(from, TIFFTAG_INKNAMES, &names) != 0) {
    std::size_t bytes = 0;
    for (int ink = from.get<std::uint16_t>(TIFFTAG_NUMBEROFINKS); ink > 0; --ink)
      bytes += std::string_view(names + bytes).size() + 1;
    to.set(TIFFTAG_INKNAMES, static_cast<int>(bytes), names);
  }
  if (change.retyped) return;
  copy_pair(TIFFTAG_HALFTONEHINTS);
  copy_pair(TIFFTAG_DOTRANGE);
  for (const std::uint32_t id : {TIFFTAG_COLORMAP, TIFFTAG_TRANSFERFUNCTION}) {
    const std::uint16_t* tables[3]{};
    if (TIFFGetField(from, id, &tables[0], &tables[1], &tables[2]) == 0) continue;
    to.set(id, tables[0], tables[tables[1] != nullptr ? 1 : 0],
           tables[tables[2] != nullptr ? 2 : 0]);
  }
}

void drop_false_tags(Directory& directory, const Picture& picture) {
  for (const std::uint32_t id : kMadeFalse) directory.tags.erase(id);
  for (const auto& [id, what] : kUnmovable) {
    if (directory.tags.erase(id) > 0) picture.lose(what);
  }
  std::erase_if(directory.tags, [&](const auto& entry) {
    const bool points = entry.second.type == TIFF_IFD || entry.second.type == TIFF_IFD8;
    if (points) picture.lose("the directory under tag " + std::to_string(entry.first));
    return points;
  });
}

void update_texts(Directory& directory, const TiffChange& change, const Picture& picture) {
  const auto update = [&](std::uint32_t id, auto after, const char* what) {
    const std::string before = directory.text(id);
    if (before.empty()) return;
    const std::optional<std::string> text = after(before, change);
    if (text && text != before) directory.tags[id] = Tag::text(*text);
    if (text) return;
    directory.tags.erase(id);
    picture.lose(what);
  };
  update(TIFFTAG_IMAGEDESCRIPTION, description_after, "the OME description");
  update(kGdalMetadata, gdal_metadata_after, "GDAL's metadata");
}

TiffChange change_of(const TiffFile& origin, const TiffLayout& layout, const Picture& picture,
                     Index index, const std::string& path) {
  const auto of_page = [&origin, &picture](Index directory) -> PageChange {
    const Index at = std::clamp<Index>(directory, 0, picture.pages() - 1);
    const TiffLayout& before = origin.layout(at);
    const Page page = picture.page(at);
    const bool widened = !page.mask && before.bits != 8 * bytes_of(page.sample);
    return {page, before.samples > 1, widened || page.sample != before.stored_page().sample,
            page.channels != before.samples};
  };
  const bool renamed = std::filesystem::path(path).filename() !=
                       std::filesystem::path(origin.file().path()).filename();
  return {of_page(index),
          of_page,
          layout.planar,
          origin.picked().has_value(),
          origin.picked().value_or(0),
          origin.turn(index) >= 5,
          renamed,
          picture.gain};
}

Directory kept_directory(const TiffFile& origin, Index index, const TiffChange& change,
                         const Picture& picture) {
  if (!origin.has_directory(index)) return {};
  const std::unique_ptr<TiffHandle> from = origin.open(index);
  Directory directory = Directory::read(*from);
  if (from->skipped_tag())
    picture.lose("a tag that libtiff cannot read, such as a short colour table");
  drop_false_tags(directory, picture);
  if (change.one_page && index == 0 && describer_of(origin.description()) != Describer::none) {
    if (describer_of(directory.text(TIFFTAG_IMAGEDESCRIPTION)) == Describer::none)
      directory.tags[TIFFTAG_IMAGEDESCRIPTION] = Tag::text(origin.description());
    for (const std::uint32_t id : kImagejBlocks) directory.tags.erase(id);
  }
  update_texts(directory, change, picture);
  return directory;
}

// The input's own digits stay where they give the same sample.
void put_nodata(Directory& directory, const Page& page, bool same_as_before) {
  if (same_as_before || page.mask) return;
  if (page.nodata.empty()) {
    if (directory.tags.erase(kGdalNodata) > 0 && is_float(page.sample))
      directory.tags[kGdalNodata] = Tag::text("nan");
    return;
  }
  char text[40];
  std::snprintf(text, sizeof text, is_float(page.sample) ? "%.17Lg" : "%.0Lf", page.nodata[0]);
  directory.tags[kGdalNodata] = Tag::text(text);
}

void put_blocks(Directory& directory, const Metadata& metadata) {
  const auto put = [&](std::uint32_t id, const std::string& block) {
    directory.tags.erase(id);
    if (!block.empty()) directory.tags[id] = {.values = block};
  };
  put(TIFFTAG_ICCPROFILE, metadata.icc);
  put(TIFFTAG_XMLPACKET, metadata.xmp);
  put(TIFFTAG_PHOTOSHOP, metadata.photoshop);
  put(TIFFTAG_RICHTIFFIPTC, metadata.iptc);
}

}  // namespace

void begin_directory(TiffHandle& tiff, const TiffLayout& layout, const Picture& picture,
                     Index index, const std::string& path) {
  const auto* origin = dynamic_cast<const TiffFile*>(picture.origin);
  const Page page = picture.page(index);
  const Metadata metadata = picture.metadata(index);
  const TiffChange change =
      origin != nullptr ? change_of(*origin, layout, picture, index, path) : TiffChange{};
  Directory directory = origin != nullptr ? kept_directory(*origin, index, change, picture)
                                          : directory_from_exif(metadata.exif);
  if (directory.damaged) picture.lose("EXIF data that libtiff cannot read");
  put_blocks(directory, metadata);
  const std::vector<Value> before =
      origin != nullptr ? origin->layout(index).stored_page().nodata : std::vector<Value>{};
  put_nodata(directory, page,
             !change.retyped && !change.recoloured && page.nodata == before &&
                 directory.tags.contains(kGdalNodata));

  directory.write_children(tiff);
  set_layout(tiff, layout);
  if (const std::optional<Resolution>& resolution = metadata.resolution) {
    tiff.set(TIFFTAG_XRESOLUTION, resolution->x);
    tiff.set(TIFFTAG_YRESOLUTION, resolution->y);
    tiff.set(TIFFTAG_RESOLUTIONUNIT, RESUNIT_NONE + static_cast<int>(resolution->unit));
  }
  if (origin != nullptr) copy_own_fields(*origin->open(index), tiff, layout, change);
  for (const std::uint32_t id : directory.set_in(tiff)) picture.lose("tag " + std::to_string(id));
}

}  // namespace faltung::cli
