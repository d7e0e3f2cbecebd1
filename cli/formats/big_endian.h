// Unsigned numbers as PNG, JPEG and Photoshop store them.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace faltung::cli {

inline std::size_t from_big_endian(std::string_view bytes) {
  std::size_t number = 0;
  for (const char byte : bytes) number = number << 8 | static_cast<unsigned char>(byte);
  return number;
}

inline std::string to_big_endian(std::size_t number, std::size_t size) {
  std::string bytes(size, '\0');
  for (; size > 0; number >>= 8) bytes[--size] = static_cast<char>(number);
  return bytes;
}

}  // namespace faltung::cli
