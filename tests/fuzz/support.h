// What the fuzzers share.
#pragma once

#include <faltung/error.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

namespace faltung::fuzz {

inline void require(bool holds, const std::string& otherwise) {
  if (holds) return;
  std::fprintf(stderr, "%s\n", otherwise.c_str());
  std::abort();
}

inline std::string_view as_text(const std::uint8_t* data, std::size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

// Bad input may be refused with one of the library's errors, and in no other way.
template <class Action>
void refused_or(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    require(*error.what() != '\0', "an error has no message");
  }
}

// This process's own, which is removed at exit.
inline const std::filesystem::path& folder() {
  static const struct Folder {
    Folder() { std::filesystem::create_directories(path); }
    ~Folder() {
      std::error_code ignored;
      std::filesystem::remove_all(path, ignored);
    }
    std::filesystem::path path =
        std::filesystem::temp_directory_path() / ("faltung-fuzz-" + std::to_string(getpid()));
  } kFolder;
  return kFolder.path;
}

inline std::string written(const std::string& name, std::string_view contents) {
  const std::filesystem::path path = folder() / name;
  std::filesystem::create_directories(path.parent_path());
  std::filesystem::remove(path);  // Some file systems flush a file that is overwritten.
  std::ofstream(path, std::ios::binary) << contents;
  return path;
}

}  // namespace faltung::fuzz
