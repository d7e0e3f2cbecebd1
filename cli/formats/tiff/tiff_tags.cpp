// libtiff passes a tag's values in one of three ways, by what its table says of the tag: as a count
// and a pointer, as a pointer, or as one number. Its versions differ on which, so we always ask.
#include "formats/tiff/tiff_tags.h"

#include <faltung/error.h>

#include <cstring>

#include "formats/metadata.h"
#include "formats/samples.h"

namespace faltung::cli {
namespace {

constexpr std::uint32_t kPointers[] = {TIFFTAG_EXIFIFD, TIFFTAG_GPSIFD,
                                       TIFFTAG_INTEROPERABILITYIFD};

// What EXIF's first directory says of the picture, and not of its pixels. The last are Windows's.
constexpr std::uint32_t kSharedWithExif[] = {TIFFTAG_DOCUMENTNAME,
                                             TIFFTAG_IMAGEDESCRIPTION,
                                             TIFFTAG_MAKE,
                                             TIFFTAG_MODEL,
                                             TIFFTAG_SOFTWARE,
                                             TIFFTAG_DATETIME,
                                             TIFFTAG_ARTIST,
                                             TIFFTAG_HOSTCOMPUTER,
                                             TIFFTAG_COPYRIGHT,
                                             40091,
                                             40092,
                                             40093,
                                             40094,
                                             40095};

Sample sample_in_memory(const TIFFField* field) {
  const TIFFDataType type = TIFFFieldDataType(field);
  char kind = 'u';
  if (type == TIFF_SBYTE || type == TIFF_SSHORT || type == TIFF_SLONG || type == TIFF_SLONG8)
    kind = 'i';
  if (type == TIFF_RATIONAL || type == TIFF_SRATIONAL || type == TIFF_FLOAT || type == TIFF_DOUBLE)
    kind = 'f';
  return sample_of(kind, TIFFFieldSetGetSize(field)).value_or(Sample::uint8);
}

Index count_of(const Tag& tag) { return std::ssize(tag.values) / bytes_of(tag.sample); }

Value value_at(const Tag& tag, Index at) {
  return with_type(tag.sample, [&](auto value) {
    std::memcpy(&value, &tag.values[at * sizeof value], sizeof value);
    return static_cast<Value>(value);
  });
}

// Nothing if a value does not fit.
std::optional<Tag> converted(const Tag& tag, Sample sample) {
  if (tag.sample == sample) return tag;
  Tag result{tag.type, sample, ""};
  for (Index at = 0; at < count_of(tag); ++at) {
    const std::optional<Value> held = held_as(sample, value_at(tag, at));
    if (!held) return std::nullopt;
    with_type(sample, [&]<class T>(T) {
      const auto value = static_cast<T>(*held);
      result.values.append(reinterpret_cast<const char*>(&value), sizeof value);
    });
  }
  return result;
}

// Of a tag that is passed without one.
Index fixed_count(TIFF* tiff, int declared) {
  std::uint16_t samples = 1;
  if (declared == TIFF_SPP) TIFFGetField(tiff, TIFFTAG_SAMPLESPERPIXEL, &samples);
  return declared > 0 ? declared : samples;
}

const TIFFField* field_for(TIFF* tiff, std::uint32_t id, TIFFDataType type) {
  static char name[] = "Tag";
  const TIFFFieldInfo info{id, TIFF_VARIABLE2, TIFF_VARIABLE2, type, FIELD_CUSTOM, 1, 1, name};
  if (TIFFFindField(tiff, id, TIFF_ANY) == nullptr) TIFFMergeFieldInfo(tiff, &info, 1);
  return TIFFFindField(tiff, id, TIFF_ANY);
}

bool set_tag(TIFF* tiff, std::uint32_t id, const Tag& given) {
  const TIFFField* field = field_for(tiff, id, given.type);
  const std::optional<Tag> tag =
      field != nullptr ? converted(given, sample_in_memory(field)) : std::nullopt;
  if (!tag) return false;
  const auto count = static_cast<std::uint32_t>(count_of(*tag));
  const char* values = tag->values.c_str();
  if (count == 0) return true;
  if (TIFFFieldPassCount(field) != 0) return TIFFSetField(tiff, id, count, values) != 0;
  if (TIFFFieldDataType(field) == TIFF_ASCII) return TIFFSetField(tiff, id, values) != 0;
  if (count != fixed_count(tiff, TIFFFieldWriteCount(field))) return false;
  if (TIFFFieldWriteCount(field) != 1) return TIFFSetField(tiff, id, values) != 0;
  const Value value = value_at(*tag, 0);
  if (is_float(tag->sample)) return TIFFSetField(tiff, id, static_cast<double>(value)) != 0;
  return with_type(tag->sample,
                   [&]<class T>(T) { return TIFFSetField(tiff, id, static_cast<T>(value)) != 0; });
}

void read_children(TiffHandle& tiff, Directory& parent);

void read_tags(TiffHandle& tiff, Directory& directory) {
  for (int i = 0; i < TIFFGetTagListCount(tiff); ++i) {
    const std::uint32_t id = TIFFGetTagListEntry(tiff, i);
    if (std::optional<Tag> tag = read_tag(tiff, id)) directory.tags.emplace(id, std::move(*tag));
  }
  read_children(tiff, directory);
}

// Only EXIF's directory has a child of its own, so a loop of pointers ends.
void read_children(TiffHandle& tiff, Directory& parent) {
  for (const std::uint32_t pointer : kPointers) {
    const auto tag = parent.tags.extract(pointer);
    const bool belongs =
        parent.pointer == (pointer == TIFFTAG_INTEROPERABILITYIFD ? TIFFTAG_EXIFIFD : 0);
    if (tag.empty() || !belongs || count_of(tag.mapped()) != 1) continue;
    const auto offset =
        static_cast<toff_t>(held_as(Sample::uint64, value_at(tag.mapped(), 0)).value_or(0));
    if (offset == 0) continue;
    if ((pointer == TIFFTAG_GPSIFD ? TIFFReadGPSDirectory : TIFFReadEXIFDirectory)(tiff, offset) ==
        0) {
      parent.damaged = true;
      continue;
    }
    read_tags(tiff, parent.children.emplace_back(Directory{.pointer = pointer}));
  }
}

std::uint64_t write_apart(TiffHandle& tiff, Directory& directory) {
  directory.write_children(tiff);
  TIFFFreeDirectory(tiff);
  (directory.pointer == TIFFTAG_GPSIFD ? TIFFCreateGPSDirectory : TIFFCreateEXIFDirectory)(tiff);
  directory.set_in(tiff);
  std::uint64_t offset = 0;
  tiff.check(TIFFWriteCustomDirectory(tiff, &offset) != 0);
  TIFFFreeDirectory(tiff);
  TIFFCreateDirectory(tiff);
  return offset;
}

void keep_shared(Directory& directory) {
  std::erase_if(directory.tags, [](const auto& tag) {
    return std::ranges::count(kSharedWithExif, tag.first) == 0;
  });
}

}  // namespace

std::optional<Tag> read_tag(TIFF* tiff, std::uint32_t id) {
  const TIFFField* field = TIFFFindField(tiff, id, TIFF_ANY);
  // DotRange alone is passed as two numbers.
  if (field == nullptr || id == TIFFTAG_DOTRANGE) return std::nullopt;
  Tag tag{TIFFFieldDataType(field), sample_in_memory(field), ""};
  const int declared = TIFFFieldReadCount(field);
  alignas(8) char one[8]{};
  const char* values = one;
  std::uint32_t count = fixed_count(tiff, declared);
  int found = 0;
  if (TIFFFieldPassCount(field) == 0) {
    const bool pointed_to = declared != 1 || tag.type == TIFF_ASCII;
    found = pointed_to ? TIFFGetField(tiff, id, &values) : TIFFGetField(tiff, id, one);
    if (found != 0 && tag.type == TIFF_ASCII) count = std::strlen(values) + 1;
  } else if (declared == TIFF_VARIABLE2) {
    found = TIFFGetField(tiff, id, &count, &values);
  } else {
    std::uint16_t few = 0;
    found = TIFFGetField(tiff, id, &few, &values);
    count = few;
  }
  if (found == 0 || values == nullptr) return std::nullopt;
  tag.values.assign(values, count * bytes_of(tag.sample));
  return tag;
}

std::string read_text(TIFF* tiff, std::uint32_t id) {
  const std::string values = read_tag(tiff, id).value_or(Tag{}).values;
  return values.substr(0, values.find('\0'));
}

Directory Directory::read(TiffHandle& tiff) {
  Directory directory;
  read_tags(tiff, directory);
  return directory;
}

std::string Directory::text(std::uint32_t id) const {
  const auto tag = tags.find(id);
  return tag == tags.end() ? "" : tag->second.values.substr(0, tag->second.values.find('\0'));
}

void Directory::write_children(TiffHandle& tiff) {
  for (Directory& child : children) {
    if (child.tags.empty() && child.children.empty()) continue;
    const std::uint64_t offset = write_apart(tiff, child);
    tags[child.pointer] = {offset > UINT32_MAX ? TIFF_IFD8 : TIFF_LONG, Sample::uint64,
                           std::string(reinterpret_cast<const char*>(&offset), sizeof offset)};
  }
}

std::vector<std::uint32_t> Directory::set_in(TiffHandle& tiff) const {
  std::vector<std::uint32_t> refused;
  for (const auto& [id, tag] : tags) {
    if (!set_tag(tiff, id, tag)) refused.push_back(id);
  }
  return refused;
}

Directory directory_from_exif(std::string exif) {
  if (!exif.starts_with(std::string_view("II*\0", 4)) &&
      !exif.starts_with(std::string_view("MM\0*", 4)))
    return {};
  if (exif_first_directory(exif) == 0) return {};
  TiffHandle tiff(TiffBytes::of(exif), "rh", "the EXIF block is damaged");
  TIFFCreateDirectory(tiff);  // Until its first directory, a handle cannot hold tags.
  if (TIFFReadEXIFDirectory(tiff, exif_first_directory(exif)) == 0) return {.damaged = true};
  Directory directory = Directory::read(tiff);
  directory.damaged = directory.damaged || tiff.skipped_tag();
  keep_shared(directory);
  return directory;
}

std::string exif_from(Directory directory) {
  keep_shared(directory);
  if (directory.tags.empty() && directory.children.empty()) return {};
  std::string exif;
  TiffHandle tiff(TiffBytes::of(exif), "w", "cannot make an EXIF block");
  const auto offset = static_cast<std::uint32_t>(write_apart(tiff, directory));
  std::memcpy(&exif[4], &offset, sizeof offset);
  return {exif};  // A copy, as the handle still refers to it.
}

}  // namespace faltung::cli
