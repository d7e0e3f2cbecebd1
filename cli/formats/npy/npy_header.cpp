#include "formats/npy/npy_header.h"

#include <faltung/error.h>

#include <bit>
#include <charconv>
#include <set>

#include "messages.h"

namespace faltung::cli {
namespace {

constexpr char kNativeOrder = std::endian::native == std::endian::little ? '<' : '>';

class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  bool take(std::string_view token) {
    skip_space();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!take(token)) fail("'" + std::string(token) + "'");
  }

  void expect_end() {
    skip_space();
    if (!rest_.empty()) fail("the end");
  }

  std::string_view string() {
    const char quote = take("'") ? '\'' : '"';
    if (quote == '"' && !take("\"")) fail("a string");
    const std::size_t length = rest_.find(quote);
    if (length == std::string_view::npos) fail("a closing quote");
    const std::string_view text = rest_.substr(0, length);
    rest_.remove_prefix(length + 1);
    return text;
  }

  bool boolean() {
    if (take("True")) return true;
    if (!take("False")) fail("True or False");
    return false;
  }

  std::int64_t extent() {
    skip_space();
    std::int64_t value = 0;
    const auto [stop, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error != std::errc()) fail("an extent");
    rest_.remove_prefix(static_cast<std::size_t>(stop - rest_.data()));
    take("L");  // Python 2 wrote long integers so.
    return value;
  }

  // Calls item() for each of a comma-separated list, which may end in a comma.
  template <class Item>
  void list(std::string_view open, std::string_view close, const Item& item) {
    expect(open);
    while (!take(close)) {
      item();
      if (!take(",")) return expect(close);
    }
  }

 private:
  void skip_space() {
    rest_.remove_prefix(std::min(rest_.size(), rest_.find_first_not_of(" \t\r\n")));
  }

  [[noreturn]] void fail(const std::string& expected) const {
    throw ValueError("the header is damaged: expected " + expected + " at \"" + printable(rest_) +
                     "\"");
  }

  std::string_view rest_;
};

void parse_type(Scanner& scanner, NpyHeader& header) {
  if (scanner.take("[")) throw TypeError("structured arrays are not supported");
  const std::string_view descr = scanner.string();
  std::string_view code = descr;
  if (!code.empty() && std::string_view("<>|=").find(code[0]) != std::string_view::npos) {
    header.swapped = (code[0] == '<' || code[0] == '>') && code[0] != kNativeOrder;
    code.remove_prefix(1);
  }
  if (code.starts_with('c')) throw TypeError("complex arrays are not supported");
  const std::set<std::string_view> known = {"f2", "f4", "f8", "i1", "i2", "i4",
                                            "i8", "u1", "u2", "u4", "u8", "b1"};
  if (!known.contains(code)) {
    throw TypeError("elements of type '" + printable(descr) +
                    "' are not supported; use floats of up to 64 bits, integers or booleans");
  }
  header.kind = code[0];
  header.item_size = code[1] - '0';
}

}  // namespace

std::string NpyHeader::type_name() const {
  if (kind == 'b') return "bool";
  const std::string family = kind == 'f' ? "float" : "int";
  return (kind == 'u' ? "u" : "") + family + std::to_string(8 * item_size);
}

NpyHeader parse_npy_header(std::string_view text) {
  Scanner scanner(text);
  NpyHeader header;
  std::set<std::string_view> seen;
  scanner.list("{", "}", [&] {
    const std::string_view key = scanner.string();
    scanner.expect(":");
    if (!seen.insert(key).second) throw ValueError("the header has '" + printable(key) + "' twice");
    if (key == "descr") {
      parse_type(scanner, header);
    } else if (key == "fortran_order") {
      header.fortran_order = scanner.boolean();
    } else if (key == "shape") {
      scanner.list("(", ")", [&] { header.shape.push_back(scanner.extent()); });
    } else {
      throw ValueError("the header has the unknown key '" + printable(key) + "'");
    }
  });
  scanner.expect_end();
  if (seen.size() != 3)
    throw ValueError("the header must have 'descr', 'fortran_order' and 'shape'");
  element_count(header.shape);
  return header;
}

std::string npy_preamble(DType dtype, const Dims& shape) {
  return npy_preamble(to_string(dtype)[0], size_of(dtype), shape);
}

std::string npy_preamble(char kind, std::size_t item_size, const Dims& shape) {
  constexpr std::size_t kFixedBytes = 10;
  constexpr std::size_t kAlignment = 64;
  const char order = item_size == 1 ? '|' : kNativeOrder;
  const std::string descr = std::string{order, kind} + std::to_string(item_size);
  std::string text =
      "{'descr': '" + descr + "', 'fortran_order': False, 'shape': " + to_string(shape) + ", }";
  text.append(kAlignment - 1 - (kFixedBytes + text.size()) % kAlignment, ' ');
  text += '\n';
  return std::string("\x93NUMPY\x01\x00", 8) + static_cast<char>(text.size() % 256) +
         static_cast<char>(text.size() / 256) + text;
}

}  // namespace faltung::cli
