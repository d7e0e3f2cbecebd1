// The text header of a .npy file: a Python dictionary literal.
#pragma once

#include <faltung/view.h>

#include <string>
#include <string_view>

namespace faltung::cli {

struct NpyHeader {
  char kind = 'f';  // As NumPy has it: 'f', 'i', 'u' or 'b'.
  int item_size = 4;
  bool swapped = false;  // Not in this machine's byte order.
  bool fortran_order = false;
  Dims shape;

  std::string type_name() const;  // Such as "int16".
};

// Throws ValueError, or TypeError for elements that are not real numbers.
NpyHeader parse_npy_header(std::string_view text);

// The whole start of a version 1.0 file, for a row-major array in this machine's byte order.
std::string npy_preamble(DType dtype, const Dims& shape);
std::string npy_preamble(char kind, std::size_t item_size, const Dims& shape);

}  // namespace faltung::cli
