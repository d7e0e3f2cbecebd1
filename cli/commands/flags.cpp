#include "commands/flags.h"

#include <faltung/error.h>
#include <faltung/threads.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <sstream>
#include <string>
#include <vector>

namespace faltung::cli {
namespace {

// Empty if the text is anything but a list of numbers.
template <class Number>
std::vector<Number> numbers_in(std::string_view text) {
  std::string plain;
  for (const char letter : text) {
    if (std::string_view("()[]").find(letter) != std::string_view::npos) continue;
    plain += letter == 'x' ? ',' : letter;
  }
  std::istringstream stream(plain);
  std::vector<Number> numbers;
  for (Number number{}; stream >> number;) {
    numbers.push_back(number);
    if ((stream >> std::ws).eof()) return numbers;
    if (stream.peek() == ',') stream.ignore();
  }
  return {};
}

bool is_name(std::string_view text) {
  return !text.empty() && std::isalpha(static_cast<unsigned char>(text[0])) != 0;
}

[[noreturn]] void refuse(std::string_view expected, std::string_view text) {
  throw ValueError("expected " + std::string(expected) + ", not \"" + std::string(text) + "\"");
}

}  // namespace

int parse_count(std::string_view text) {
  const auto counts = numbers_in<int>(text);
  if (counts.size() != 1 || counts[0] < 1) refuse("a whole number of at least 1", text);
  return counts[0];
}

int parse_threads(std::string_view text) {
  const int count = parse_count(text);
  if (count > kMaxThreads) refuse("at most " + std::to_string(kMaxThreads), text);
  return count;
}

int parse_quality(std::string_view text) {
  const int quality = parse_count(text);
  if (quality > 100) refuse("at most 100", text);
  return quality;
}

PerAxis parse_step(std::string_view text) {
  const auto steps = numbers_in<std::int64_t>(text);
  if (steps.empty() || steps.size() > 3 || std::ranges::min(steps) < 1)
    refuse("N, ROWS,COLUMNS or PLANES,ROWS,COLUMNS, each at least 1", text);
  if (steps.size() == 1) return steps[0];
  return steps.size() == 2 ? PerAxis(steps[0], steps[1]) : PerAxis(steps[0], steps[1], steps[2]);
}

Padding parse_padding_flag(std::string_view text) {
  if (is_name(text)) return parse_padding(text);
  const auto sides = numbers_in<std::int64_t>(text);
  if (sides.empty() || sides.size() == 5 || sides.size() > 6 || std::ranges::min(sides) < 0)
    refuse(
        "N, a number for each axis, or two for each, such as TOP,BOTTOM,LEFT,RIGHT, none negative",
        text);
  if (sides.size() == 1) return sides[0];
  if (sides.size() == 2) return {sides[0], sides[1]};
  if (sides.size() == 3) return {sides[0], sides[1], sides[2]};
  if (sides.size() == 4) return Padding::sides(sides[0], sides[1], sides[2], sides[3]);
  return Padding::around({sides[0], sides[2], sides[4]}, {sides[1], sides[3], sides[5]});
}

int parse_rank(std::string_view text) {
  const int rank = parse_count(text);
  if (rank > 3) refuse("1, 2 or 3", text);
  return rank;
}

GrayWeights parse_weights_flag(std::string_view text) {
  if (is_name(text)) return parse_gray_weights(text);
  const auto weights = numbers_in<double>(text);
  if (weights.size() != 3) refuse("a name or RED,GREEN,BLUE with decimal points", text);
  return {weights[0], weights[1], weights[2]};
}

std::optional<Dims> parse_shape(std::string_view text) {
  const auto extents = numbers_in<std::int64_t>(text);
  if (extents.empty()) return std::nullopt;
  return Dims(extents);
}

std::size_t parse_bytes(std::string_view text) {
  std::istringstream stream{std::string(text)};
  double count = -1;
  std::string unit;
  if (stream >> count) std::getline(stream >> std::ws, unit);
  for (char& letter : unit)
    letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  for (const std::string prefix : {"", "K", "M", "G", "T"}) {
    const bool matches = unit == prefix || unit == prefix + "B" || unit == prefix + "IB";
    if (matches && count >= 1) return static_cast<std::size_t>(std::min(count, 0x1p62));
    count *= 1024;
  }
  refuse("a size such as 65536, 64M or 2G", text);
}

int parse_axis(std::string_view text) {
  const auto axes = numbers_in<int>(text);
  if (axes.size() != 1) refuse("a whole number", text);
  return axes[0];
}

long double parse_nodata(std::string_view text) {
  const std::string digits(text);
  char* stop = nullptr;
  const long double value = std::strtold(digits.c_str(), &stop);
  if (digits.empty() || *stop != '\0') refuse("a number, such as -9999 or 0.5", text);
  return value;
}

DType parse_real_dtype(std::string_view text) {
  if (text != "float32" && text != "float64") refuse("float32 or float64", text);
  return text == "float32" ? DType::float32 : DType::float64;
}

}  // namespace faltung::cli
