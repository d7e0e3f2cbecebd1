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

using Table = std::vector<std::vector<double>>;

// Works out from the whole table what its brackets, semicolons and commas mean. The result has at
// least one number, and its rows have one length. Throws ValueError.
Table read_table(std::vector<Line> lines);

}  // namespace faltung::cli
