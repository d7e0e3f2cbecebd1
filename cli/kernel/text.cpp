#include "kernel/text.h"

#include <faltung/error.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

namespace faltung::cli {
namespace {

using namespace std::string_view_literals;

constexpr char32_t kByteOrderMark = 0xFEFF;

struct Encoding {
  std::size_t unit_bytes = 1;
  bool big_endian = false;
};

Encoding encoding_of(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE\0\0"sv)) return {4, false};
  if (bytes.starts_with("\0\0\xFE\xFF"sv)) return {4, true};
  if (bytes.starts_with("\xFF\xFE") || (bytes.size() > 1 && bytes[1] == '\0')) return {2, false};
  if (bytes.starts_with("\xFE\xFF") || bytes.starts_with('\0')) return {2, true};
  return {};
}

// Of UTF-8, only sequences of two and three bytes matter. Any other byte stands for itself.
char32_t take_character(std::string_view& rest, const Encoding& encoding) {
  const auto byte = [&](std::size_t at) -> char32_t {
    return at < rest.size() ? static_cast<unsigned char>(rest[at]) : 0;
  };
  const auto continues = [&](std::size_t at) { return (byte(at) & 0xC0) == 0x80; };
  std::size_t length = encoding.unit_bytes;
  char32_t code = 0;
  if (length == 1 && (byte(0) & 0xE0) == 0xC0 && continues(1)) {
    length = 2;
    code = (byte(0) & 0x1F) << 6 | (byte(1) & 0x3F);
  } else if (length == 1 && (byte(0) & 0xF0) == 0xE0 && continues(1) && continues(2)) {
    length = 3;
    code = (byte(0) & 0x0F) << 12 | (byte(1) & 0x3F) << 6 | (byte(2) & 0x3F);
  } else {
    for (std::size_t i = 0; i < length; ++i)
      code = code << 8 | byte(encoding.big_endian ? i : length - 1 - i);
  }
  rest.remove_prefix(std::min(length, rest.size()));
  return code;
}

char plain(char32_t code) {
  if (code == '\t' || code == '\n' || (code >= ' ' && code <= '~')) return static_cast<char>(code);
  if (code == '\r' || code == '\f') return '\n';
  if (code < ' ')
    throw ValueError("this is not text, a .npy file or a PNG, JPEG, TIFF or FITS image");
  if (code == 0xA0 || (code >= 0x2000 && code <= 0x200A) || code == 0x202F) return ' ';
  if (code == 0x2212 || (code >= 0x2010 && code <= 0x2013)) return '-';
  if (code == 0x2044) return '/';
  return '?';
}

std::optional<double> parse_decimal(std::string_view text) {
  // strtod would also take "inf", "nan" and hexadecimal.
  if (text.empty() || text.find_first_not_of("0123456789+-.eE") != std::string_view::npos)
    return std::nullopt;
  const std::string digits(text);
  char* stop = nullptr;
  const double value = std::strtod(digits.c_str(), &stop);
  if (*stop != '\0' || !std::isfinite(value)) return std::nullopt;
  return value;
}

}  // namespace

std::string to_ascii(std::string_view bytes) {
  const Encoding encoding = encoding_of(bytes);
  std::string text;
  for (char32_t last = 0; !bytes.empty();) {
    const char32_t code = take_character(bytes, encoding);
    if (code != kByteOrderMark && (code != '\n' || last != '\r')) text += plain(code);
    last = code;
  }
  return text;
}

std::string_view trimmed(std::string_view text) {
  const std::size_t first = text.find_first_not_of(" \t");
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(" \t") + 1 - first);
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> parts;
  for (;;) {
    const std::size_t end = text.find_first_of(separators);
    parts.push_back(text.substr(0, end));
    if (end == std::string_view::npos) return parts;
    text.remove_prefix(end + 1);
  }
}

std::vector<std::string_view> words_of(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> words = split(text, separators);
  std::erase(words, std::string_view());
  return words;
}

std::optional<double> parse_number(std::string_view text) {
  const std::size_t slash = text.find('/');
  if (slash == std::string_view::npos) return parse_decimal(text);
  const std::optional<double> above = parse_decimal(text.substr(0, slash));
  const std::optional<double> below = parse_decimal(text.substr(slash + 1));
  if (!above || !below || *below == 0 || !std::isfinite(*above / *below)) return std::nullopt;
  return *above / *below;
}

}  // namespace faltung::cli
