// .npy files: whole ones, and the input as the header of one.
#include "formats/npy/npy.h"

#include "support.h"

namespace faltung::fuzz {
namespace {

void read_file(std::string_view contents) {
  const std::string path = written("array.npy", contents);
  refused_or([&] {
    cli::NpyReader reader(path);
    const DType dtype = reader.dtype().value_or(reader.real_dtype());
    const cli::Array array = reader.read(dtype);
    require(array.size() <= static_cast<std::int64_t>(contents.size()), "more elements than bytes");
    const std::string preamble = cli::npy_preamble(dtype, array.layout().shape);
    require(cli::parse_npy_header(preamble.substr(10)).shape == reader.header().shape,
            "the shape is not written back");
  });
}

void fuzz(std::string_view text) {
  read_file(text);
  if (text.size() > 0xFFFF) return;
  const std::string length{static_cast<char>(text.size() % 256),
                           static_cast<char>(text.size() / 256)};
  read_file(std::string("\x93NUMPY\x01\x00", 8) + length + std::string(text) + std::string(text));
}

}  // namespace
}  // namespace faltung::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  faltung::fuzz::fuzz(faltung::fuzz::as_text(data, size));
  return 0;
}
