// NumPy's .npy files: format versions 1 to 3, either byte order, C or Fortran order.
#pragma once

#include <optional>
#include <string>

#include "files/input_file.h"
#include "formats/array.h"
#include "formats/npy/npy_header.h"

namespace faltung::cli {

// Leaves the stream at the data, and checks that a file is as long as its header says.
NpyHeader read_npy_header(std::FILE* file);

// Errors name the file.
class NpyReader {
 public:
  explicit NpyReader(std::string path);
  explicit NpyReader(InputFile file);

  const NpyHeader& header() const { return header_; }

  // The file's own type, if the library has it.
  std::optional<DType> dtype() const;
  // The type in which such an input is convolved.
  DType real_dtype() const;

  Layout layout(DType dtype) const;
  // `dtype` is the file's own, float32 or float64. Call it once.
  Array read(DType dtype);

 private:
  void read_elements(std::byte* to, std::size_t count);

  std::string path_;
  File file_;
  NpyHeader header_;
};

// `array` is row-major.
void write_npy(const std::string& path, const Array& array);

}  // namespace faltung::cli
