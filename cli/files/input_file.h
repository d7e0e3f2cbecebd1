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

// Throws Error if not all of it reaches the scratch file.
void append_to_scratch(std::FILE* file, std::string_view bytes);

// "-" is standard input, whatever kind of thing that is. Errors name the file.
File open_for_reading(const std::string& path);

// A name for a library that opens files itself. Unlike a user's, it cannot hold options.
std::string name_of_descriptor(int descriptor);

// A pipe is first copied to a scratch file, so that it can be read in any order, unless it holds a
// .npy file. A gzipped FITS file is inflated into one.
class InputFile {
 public:
  // Errors name the file, here and nowhere else.
  explicit InputFile(std::string path);
  InputFile(std::string path, File scratch);

  const std::string& path() const { return path_; }
  std::optional<Format> format() const { return format_; }
  bool gzipped() const { return gzipped_; }

  // For a .npy file, before the calls below.
  void make_seekable();

  int descriptor() const { return fileno(file_.get()); }
  std::int64_t size() const;

  // Several threads may read at once. There are fewer bytes only at the end.
  std::int64_t read(std::int64_t offset, void* to, std::int64_t most) const;
  std::string read(std::int64_t offset, std::int64_t most) const;
  void read_exactly(std::int64_t offset, void* to, std::int64_t bytes) const;

  // Nothing has been taken from the stream yet.
  std::FILE* stream() const { return file_.get(); }
  File release() { return std::move(file_); }

 private:
  void inflate();

  std::string path_;
  File file_;
  std::optional<Format> format_;
  bool gzipped_ = false;
};

}  // namespace faltung::cli
