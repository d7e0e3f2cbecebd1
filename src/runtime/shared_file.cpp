#include "runtime/shared_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <filesystem>
#include <system_error>
#include <thread>

namespace faltung {
namespace {

namespace fs = std::filesystem;

// A writer holds the lock for milliseconds, unless it has been stopped.
constexpr std::chrono::seconds kLockPatience{10};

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

std::string read_shared_file(const std::string& path, std::size_t most_bytes) {
  if (access(path.c_str(), F_OK) != 0) return "";
  return File(path, O_RDONLY).read_all(most_bytes);
}

void update_shared_file(const std::string& path, std::size_t most_bytes,
                        const std::function<std::optional<std::string>(std::string_view)>& update) {
  std::error_code ignored;  // Opening the file will say what is wrong.
  fs::create_directories(fs::path(path).parent_path(), ignored);
  const auto deadline = std::chrono::steady_clock::now() + kLockPatience;
  while (std::chrono::steady_clock::now() < deadline) {
    // The lock is on the file itself, so it counts only if nobody has replaced that meanwhile.
    const File file(path, O_RDWR | O_CREAT);
    if (file.try_lock() && file.is_at(path)) {
      const std::optional<std::string> text = update(file.read_all(most_bytes));
      if (text) replace(fs::canonical(path), *text, file.status().st_mode);
      return;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  fail(EBUSY);
}

}  // namespace faltung
