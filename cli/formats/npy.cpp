#include "formats/npy.h"

#include <faltung/error.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>
#include <vector>

#include "files/output_file.h"
#include "messages.h"

namespace faltung::cli {
namespace {

constexpr std::size_t kMaxHeaderBytes = std::size_t{1} << 20;
constexpr std::size_t kChunkElements = std::size_t{1} << 16;

struct Half {
  std::uint16_t bits;

  explicit operator double() const {
    const int exponent = bits >> 10 & 31;
    const int fraction = bits & 1023;
    double size =
        exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(fraction + 1024, exponent - 25);
    if (exponent == 31) size = fraction == 0 ? HUGE_VAL : std::numeric_limits<double>::quiet_NaN();
    return bits >> 15 == 0 ? size : -size;
  }
  explicit operator float() const { return static_cast<float>(static_cast<double>(*this)); }
};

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
  if (is('f', 2)) return convert_from<Half>(from, to, count);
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

}  // namespace

NpyReader::NpyReader(std::string path)
    : path_(std::move(path)), file_(std::fopen(path_ == "-" ? "/dev/stdin" : path_.c_str(), "rb")) {
  naming(path_, [&] {
    if (!file_) throw Error(std::string("cannot open: ") + std::strerror(errno));
    read_header();
  });
}

NpyReader::NpyReader(InputFile file) : path_(file.path()), file_(file.release()) {
  naming(path_, [&] { read_header(); });
}

void NpyReader::read_header() {
  std::array<char, 6> magic{};
  const std::string_view start(magic.data(),
                               std::fread(magic.data(), 1, magic.size(), file_.get()));
  if (std::ferror(file_.get()) != 0)
    throw Error(std::string("cannot read: ") + std::strerror(errno));
  if (start.empty()) throw Error("the file is empty");
  if (start.starts_with("PK"))
    throw Error("this is an .npz archive; save one array with numpy.save");
  if (!std::string_view("\x93NUMPY").starts_with(start)) throw Error("not a .npy file");

  std::array<unsigned char, 2> version{};
  read_exactly(version.data(), version.size(), "header");
  if (version[0] < 1 || version[0] > 3) {
    throw Error("format version " + std::to_string(version[0]) + " is not supported, only 1 to 3");
  }
  std::array<unsigned char, 4> digits{};  // Little-endian.
  const std::size_t digit_count = version[0] == 1 ? 2 : 4;
  read_exactly(digits.data(), digit_count, "header");
  std::size_t length = 0;
  for (std::size_t i = 0; i < digit_count; ++i) length |= std::size_t{digits.at(i)} << (8 * i);
  if (length > kMaxHeaderBytes) {
    throw Error("the header claims " + std::to_string(length) + " bytes, over the limit of 1 MiB");
  }
  std::string text(length, '\0');
  read_exactly(text.data(), length, "header");
  header_ = parse_npy_header(text);

  struct stat status {};
  if (fstat(fileno(file_.get()), &status) != 0 || !S_ISREG(status.st_mode)) return;
  const std::int64_t present = status.st_size - ftello(file_.get());
  const std::int64_t needed = element_count(header_.shape) * header_.item_size;
  if (present < needed) {
    throw Error("the file is truncated: " + header_.type_name() + " " + to_string(header_.shape) +
                " takes " + std::to_string(needed) + " bytes, and there are " +
                std::to_string(present));
  }
}

void NpyReader::read_exactly(void* to, std::size_t bytes, const char* part) {
  if (std::fread(to, 1, bytes, file_.get()) == bytes) return;
  if (std::ferror(file_.get()) != 0)
    throw Error(std::string("cannot read: ") + std::strerror(errno));
  throw Error(std::string("the file is truncated in its ") + part);
}

void NpyReader::read_elements(std::byte* to, std::size_t count) {
  const auto size = static_cast<std::size_t>(header_.item_size);
  read_exactly(to, count * size, "data");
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
