#include "kernel/titles.h"

#include <algorithm>
#include <cctype>

#include "kernel/text.h"
#include "messages.h"

namespace faltung::cli {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;
constexpr std::string_view kBetweenWords = " \t,;:=\"[](){}";

bool is_number(std::string_view word) { return parse_number(word).has_value(); }

// Such as "size: 3 5".
bool gives_size(const Line& title, const Table& table) {
  std::vector<double> numbers;
  for (const std::string_view word : words_of(title.text, kBetweenWords)) {
    if (const std::optional<double> number = parse_number(word)) numbers.push_back(*number);
  }
  const std::vector size{static_cast<double>(table.size()),
                         static_cast<double>(table[0].numbers.size())};
  return std::ranges::is_permutation(numbers, size);
}

}  // namespace

bool is_title(std::string_view text) {
  int numbers = 0;
  int others = 0;
  bool starts_with_name = false;
  bool has_word = false;
  for (const std::string_view part : words_of(text, " \t,;\"[](){}")) {
    if (parse_number(part)) {
      ++numbers;
      continue;
    }
    std::string name;
    for (const char letter : part) {
      if (std::isalpha(letter) != 0) name += static_cast<char>(std::tolower(letter));
    }
    if (name == "nan" || name == "na" || name == "inf" || name == "infinity") return false;
    const bool is_size =
        name == "x" && std::isdigit(part.front()) != 0 && std::isdigit(part.back()) != 0;
    if (numbers + others++ == 0) starts_with_name = part.find_first_of("0123456789+-.") != 0;
    has_word = has_word || is_size || (name.size() > 1 && name != "ee");
  }
  if (numbers == 0)
    return others == 0
               ? text.find_first_of("[({") == kNowhere
               : has_word || starts_with_name || text.find_first_of("0123456789") == kNowhere;
  if (starts_with_name && after_label({0, std::string(text)})) return true;
  return has_word && (starts_with_name || numbers <= others);
}

std::optional<Line> after_label(const Line& title) {
  const std::size_t end = title.text.find_last_of(":=");
  if (end == kNowhere) return std::nullopt;
  const std::string_view rest = trimmed(std::string_view(title.text).substr(end + 1));
  const std::vector<std::string_view> words = words_of(rest, kBetweenWords);
  if (words.empty() || !std::ranges::all_of(words, is_number)) return std::nullopt;
  // A spreadsheet has the label in a cell of its own.
  return Line{title.number,
              std::string(rest.substr(rest.starts_with(',') || rest.starts_with(';') ? 1 : 0))};
}

bool is_whole_without(const Line& title, const Table& table) {
  const std::size_t cols = table[0].numbers.size();
  return cols == 1 || cols == table.size() || gives_size(title, table);
}

bool may_be_row(const Line& title, const Table& table) {
  const std::vector<std::string_view> words = words_of(title.text, kBetweenWords);
  const std::size_t cols = table[0].numbers.size();
  const auto numbers = static_cast<std::size_t>(std::ranges::count_if(words, is_number));
  std::size_t run = 0;
  std::size_t longest = 0;
  for (const std::string_view word : words)
    longest = std::max(longest, run = is_number(word) ? run + 1 : 0);
  if (numbers == 0 || gives_size(title, table)) return false;
  if (cols == 1) return numbers == 1 && words.size() <= 2;
  // A row with a remark, a labelled one that lacks a number, or one with words for some.
  if (longest >= cols || (longest > 1 && longest + 1 == cols && after_label(title))) return true;
  return words.size() == cols && (2 * numbers > cols || table.size() + 1 == cols);
}

void refuse_title(const Line& title) {
  title.refuse("it is ambiguous whether \"" + printable(title.text) +
               "\" is a title (put # before it) or a row (leave only its numbers)");
}

}  // namespace faltung::cli
