#include "formats/tiff_tags.h"

#include <algorithm>

namespace faltung::cli {

std::map<Index, Index> tiff_tags(const InputFile& file, int page) {
  constexpr Index kBigTiffVersion = 43;
  constexpr Index kMostTags = 65535;
  const bool little_endian = file.read(0, 1) == "I";
  const auto size = static_cast<std::uint64_t>(file.size());
  const auto number = [&](Index offset, Index length) {
    std::string bytes = file.read(offset, length);
    if (little_endian) std::reverse(bytes.begin(), bytes.end());
    std::uint64_t value = 0;
    for (const unsigned char byte : bytes) value = value << 8 | byte;
    return static_cast<Index>(length > 2 ? std::min(value, size) : value);
  };

  // A directory is a count, entries of [tag][type][count][value], and the next one's offset.
  const bool big = number(2, 2) == kBigTiffVersion;
  const Index word = big ? 8 : 4;
  const Index count_bytes = big ? 8 : 2;
  const Index entry_bytes = 4 + 2 * word;
  Index begin = 0;
  Index end = word;
  for (; page > 0; --page) {
    const Index directory = number(end, word);
    begin = directory + count_bytes;
    end = begin + std::min(number(directory, count_bytes), kMostTags) * entry_bytes;
  }
  std::map<Index, Index> tags;
  for (Index entry = begin; entry < end; entry += entry_bytes)
    tags[number(entry, 2)] = number(entry + 4 + word, 2);
  return tags;
}

}  // namespace faltung::cli
