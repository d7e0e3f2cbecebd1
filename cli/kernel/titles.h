// Lines of words above a table, and whether one of them may be a row of it.
#pragma once

#include <optional>
#include <string_view>

#include "kernel/table.h"

namespace faltung::cli {

// Words, and not a row with a slip in it: that must be reported, not skipped.
bool is_title(std::string_view text);

// The numbers of the like of "kernel: 1 2 1".
std::optional<Line> after_label(const Line& title);

// Each takes the table below the title.
bool is_whole_without(const Line& title, const Table& table);
bool may_be_row(const Line& title, const Table& table);

[[noreturn]] void refuse_title(const Line& title);

}  // namespace faltung::cli
