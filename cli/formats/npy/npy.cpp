#include "formats/npy/npy.h"

#include <faltung/error.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>
#include <vector>

#include <faltung/half.h>
#include "files/output_file.h"
#include "messages.h"

namespace faltung::cli {
namespace {

constexpr std::size_t kMaxHeaderBytes = std::size_t{1} << 20;
constexpr std::size_t kChunkElements = std::size_t{1} << 16;

template <class Source, class Target>
void convert_from(const std::byte* from, Target* to, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) {
    Source value{};
    std::memcpy(&value, from + i * sizeof value, sizeof value);
    to[i] = static_cast<Target>(value);
  }
}

template <class Target>
void convert(const NpyHeader& header, const std::byte* from, Target* to, std::size_t count) {
  const auto is = [&](char kind, int size) {
    return header.kind == kind && header.item_size == size;
  };
  if (is('f', 2)) return convert_from<Float16>(from, to, count);
  if (is('f', 4)) return convert_from<float>(from, to, count);
  if (is('f', 8)) return convert_from<double>(from, to, count);
  if (is('i', 1)) return convert_from<std::int8_t>(from, to, count);
  if (is('i', 2)) return convert_from<std::int16_t>(from, to, count);
  if (is('i', 4)) return convert_from<std::int32_t>(from, to, count);
  if (is('i', 8)) return convert_from<std::int64_t>(from, to, count);
  if (is('u', 2)) return convert_from<std::uint16_t>(from, to, count);
  if (is('u', 4)) return convert_from<std::uint32_t>(from, to, count);
  if (is('u', 8)) return convert_from<std::uint64_t>(from, to, count);
  convert_from<std::uint8_t>(from, to, count);
}

Dims reversed(const Dims& dims) {
  Dims result;
  for (int axis = dims.size() - 1; axis >= 0; --axis) result.push_back(dims[axis]);
  return result;
}

void read_exactly(std::FILE* file, void* to, std::size_t bytes, const char* part) {
  if (std::fread(to, 1, bytes, file) == bytes) return;
  if (std::ferror(file) != 0) fail_with_errno("cannot read");
  throw Error(std::string("the file is truncated in its ") + part);
}

}  // namespace

NpyHeader read_npy_header(std::FILE* file) {
  std::array<char, 6> magic{};
  const std::string_view start(magic.data(), std::fread(magic.data(), 1, magic.size(), file));
  if (std::ferror(file) != 0) fail_with_errno("cannot read");
  if (start.empty()) throw Error("the file is empty");
  if (start.starts_with("PK"))
    throw Error("this is an .npz archive; save one array with numpy.save");
  if (!std::string_view("\x93NUMPY").starts_with(start)) throw Error("not a .npy file");

  std::array<unsigned char, 2> version{};
  read_exactly(file, version.data(), version.size(), "header");
  if (version[0] < 1 || version[0] > 3) {
    throw Error("format version " + std::to_string(version[0]) + " is not supported, only 1 to 3");
  }
  std::array<unsigned char, 4> digits{};  // Little-endian.
  const std::size_t digit_count = version[0] == 1 ? 2 : 4;
  read_exactly(file, digits.data(), digit_count, "header");
  std::size_t length = 0;
  for (std::size_t i = 0; i < digit_count; ++i) length |= std::size_t{digits.at(i)} << (8 * i);
  if (length > kMaxHeaderBytes) {
    throw Error("the header claims " + std::to_string(length) + " bytes, over the limit of 1 MiB");
  }
  std::string text(length, '\0');
  read_exactly(file, text.data(), length, "header");
  NpyHeader header = parse_npy_header(text);

  struct stat status {};
  if (fstat(fileno(file), &status) != 0 || !S_ISREG(status.st_mode)) return header;
  const std::int64_t present = status.st_size - ftello(file);
  const std::int64_t needed = element_count(header.shape) * header.item_size;
  if (present < needed) {
    throw Error("the file is truncated: " + header.type_name() + " " + to_string(header.shape) +
                " takes " + std::to_string(needed) + " bytes, and there are " +
                std::to_string(present));
  }
  return header;
}

NpyReader::NpyReader(std::string path)
    : path_(std::move(path)),
      file_(open_for_reading(path_)),
      header_(naming(path_, [&] { return read_npy_header(file_.get()); })) {}

NpyReader::NpyReader(InputFile file)
    : path_(file.path()),
      file_(file.release()),
      header_(naming(path_, [&] { return read_npy_header(file_.get()); })) {}

void NpyReader::read_elements(std::byte* to, std::size_t count) {
  const auto size = static_cast<std::size_t>(header_.item_size);
  read_exactly(file_.get(), to, count * size, "data");
  for (std::size_t i = 0; header_.swapped && i < count; ++i)
    std::reverse(to + i * size, to + (i + 1) * size);
}

std::optional<DType> NpyReader::dtype() const {
  for (const DType known : {DType::float32, DType::float64, DType::uint8, DType::uint16}) {
    if (to_string(known) == header_.type_name()) return known;
  }
  return std::nullopt;
}

DType NpyReader::real_dtype() const {
  return header_.item_size > (header_.kind == 'f' ? 4 : 2) ? DType::float64 : DType::float32;
}

Layout NpyReader::layout(DType dtype) const {
  if (!header_.fortran_order) return {dtype, header_.shape};
  return {dtype, header_.shape, reversed(contiguous_strides(reversed(header_.shape)))};
}

Array NpyReader::read(DType dtype) {
  return naming(path_, [&] {
    Array array(layout(dtype));
    const auto total = static_cast<std::size_t>(array.size());
    if (dtype == this->dtype()) {
      read_elements(array.data<std::byte>(), total);
      return array;
    }
    std::vector<std::byte> chunk(kChunkElements * static_cast<std::size_t>(header_.item_size));
    for (std::size_t done = 0; done < total; done += kChunkElements) {
      const std::size_t count = std::min(kChunkElements, total - done);
      read_elements(chunk.data(), count);
      if (dtype == DType::float32) {
        convert(header_, chunk.data(), array.data<float>() + done, count);
      } else {
        convert(header_, chunk.data(), array.data<double>() + done, count);
      }
    }
    return array;
  });
}

void write_npy(const std::string& path, const Array& array) {
  const std::string preamble = npy_preamble(array.layout().dtype, array.layout().shape);
  write_file(path, {preamble, std::string_view(array.data<char>(), array.bytes())});
}

}  // namespace faltung::cli
