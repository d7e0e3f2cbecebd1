// A small file that several processes read and rewrite. Failures throw std::system_error.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace faltung {

// Empty if there is no such file.
std::string read_shared_file(const std::string& path, std::size_t most_bytes);

// Replaces the contents with what `update` makes of them, unless that is nothing. Writers take
// turns, and a reader sees the old file or the new one, even if a writer is killed. Missing folders
// are made, and links followed.
void update_shared_file(const std::string& path, std::size_t most_bytes,
                        const std::function<std::optional<std::string>(std::string_view)>& update);

}  // namespace faltung
