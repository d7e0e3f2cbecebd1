#include "kernel/text.h"

#include <faltung/error.h>
#include <iconv.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <utility>

namespace faltung::cli {
namespace {

using namespace std::string_view_literals;

constexpr const char* kNotText = "this is not text, a .npy file or a PNG, JPEG, TIFF or FITS image";

constexpr std::pair<std::string_view, const char*> kMarks[] = {{"\xFF\xFE\0\0"sv, "UTF-32"},
                                                               {"\0\0\xFE\xFF"sv, "UTF-32"},
                                                               {"\xFF\xFE", "UTF-16"},
                                                               {"\xFE\xFF", "UTF-16"}};

// What web pages and word processors write for the few signs that a table has. The last two are
// the bytes of Windows's code pages.
constexpr std::pair<std::string_view, std::string_view> kTypography[] = {
    {"\r\n", "\n"},   {"\r", "\n"},    {"\f", "\n"},    {"\u0085", "\n"}, {"\u2028", "\n"},
    {"\u2029", "\n"}, {"\uFEFF", ""},  {"\u200B", ""},  {"\u00A0", " "},  {"\u2002", " "},
    {"\u2003", " "},  {"\u2007", " "}, {"\u2009", " "}, {"\u200A", " "},  {"\u202F", " "},
    {"\u3000", " "},  {"\u2010", "-"}, {"\u2011", "-"}, {"\u2012", "-"},  {"\u2013", "-"},
    {"\u2212", "-"},  {"\u2044", "/"}, {"\xA0", " "},   {"\x96", "-"}};

std::string utf8_from(const char* encoding, std::string bytes) {
  std::string text(2 * bytes.size(), '\0');
  char* from = bytes.data();
  char* to = text.data();
  std::size_t unread = bytes.size();
  std::size_t room = text.size();
  const iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(converter) == -1)
    throw ValueError(std::string("this system cannot read ") + encoding);
  iconv(converter, &from, &unread, &to, &room);
  iconv_close(converter);
  if (unread > 0)
    throw ValueError(std::string("the text is damaged: it is not the ") + encoding +
                     " that it begins as");
  return text.substr(0, text.size() - room);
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
  const auto* mark =
      std::ranges::find_if(kMarks, [&](const auto& each) { return bytes.starts_with(each.first); });
  std::string decoded =
      mark == std::end(kMarks) ? std::string(bytes) : utf8_from(mark->second, std::string(bytes));
  if (decoded.find("\0\0"sv) != std::string::npos) throw ValueError(kNotText);
  std::erase(decoded, '\0');  // Between the letters of UTF-16 without a mark.
  std::string text;
  for (std::string_view rest = decoded; !rest.empty();) {
    const char letter = rest[0];
    const bool is_plain = (letter >= ' ' && letter <= '~') || letter == '\t' || letter == '\n';
    const auto* sign =
        is_plain ? std::end(kTypography) : std::ranges::find_if(kTypography, [&](const auto& each) {
          return rest.starts_with(each.first);
        });
    if (sign != std::end(kTypography)) {
      text += sign->second;
    } else if (is_plain || static_cast<unsigned char>(letter) > '~') {
      text += is_plain ? letter : '?';
    } else {
      throw ValueError(kNotText);
    }
    rest.remove_prefix(sign != std::end(kTypography) ? sign->first.size() : 1);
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
