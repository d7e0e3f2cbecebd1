#include "runtime/os/posix.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <filesystem>
#include <system_error>

#include "runtime/os/os.h"

namespace faltung::os {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail(int error) { throw std::system_error(error, std::generic_category()); }

class File {
 public:
  // A named pipe must not block the opening.
  File(const fs::path& path, int flags)
      : descriptor_(open(path.c_str(), flags | O_CLOEXEC | O_NONBLOCK, 0666)) {
    if (descriptor_ < 0) fail(errno);
  }
  // A forked child may share the descriptor, and would keep the lock.
  ~File() {
    flock(descriptor_, LOCK_UN);
    close(descriptor_);
  }
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  struct stat status() const {
    struct stat facts {};
    if (fstat(descriptor_, &facts) != 0) fail(errno);
    return facts;
  }

  std::string read_all(std::size_t most_bytes) const {
    const struct stat facts = status();
    if (!S_ISREG(facts.st_mode)) fail(S_ISDIR(facts.st_mode) ? EISDIR : ESPIPE);
    if (static_cast<std::size_t>(facts.st_size) > most_bytes) fail(EFBIG);
    std::string text(facts.st_size, '\0');
    std::size_t done = 0;
    while (done < text.size()) {
      const ssize_t count = read(descriptor_, text.data() + done, text.size() - done);
      if (count == 0) break;
      if (count < 0 && errno != EINTR) fail(errno);
      if (count > 0) done += count;
    }
    text.resize(done);
    return text;
  }

  void write_all(std::string_view text, mode_t mode) const {
    fchmod(descriptor_, mode & 0777);  // Some file systems have no modes, which is fine.
    while (!text.empty()) {
      const ssize_t count = write(descriptor_, text.data(), text.size());
      if (count < 0 && errno != EINTR) fail(errno);
      if (count > 0) text.remove_prefix(count);
    }
    if (fsync(descriptor_) != 0) fail(errno);
  }

  bool try_lock() const {
    if (flock(descriptor_, LOCK_EX | LOCK_NB) == 0) return true;
    if (errno != EWOULDBLOCK && errno != EINTR) fail(errno);
    return false;
  }

  bool is_at(const fs::path& path) const {
    struct stat there {};
    const struct stat own = status();
    return stat(path.c_str(), &there) == 0 && there.st_dev == own.st_dev &&
           there.st_ino == own.st_ino;
  }

 private:
  int descriptor_;
};

// Only the holder of the lock does this, so one temporary name serves, and a killed writer's
// leftover is replaced by the next.
void replace(const fs::path& target, std::string_view text, mode_t mode) {
  const fs::path temporary = target.string() + ".faltung-new";
  unlink(temporary.c_str());
  try {
    File(temporary, O_WRONLY | O_CREAT | O_EXCL).write_all(text, mode);
    if (rename(temporary.c_str(), target.c_str()) != 0) fail(errno);
  } catch (const std::system_error&) {
    unlink(temporary.c_str());
    throw;
  }
}

}  // namespace

void* map_pages(std::size_t bytes) {
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
  return start == MAP_FAILED ? nullptr : start;
}

void unmap_pages(void* start, std::size_t bytes) { munmap(start, bytes); }

void prefer_huge_pages([[maybe_unused]] void* start, [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_HUGEPAGE
  madvise(start, bytes, MADV_HUGEPAGE);
#endif
}

void drop_in_forked_children([[maybe_unused]] void* start, [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_WIPEONFORK
  madvise(start, bytes, MADV_WIPEONFORK);
#endif
}

bool start_thread(Task& task) {
  pthread_attr_t settings;
  std::size_t stack_bytes = 0;
  pthread_attr_init(&settings);
  pthread_attr_getstacksize(&settings, &stack_bytes);
  pthread_attr_setstacksize(&settings, std::max(stack_bytes, kLeastStackBytes));
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigdelset(&all, fault);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  pthread_t thread{};
  const auto entry = [](void* own) -> void* {
    (*static_cast<Task*>(own))();
    return nullptr;
  };
  const bool started = pthread_create(&thread, &settings, entry, &task) == 0;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  pthread_attr_destroy(&settings);
  if (!started) return false;
  give_all_cores(thread);
  pthread_detach(thread);
  return true;
}

void around_forks(void (*before)(), void (*in_parent)(), void (*in_child)()) {
  pthread_atfork(before, in_parent, in_child);
}

std::int64_t milliseconds() {
  timespec now{};
#ifdef CLOCK_MONOTONIC_COARSE
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
#else
  clock_gettime(CLOCK_MONOTONIC, &now);
#endif
  return std::int64_t{now.tv_sec} * 1000 + now.tv_nsec / 1'000'000;
}

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::string home_folder() { return variable("HOME"); }

std::string cache_folder() {
  if (std::string cache = variable("XDG_CACHE_HOME"); cache.starts_with('/')) return cache;
  return home_folder().empty() ? "" : home_folder() + "/.cache";
}

std::string read_shared_file(const std::string& path, std::size_t most_bytes) {
  if (access(path.c_str(), F_OK) != 0) return "";
  return File(path, O_RDONLY).read_all(most_bytes);
}

bool try_to_update(const std::string& path, std::size_t most_bytes, const Update& update) {
  std::error_code ignored;  // Opening the file will say what is wrong.
  fs::create_directories(fs::path(path).parent_path(), ignored);
  // The lock is on the file itself, so it counts only if nobody has replaced that meanwhile.
  const File file(path, O_RDWR | O_CREAT);
  if (!file.try_lock() || !file.is_at(path)) return false;
  const std::optional<std::string> text = update(file.read_all(most_bytes));
  if (text) replace(fs::canonical(path), *text, file.status().st_mode);
  return true;
}

}  // namespace faltung::os
