// All that the library asks of the operating system. windows.cpp has the whole of it for Windows.
// Linux and macOS share posix.cpp, and each has a file for the rest.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace faltung::os {

// Page-aligned, or null.
void* map_pages(std::size_t bytes);
void unmap_pages(void* start, std::size_t bytes);
void prefer_huge_pages(void* start, std::size_t bytes);
void drop_in_forked_children(void* start, std::size_t bytes);

// musl's default of 128 KiB would leave the kernels little to spare.
inline constexpr std::size_t kLeastStackBytes = std::size_t{4} << 20;

struct Task {
  virtual void operator()() = 0;

 protected:
  ~Task() = default;
};

// On a detached thread, which leaves signals to the program's own. False if there is none to have.
bool start_thread(Task& task);

// Each may be null. They are called before every fork, and after it on either side.
void around_forks(void (*before)(), void (*in_parent)(), void (*in_child)());

// From a steady clock, which may be coarse to be quick.
std::int64_t milliseconds();

// That this process may use.
int cores();

// Of data, at level 1 to 3. Zero or less where the system does not say.
std::int64_t cache_bytes(int level);

// With its family and model numbers, since a virtual machine may give a generic name.
std::string processor_name();

// On Windows these and all paths are UTF-8. Each is empty if there is none.
std::string variable(const char* name);
std::string home_folder();
std::string cache_folder();

// A small file that several processes read and rewrite. Failures throw std::system_error.
// Empty if there is no such file.
std::string read_shared_file(const std::string& path, std::size_t most_bytes);

// Replaces the contents with what `update` makes of them, unless that is nothing. False if another
// writer has its turn. A reader sees the old file or the new one, even if a writer is killed.
// Missing folders are made, and links followed.
using Update = std::function<std::optional<std::string>(std::string_view)>;
bool try_to_update(const std::string& path, std::size_t most_bytes, const Update& update);

}  // namespace faltung::os
