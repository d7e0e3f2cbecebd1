// The middle of parse_kernel_text(): from lines that hold only a table to its numbers.
#pragma once

#include <faltung/error.h>

#include <string>
#include <vector>

namespace faltung::cli {

struct Line {
  int number = 0;  // In the text, from 1.
  std::string text;

  [[noreturn]] void refuse(const std::string& why) const {
    throw ValueError("line " + std::to_string(number) + ": " + why);
  }
};

struct Row {
  Line line;
  std::vector<double> numbers;
};

using Lines = std::vector<Line>;
using Table = std::vector<Row>;

bool has_brackets(const Lines& lines);

// Works out from the whole table what its brackets, semicolons and commas mean. The result has at
// least one row, and each row a number. Throws ValueError.
Table read_table(Lines lines);

// Throws ValueError unless all rows have one length.
void check_lengths(const Table& table);

}  // namespace faltung::cli
