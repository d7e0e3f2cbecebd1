#include "kernel/headings.h"

#include <algorithm>
#include <span>

#include "kernel/text.h"

namespace faltung::cli {
namespace {

constexpr std::string_view kBetweenCells = " \t,;\"";

// Whether the cells are 0, 1, 2, ... or 1, 2, 3, ..., written as whole numbers.
bool count_from(std::size_t start, const std::vector<std::string_view>& cells) {
  for (const std::string_view cell : cells) {
    if (cell != std::to_string(start++)) return false;
  }
  return !cells.empty();
}

std::vector<std::string_view> cells_of(const Line& line) {
  return words_of(line.text, kBetweenCells);
}

std::vector<std::string_view> first_cells(std::span<const Row> rows) {
  std::vector<std::string_view> cells;
  for (const Row& row : rows) {
    const std::string_view text = trimmed(row.line.text);
    cells.push_back(text.substr(0, text.find_first_of(kBetweenCells)));
  }
  return cells;
}

bool are_labelled(std::span<const Row> rows) {
  return count_from(0, first_cells(rows)) || count_from(1, first_cells(rows));
}

// The length of the empty cell above the rows' labels, if the line begins with one.
std::size_t corner_of(std::string_view text) {
  const std::size_t quotes = text.starts_with("\"\"") ? 2 : 0;
  return text.find_first_of(",;") == quotes ? quotes + 1 : 0;
}

void drop_labels(Table& table) {
  check_lengths(table);
  for (Row& row : table) row.numbers.erase(row.numbers.begin());
}

// Whether each row has a point in so many of its numbers.
bool are_floats(std::span<const Row> rows, std::size_t count) {
  return std::ranges::all_of(rows, [&](const Row& row) {
    return static_cast<std::size_t>(std::ranges::count(row.line.text, '.')) == count;
  });
}

// A square table is taken to be whole, unless its other rows are written as floats.
void check_first_row(const Table& table) {
  const Line& line = table[0].line;
  const std::size_t cols = table[0].numbers.size();
  if (table.size() < 2 || !count_from(0, cells_of(line)) || cells_of(line).size() != cols) return;
  if (!are_floats(std::span(table).subspan(1), cols) && (cols == 1 || cols == table.size())) return;
  line.refuse(
      "it is ambiguous whether these numbers head the columns (delete the line, or save with "
      "header=False) or are a row (write its 0 as 0.0)");
}

// Likewise. Of two rows, 0 and 1 are too usual to raise a doubt by themselves.
void check_first_column(const Table& table, const Line* heading) {
  const std::size_t cols = table[0].numbers.size();
  if (table.size() < 2 || cols < 2) return;
  const bool headed = heading != nullptr && cells_of(*heading).size() + 1 == cols;
  const bool suspect =
      count_from(0, first_cells(table))
          ? headed || are_floats(table, cols - 1) || (table.size() > 2 && cols != table.size())
          : headed && table.size() > 2 && are_labelled(table);
  if (!suspect) return;
  table[0].line.refuse(
      "it is ambiguous whether the first column numbers the rows (delete it, or save with "
      "index=False) or holds taps (write its first number with a point)");
}

}  // namespace

Table read_without_headings(Lines lines, const Lines& titles) {
  // No program writes headings in brackets, or a table in one line.
  if (lines.size() < 2 || has_brackets(lines)) {
    Table table = read_table(std::move(lines));
    check_lengths(table);
    return table;
  }
  const Line first = lines[0];
  const bool numbered = count_from(0, cells_of(first)) || count_from(1, cells_of(first));
  const std::size_t corner = numbered ? corner_of(first.text) : 0;
  lines[0].text.erase(0, corner);
  Table table = read_table(std::move(lines));
  const std::span<const Row> rest = std::span(table).subspan(1);
  if (numbered && !rest.empty() && table[0].numbers.size() + 1 == rest[0].numbers.size()) {
    const bool is_printed =
        rest.size() > 1 && count_from(0, cells_of(first)) && count_from(0, first_cells(rest));
    if (is_printed || (corner > 0 && are_labelled(rest))) {
      table.erase(table.begin());
      drop_labels(table);
      return table;
    }
  }
  if (corner > 0) first.refuse("a cell is empty; write 0 there");
  check_lengths(table);

  const Line* heading = titles.empty() ? nullptr : &titles.back();
  const std::size_t cols = table[0].numbers.size();
  if (heading != nullptr && cols > 1 && corner_of(heading->text) > 0 &&
      words_of(heading->text.substr(corner_of(heading->text)), ",;").size() + 1 == cols) {
    if (!are_labelled(table))
      heading->refuse(
          "it is ambiguous whether the column under the empty heading holds labels (delete it) or "
          "taps (delete this line)");
    drop_labels(table);
    return table;
  }
  check_first_row(table);
  check_first_column(table, heading);
  return table;
}

}  // namespace faltung::cli
