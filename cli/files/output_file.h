// Writing a file whole or not at all.
#pragma once

#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "files/input_file.h"

namespace faltung::cli {

// A device, a pipe, an open descriptor or "-": not a file that is ours to replace.
bool is_stream(const std::string& path);

bool replaces(const std::string& path, const InputFile& input);

// Throws now what writing would throw after all the work.
void check_writable(const std::string& path);

// A temporary file beside `path`, which commit() renames, so that a failure or a signal leaves any
// old file as it was. The new one takes its owner and mode. A symbolic link is followed. A stream
// gets the bytes at commit(). One may live at a time. Errors name the file.
class OutputFile {
 public:
  explicit OutputFile(std::string path, bool gzipped = false);
  ~OutputFile();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  const std::string& path() const { return path_; }
  int descriptor() const { return fileno((plain_ ? plain_ : file_).get()); }

  void write(std::int64_t offset, std::string_view bytes);
  std::string read(std::int64_t offset, std::int64_t most) const;
  void commit();

 private:
  bool open_unnamed();
  void open_named();
  void give_name();
  void copy_to_stream();

  std::string path_;
  std::filesystem::path target_;  // Empty for a stream.
  File file_;
  File plain_;  // What commit() will gzip into it.
  std::size_t unflushed_ = 0;
};

// Gathers small writes that follow one another.
class Appender {
 public:
  Appender(OutputFile& file, std::int64_t offset) : file_(file), offset_(offset) {}

  std::byte* room(std::size_t bytes);  // To be filled before the next call.
  void append(std::string_view bytes);
  void append(const InputFile& from, std::int64_t begin, std::int64_t end);
  void flush();

 private:
  OutputFile& file_;
  std::int64_t offset_;
  std::vector<std::byte> buffer_;
  std::size_t used_ = 0;
};

// An OutputFile for bytes that are all at hand.
void write_file(const std::string& path, std::initializer_list<std::string_view> parts);

}  // namespace faltung::cli
