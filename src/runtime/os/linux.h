// What Linux says in files. `root` is "/" outside tests.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace faltung::os {

// The tightest cgroup CPU quota on this process, in whole cores.
std::optional<int> cpu_quota(const std::filesystem::path& root);

// As cache_bytes().
std::int64_t listed_cache_bytes(const std::filesystem::path& root, int level);

}  // namespace faltung::os
