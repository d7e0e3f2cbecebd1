// Takes away what surrounds a table of numbers: comments, titles, code and MATLAB's headings.
#include <algorithm>
#include <cctype>
#include <utility>

#include "kernel/headings.h"
#include "kernel/kernel.h"
#include "kernel/text.h"
#include "kernel/titles.h"
#include "messages.h"

namespace faltung::cli {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;

bool is_letter(char letter) { return std::isalpha(letter) != 0; }
bool is_digit(char letter) { return std::isdigit(letter) != 0; }

// Such as "#DIV/0!" or "#WERT!": a spreadsheet's, in any language, and no comment.
bool is_cell_error(std::string_view word) {
  const bool shouts =
      word.size() > 3 && word[0] == '#' && (word.ends_with('!') || word.ends_with('?')) &&
      std::ranges::none_of(word, [](char letter) { return std::islower(letter) != 0; });
  return shouts || word == "#N/A" || word == "#N/D" || word == "#N/B" || word == "#NV";
}

void strip_comment(Line& line) {
  std::string& text = line.text;
  const std::size_t start = std::min(text.find_first_of("#%"), text.find("//"));
  if (start == kNowhere) return;
  const std::string_view comment = std::string_view(text).substr(start);
  const std::string_view word = comment.substr(0, comment.find_first_of(" \t,;\""));
  if (is_cell_error(word)) line.refuse("a cell holds the error " + printable(word));
  if (comment[0] == '%' && start > 0 && is_digit(text[start - 1]) &&
      std::none_of(text.begin(), text.begin() + static_cast<Index>(start), is_letter)) {
    line.refuse(
        "a % after a number is ambiguous: write a percentage as a fraction, or put a space "
        "before a comment");
  }
  text.erase(start);
}

// Such as ", dtype=float32" after an array, and "1 / 16" for "1/16".
void tidy(std::string& text) {
  if (const std::size_t keyword = text.find("dtype="); keyword != kNowhere)
    text.erase(keyword, text.find(')', keyword) - keyword);
  std::string tight;
  for (const std::string_view part : split(text, "/")) tight.append(trimmed(part)) += '/';
  tight.pop_back();
  text = tight;
}

Lines lines_of(std::string_view bytes) {
  const std::string text = to_ascii(bytes);
  Lines lines;
  int number = 0;
  for (const std::string_view each : split(text, "\n")) {
    Line line{++number, std::string(each)};
    strip_comment(line);
    tidy(line.text);
    const bool is_fence = line.text.starts_with("```") && words_of(line.text, " ,").size() == 1;
    if (!line.text.empty() && !is_fence) lines.push_back(std::move(line));
  }
  return lines;
}

// Such as "1/16 *", "(1/16)", or the "1.0e-03 *" that MATLAB prints above a matrix.
std::optional<double> parse_factor(std::string_view text) {
  text = trimmed(text);
  if (text.ends_with('*')) text = trimmed(text.substr(0, text.size() - 1));
  if (text.starts_with('(') && text.ends_with(')')) text = text.substr(1, text.size() - 2);
  return parse_number(text);
}

// Takes the like of "k = 1/16 * np.array" from before the first bracket, and returns the factor.
std::optional<double> take_opening(std::string& text) {
  const std::size_t equals = text.find('=');
  const std::size_t start = equals == kNowhere ? 0 : equals + 1;
  const std::size_t bracket = text.find_first_of("[{", start);
  if (bracket == kNowhere) return std::nullopt;
  const std::size_t first = text.find_first_not_of("[{ \t", bracket);
  if (first != kNowhere && is_letter(text[first]) && equals == kNowhere && is_title(text))
    return std::nullopt;
  std::string_view before = trimmed(std::string_view(text).substr(start, bracket - start));
  const bool is_call = before.ends_with('(');
  if (is_call) {
    const std::size_t name = before.find_last_of("* \t");
    before = before.substr(0, name == kNowhere ? 0 : name + 1);
  }
  const std::optional<double> factor = before.empty() ? 1 : parse_factor(before);
  if (factor) text = std::string(is_call ? 1 : 0, '(').append(text, bracket);
  return factor;
}

// Takes the like of "/16;" from after the last bracket, and returns the factor.
double take_closing(Line& line) {
  const std::size_t bracket = line.text.find_last_of("])}");
  if (bracket == kNowhere) return 1;
  std::string_view after = trimmed(std::string_view(line.text).substr(bracket + 1));
  if (after.ends_with(';')) after = trimmed(after.substr(0, after.size() - 1));
  if (!after.starts_with('/') && !after.starts_with('*')) return 1;
  const bool divides = after[0] == '/';
  // "/1/16" would be read as a division by a sixteenth.
  const std::optional<double> number =
      divides && after.find('/', 1) != kNowhere ? std::nullopt : parse_factor(after.substr(1));
  if (!number || (divides && *number == 0))
    line.refuse("cannot scale the table by \"" + printable(after) + "\"");
  line.text.erase(bracket + 1);
  return divides ? 1 / *number : *number;
}

// MATLAB prints a wide matrix in blocks, under the like of "Columns 1 through 7".
bool is_block_heading(const Line& line) {
  const std::vector<std::string_view> words = words_of(line.text, " \t:");
  if (words.size() == 2) return words[0] == "Column" && parse_number(words[1]);
  return words.size() == 4 && words[0] == "Columns" && (words[2] == "through" || words[2] == "and");
}

// Takes the lines above the table, and returns the factor that they give it.
double take_preamble(Lines& lines, Lines& titles) {
  double factor = 1;
  auto line = lines.begin();
  for (; line != lines.end(); ++line) {
    if (const std::optional<double> opening = take_opening(line->text)) {
      factor *= *opening;
      break;
    }
    const std::optional<double> own =
        line->text.ends_with('*') ? parse_factor(line->text) : std::nullopt;
    factor *= own.value_or(1);
    if (own) continue;
    if (!is_title(line->text)) break;
    titles.push_back(*line);
  }
  lines.erase(lines.begin(), line);
  return factor;
}

Table read_blocks(const Lines& lines, const Lines& titles) {
  auto end = std::find_if(lines.begin(), lines.end(), is_block_heading);
  Table table = read_without_headings({lines.begin(), end}, titles);
  while (end != lines.end()) {
    const auto heading = std::exchange(end, std::find_if(end + 1, lines.end(), is_block_heading));
    const Table block = read_table({heading + 1, end});
    check_lengths(block);
    if (block.size() != table.size())
      heading->refuse("this block of columns has other rows than the first");
    for (std::size_t row = 0; row < table.size(); ++row)
      std::ranges::copy(block[row].numbers, std::back_inserter(table[row].numbers));
  }
  return table;
}

std::optional<Table> attempt(const Lines& lines, const Lines& titles) {
  try {
    return read_blocks(lines, titles);
  } catch (const ValueError&) {
    return std::nullopt;
  }
}

// The last title may be the first row, after a label. It is if it fits, and the table needs it.
Table read_below(Lines titles, Lines lines, double& factor) {
  const std::optional<Line> row = titles.empty() ? std::nullopt : after_label(titles.back());
  if (lines.empty() && row && words_of(row->text, " \t,;").size() > 1) {
    lines = {*row};
    titles.pop_back();
  }
  if (lines.empty()) throw ValueError("there is no row of numbers");
  factor *= take_closing(lines.back());
  std::optional<Table> table;
  if (row && row->number != lines[0].number) {
    Lines longer = lines;
    longer.insert(longer.begin(), *row);
    table = attempt(longer, {});
    const std::optional<Table> shorter = attempt(lines, {});
    if (table && shorter && is_whole_without(titles.back(), *shorter)) refuse_title(titles.back());
    if (table) titles.pop_back();
  }
  if (!table) table = read_blocks(lines, titles);
  for (const Line& title : titles) {
    if (!is_block_heading(title) && may_be_row(title, *table)) refuse_title(title);
  }
  return std::move(*table);
}

}  // namespace

Kernel parse_kernel_text(std::string_view bytes) {
  Lines lines = lines_of(bytes);
  Lines titles;
  double factor = take_preamble(lines, titles);
  for (const Line& line : lines) {
    if (line.text.find("...") != kNowhere)
      line.refuse("\"...\" stands for numbers that are left out; save all, as numpy.savetxt does");
  }
  const Table table = read_below(std::move(titles), std::move(lines), factor);
  Kernel kernel = Kernel::of_size(static_cast<double>(table.size()),
                                  static_cast<double>(table[0].numbers.size()));
  auto tap = kernel.taps.begin();
  for (const Row& row : table) {
    for (const double number : row.numbers) {
      *tap = factor * number;
      if (!std::isfinite(*tap++)) throw ValueError("the table overflows when it is scaled");
    }
  }
  return kernel;
}

}  // namespace faltung::cli
