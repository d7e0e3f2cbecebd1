// Writing a file whole or not at all.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

namespace faltung::cli {

// Throws now what write_file() would throw after all the work.
void check_writable(const std::string& path);

// Writes a temporary file beside `path` and renames it, so that a failure leaves any old file as it
// was. A symbolic link is followed, and a device or a pipe is written to directly.
void write_file(const std::string& path, std::initializer_list<std::string_view> parts);

}  // namespace faltung::cli
