// Takes all pages of an input to its output, and says what was lost on the way.
#pragma once

#include "commands/jobs.h"
#include "strips/strips.h"

namespace faltung::cli {

// Several threads may call these at once.
struct Conversion {
  std::function<Page(Page page)> from = std::identity();  // Each takes the file's page.
  std::function<Page(const Page& page)> to;
  std::function<StackRows(const StackJob& job)> rows;
  double gain = 1;
  bool wants_colours = false;
  bool volume = false;
  bool works_round_holes = false;
  bool shows_progress = false;  // By itself, where writing rows is not what takes the time.
};

// With a progress bar, and whole or not at all. Throws Error rather than replace the input with
// something that lacks a part of it.
void convert(Job& job, const FileArguments& arguments, const Conversion& conversion, int threads);

}  // namespace faltung::cli
