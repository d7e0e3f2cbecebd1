#include "kernel/table.h"

#include <algorithm>
#include <cctype>
#include <utility>

#include "kernel/text.h"
#include "messages.h"

namespace faltung::cli {
namespace {

constexpr std::string_view kSpace = " \t";

bool contains(std::string_view text, std::string_view letters) {
  return text.find_first_of(letters) != std::string_view::npos;
}

bool any_contains(const Lines& lines, std::string_view letters) {
  return std::any_of(lines.begin(), lines.end(),
                     [&](const Line& line) { return contains(line.text, letters); });
}

bool is_blank(const Line& line) {
  return line.text.find_first_not_of(" \t,;") == std::string::npos;
}

std::string quoted(std::string_view text) {
  return std::string("\"").append(printable(text)) + '"';
}

std::string with_point(std::string_view word) {
  std::string text(word);
  std::replace(text.begin(), text.end(), ',', '.');
  return text;
}

// Such as "0,25" or "-1,5E-03".
bool has_decimal_comma(std::string_view word) {
  const std::size_t comma = word.find(',');
  return comma != std::string_view::npos && comma > 0 && comma + 1 < word.size() &&
         std::isdigit(word[comma - 1]) != 0 && std::isdigit(word[comma + 1]) != 0 &&
         parse_number(with_point(word));
}

// Such as "1,250".
bool may_have_thousands(std::string_view word) {
  if (word.starts_with('-')) word.remove_prefix(1);
  return word.size() - word.find(',') == 4 && word.size() <= 7 && !word.starts_with('0') &&
         !contains(word, "eE/");
}

constexpr const char* kOrSeparator = "separate two numbers (put a space after it)";
constexpr const char* kOrThousands = "mark thousands (leave it out)";

[[noreturn]] void refuse_comma(std::string_view word, const char* other_meaning) {
  throw ValueError("the comma in \"" + printable(word) +
                   "\" is ambiguous: it may be a decimal comma (write a point instead) or " +
                   other_meaning);
}

// The rows between brackets: the innermost pairs if there are several, as NumPy wraps long rows;
// else the lines, as in MATLAB.
Lines without_brackets(const Lines& lines) {
  constexpr std::string_view kOpen = "[({";
  constexpr std::string_view kClose = "])}";
  std::vector<Lines> groups;
  std::string open;
  bool innermost = false;
  int outer_pairs = 0;  // Those that have closed since the last innermost one.
  for (const Line& line : lines) {
    if (innermost) groups.back().push_back({line.number, ""});
    for (const char letter : line.text) {
      if (const std::size_t kind = kOpen.find(letter); kind != std::string_view::npos) {
        if (outer_pairs > 0) line.refuse("the brackets hold more than rows and columns");
        if (innermost && !std::all_of(groups.back().begin(), groups.back().end(), is_blank))
          line.refuse("a bracket opens in the middle of a row");
        if (innermost) groups.pop_back();
        open += kClose[kind];
        groups.push_back({{line.number, ""}});
        innermost = true;
      } else if (kClose.find(letter) != std::string_view::npos) {
        if (!open.ends_with(letter)) line.refuse("a bracket closes that was not opened");
        open.pop_back();
        if (!std::exchange(innermost, false)) ++outer_pairs;
      } else if (innermost) {
        groups.back().back().text += letter;
      } else if (!is_blank({0, {letter}})) {
        line.refuse(quoted(trimmed(line.text)) + " has text outside the brackets");
      }
    }
  }
  if (!open.empty()) lines.back().refuse("a bracket is not closed");
  if (groups.size() == 1 && outer_pairs == 0) return groups[0];
  Lines rows;
  for (const Lines& group : groups) {
    rows.push_back({group[0].number, ""});
    for (const Line& part : group) rows.back().text += part.text + " ";
  }
  return rows;
}

// A spreadsheet's export has one number between semicolons; MATLAB has a row.
Lines without_semicolons(Lines lines, bool bracketed) {
  bool one_number_each = true;
  bool within_a_line = false;
  bool is_grid = lines.size() > 1 && !bracketed;
  for (const Line& line : lines) {
    const std::vector<std::string_view> parts = words_of(trimmed(line.text), ";");
    within_a_line = within_a_line || parts.size() > 1;
    is_grid = is_grid && parts.size() > 1;
    for (const std::string_view part : parts) {
      const std::string_view cell = trimmed(part);
      is_grid = is_grid && !contains(cell, kSpace);
      if (contains(cell, kSpace) || (contains(cell, ",") && !has_decimal_comma(cell)))
        one_number_each = false;
    }
  }
  if (is_grid || (within_a_line && one_number_each && lines.size() > 1)) {
    for (Line& line : lines) {
      line.text.erase(line.text.find_last_not_of(" \t;") + 1);
      for (const std::string_view cell : split(line.text, ";")) {
        if (trimmed(cell).empty()) line.refuse("a cell is empty; write 0 there");
        if (contains(cell, ",") && !has_decimal_comma(trimmed(cell)))
          line.refuse(
              "it is ambiguous whether " + quoted(cell) +
              " is a number (leave out the marks of thousands) or a row (give each row a line)");
      }
      std::replace(line.text.begin(), line.text.end(), ';', ' ');
    }
    return lines;
  }
  if (within_a_line && one_number_each && !bracketed) {
    lines[0].refuse(
        "it is ambiguous whether the semicolons separate rows or numbers; put rows in brackets, "
        "as in [1; 2; 1], or separate a row's numbers with spaces");
  }
  Lines rows;
  for (const Line& line : lines) {
    for (const std::string_view part : split(line.text, ";"))
      rows.push_back({line.number, std::string(part)});
  }
  std::erase_if(rows, is_blank);
  return rows;
}

bool commas_are_decimal(const Lines& rows, bool bracketed) {
  if (any_contains(rows, ".")) return false;
  std::string_view example;
  bool settled = false;  // Something other than commas separates numbers, or a row has just one.
  bool thousands = true;
  for (const Line& row : rows) {
    const std::vector<std::string_view> words = words_of(row.text, kSpace);
    settled = settled || words.size() > 1 || !contains(row.text, ",");
    for (const std::string_view word : words) {
      if (!contains(word, ",")) continue;
      if (!has_decimal_comma(word)) return false;
      thousands = thousands && may_have_thousands(word);
      example = word;
    }
  }
  if (example.empty() || (bracketed && !settled)) return false;
  if (!settled) refuse_comma(example, kOrSeparator);
  if (thousands) refuse_comma(example, kOrThousands);
  return true;
}

std::vector<double> numbers_in(const Line& row, bool decimal_commas) {
  std::string text = decimal_commas ? with_point(row.text) : row.text;
  text.erase(text.find_last_not_of(" \t,") + 1);
  const std::vector<std::string_view> cells = split(text, ",");
  std::vector<double> numbers;
  for (const std::string_view cell : cells) {
    const std::vector<std::string_view> words = words_of(cell, kSpace);
    if (words.empty()) row.refuse("a cell is empty; write 0 there");
    for (const std::string_view word : words) {
      const std::optional<double> number = parse_number(word);
      if (!number && contains(word, "?"))
        row.refuse("a number has a sign or digit that is not ASCII, shown as ? in " + quoted(word));
      if (!number) row.refuse(quoted(word) + " is not a finite number");
      numbers.push_back(*number);
    }
  }
  if (cells.size() > 1 && numbers.size() != cells.size()) {
    row.refuse(
        "it is ambiguous what the commas mean, as they separate only some of the numbers; use "
        "decimal points, and one kind of separator");
  }
  return numbers;
}

// A spreadsheet quotes a cell that has a comma of its own. Any other comma is then a separator.
void unquote(Lines& lines) {
  std::string example;
  bool thousands = true;
  for (Line& line : lines) {
    const std::vector<std::string_view> parts = split(line.text, "\"");
    if (parts.size() % 2 == 0) line.refuse("a quotation mark is not closed");
    std::string text;
    for (std::size_t i = 0; i < parts.size(); ++i) {
      const bool has_own_comma = i % 2 == 1 && contains(parts[i], ",");
      if (has_own_comma && contains(parts[i], "."))
        line.refuse(quoted(parts[i]) +
                    " has a comma and a point; leave out the marks of thousands");
      text += has_own_comma ? with_point(parts[i]) : std::string(parts[i]);
      if (!has_own_comma) continue;
      example = parts[i];
      thousands = thousands && may_have_thousands(example);
    }
    line.text = text;
  }
  if (!example.empty() && thousands) refuse_comma(example, kOrThousands);
}

// A spreadsheet leaves cells empty that may have been meant as zeros.
void check_no_empty_row(const Lines& lines) {
  const auto first = std::ranges::find_if_not(lines, is_blank);
  const auto end = std::find_if_not(lines.rbegin(), lines.rend(), is_blank).base();
  for (auto line = first; line < end; ++line) {
    if (is_blank(*line))
      line->refuse("a row's cells are all empty; write 0 in each, or delete the row");
  }
}

// Such as "1 250", in a table whose cells are set apart by something else.
void check_no_spaced_thousands(const Lines& lines) {
  for (const Line& line : lines) {
    const std::vector<std::string_view> cells = words_of(line.text, "\t;");
    for (std::size_t i = 0; lines.size() > 1 && cells.size() > 1 && i < cells.size(); ++i) {
      const std::vector<std::string_view> words = split(trimmed(cells[i]), " ");
      if (words.size() != 2 || words[0].size() > 4 || contains(words[0], ".,/") ||
          words[1].substr(0, words[1].find_first_not_of("0123456789")).size() != 3) {
        continue;
      }
      line.refuse("the space in " + quoted(trimmed(cells[i])) +
                  " is ambiguous: it may separate two numbers or " + kOrThousands);
    }
  }
}

}  // namespace

bool has_brackets(const Lines& lines) { return any_contains(lines, "[](){}"); }

Table read_table(Lines lines) {
  const bool bracketed = has_brackets(lines);
  if (bracketed) {
    lines = without_brackets(lines);
  } else {
    check_no_empty_row(lines);
    check_no_spaced_thousands(lines);
  }
  std::erase_if(lines, is_blank);
  unquote(lines);
  lines = without_semicolons(std::move(lines), bracketed);
  if (lines.empty()) throw ValueError("there are no numbers");
  const bool decimal_commas = commas_are_decimal(lines, bracketed);
  Table table;
  for (const Line& row : lines) table.push_back({row, numbers_in(row, decimal_commas)});
  return table;
}

void check_lengths(const Table& table) {
  for (const auto& [line, numbers] : table) {
    if (numbers.size() == table[0].numbers.size()) continue;
    line.refuse("a row has " + std::to_string(numbers.size()) + " numbers, but the first has " +
                std::to_string(table[0].numbers.size()));
  }
}

}  // namespace faltung::cli
