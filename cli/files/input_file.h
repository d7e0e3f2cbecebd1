// An open input, known by its first bytes and not by its name.
#pragma once

#include <cstdint>
#include <cstdio>
#include <memory>
#include <optional>
#include <string>

#include "files/format.h"

namespace faltung::cli {

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

// A file without a name, in TMPDIR.
File scratch_file();

// "-" is standard input. A pipe is first copied to a scratch file, so that it can be read in any
// order, unless it holds a .npy file.
class InputFile {
 public:
  // Errors name the file, here and nowhere else.
  explicit InputFile(std::string path);

  const std::string& path() const { return path_; }
  std::optional<Format> format() const { return format_; }

  int descriptor() const { return fileno(file_.get()); }
  std::int64_t size() const;
  std::string read(std::int64_t offset, std::size_t most) const;  // Fewer bytes only at the end.

  // Nothing has been taken from the stream yet.
  File release() { return std::move(file_); }

 private:
  void copy_to_scratch();

  std::string path_;
  File file_;
  std::optional<Format> format_;
};

}  // namespace faltung::cli
