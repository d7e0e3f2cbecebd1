// Writing a file whole or not at all.
#pragma once

#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <string>
#include <string_view>

#include "files/input_file.h"

namespace faltung::cli {

// A device, a pipe, an open descriptor or "-": not a file that is ours to replace.
bool is_stream(const std::string& path);

// Throws now what writing would throw after all the work.
void check_writable(const std::string& path);

// A temporary file beside `path`, which commit() renames, so that a failure or a signal leaves any
// old file as it was. A symbolic link is followed. A stream gets the bytes at commit().
// One may live at a time. Errors name the file.
class OutputFile {
 public:
  explicit OutputFile(std::string path);
  ~OutputFile();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  const std::string& path() const { return path_; }
  int descriptor() const { return fileno(file_.get()); }  // It can be read, too.

  void write(std::int64_t offset, std::string_view bytes);
  void commit();

 private:
  bool open_unnamed();
  void open_named();
  void give_name();
  void copy_to_stream();

  std::string path_;
  std::filesystem::path target_;  // Empty for a stream.
  File file_;
  std::size_t unflushed_ = 0;
};

// The same for bytes that are all at hand.
void write_file(const std::string& path, std::initializer_list<std::string_view> parts);

}  // namespace faltung::cli
