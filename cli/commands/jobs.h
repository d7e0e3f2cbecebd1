// What `filter` and `gray` share: from their arguments to files that are written.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "commands/progress.h"
#include "files/input_file.h"
#include "formats/image.h"

namespace faltung::cli {

struct FileArguments {
  std::vector<std::string> inputs;
  std::string output;  // A file or a folder.
  std::optional<Format> format;
  ReadOptions read;
  WriteOptions write;
};

// One input and its output.
struct Job {
  InputFile input;
  std::string output;
  Format format;
  Progress& progress;
};

// Throws UsageError, before any work, if the outputs would replace one another or an input's
// original. Of several inputs, one that fails is reported and the others are still done.
void for_each_job(const FileArguments& arguments, const std::function<void(Job&)>& work);

// The format that `output` asks for, if any. Throws UsageError for one that cannot be written.
std::optional<Format> requested_format(const std::string& output, std::optional<Format> flag);

}  // namespace faltung::cli
