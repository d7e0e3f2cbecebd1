// What the command tells its user, beside its results.
#pragma once

#include <faltung/error.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <string>
#include <string_view>

namespace faltung::cli {

// Exit status 2, where other errors give 1.
class UsageError : public Error {
 public:
  using Error::Error;
};

[[noreturn]] inline void fail_with_errno(const std::string& what, int error = errno) {
  throw Error(what + ": " + std::strerror(error));
}

[[noreturn]] inline void refuse_images() {
  throw Error(
      "this faltung was built without libvips, libtiff and CFITSIO, which images need; install "
      "them (Debian: libvips-dev libtiff-dev libcfitsio-dev libpugixml-dev) and build again");
}

// Puts `subject` before the message of any error that `action` throws.
template <class Action>
auto naming(const std::string& subject, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    throw Error(subject + ": " + error.what());
  }
}

inline void tell(const std::string& message) {
  std::fprintf(stderr, "faltung: %s\n", message.c_str());
}

// Keeps a damaged file's bytes from reaching the terminal as control codes.
inline std::string printable(std::string_view text, std::size_t most = 40) {
  std::string shown(text.substr(0, most));
  for (char& letter : shown) {
    if (letter < ' ' || letter > '~') letter = '?';
  }
  return shown;
}

}  // namespace faltung::cli
