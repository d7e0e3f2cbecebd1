// The numbers that pandas and R put above a table's columns and before its rows.
#pragma once

#include "kernel/table.h"

namespace faltung::cli {

// As read_table(), with rows of one length. Headings and labels are dropped where they cannot be
// taps, and refused where they can.
Table read_without_headings(Lines lines, const Lines& titles);

}  // namespace faltung::cli
