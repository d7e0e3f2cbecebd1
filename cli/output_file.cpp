#include "output_file.h"

#include <faltung/error.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <optional>

namespace faltung::cli {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail(const std::string& path, int error) {
  throw Error(path + ": cannot write: " + std::strerror(error));
}

// The file that `path` leads to, which need not exist yet.
fs::path destination(const std::string& path) {
  constexpr int kMaxLinks = 40;
  fs::path target = fs::absolute(path);
  std::error_code ignored;
  for (int links = 0; fs::is_symlink(target, ignored); ++links) {
    if (links == kMaxLinks) fail(path, ELOOP);
    target = target.parent_path() / fs::read_symlink(target);
  }
  return target;
}

// An open descriptor counts even if a file is behind it: that file is not ours to replace.
bool is_stream(const std::string& path) {
  for (const char* prefix : {"/dev/std", "/dev/fd/", "/proc/self/fd/"}) {
    if (path.starts_with(prefix)) return true;
  }
  if (path == "-") return true;
  std::error_code ignored;
  return fs::is_other(path, ignored);
}

mode_t mode_for(const fs::path& target) {
  struct stat old {};
  if (stat(target.c_str(), &old) == 0) return old.st_mode & 0777;
  const mode_t mask = umask(0);
  umask(mask);
  return 0666 & ~mask;
}

// These return 0 or an error number.
int write_all(int descriptor, std::initializer_list<std::string_view> parts) {
  for (std::string_view rest : parts) {
    while (!rest.empty()) {
      const ssize_t written =
          write(descriptor, rest.data(), std::min<std::size_t>(rest.size(), 1 << 30));
      if (written < 0 && errno != EINTR) return errno;
      if (written > 0) rest.remove_prefix(static_cast<std::size_t>(written));
    }
  }
  return 0;
}

int write_in_place(const std::string& path, std::initializer_list<std::string_view> parts) {
  if (path == "-" || path == "/dev/stdout") return write_all(STDOUT_FILENO, parts);
  const int descriptor = open(path.c_str(), O_WRONLY | O_APPEND);
  if (descriptor < 0) return errno;
  const int error = write_all(descriptor, parts);
  close(descriptor);
  return error;
}

int fill(int descriptor, const fs::path& target, std::initializer_list<std::string_view> parts) {
  fchmod(descriptor, mode_for(target));  // Some file systems have no modes, which is fine.
  const int error = write_all(descriptor, parts);
  return error == 0 && fsync(descriptor) != 0 ? errno : error;
}

int move_into_place(const std::string& temporary, const fs::path& target, int error) {
  if (error == 0 && rename(temporary.c_str(), target.c_str()) != 0) error = errno;
  if (error != 0) unlink(temporary.c_str());
  return error;
}

// The file gets a name only once it is whole, so not even SIGKILL leaves half of one behind.
// Nothing where the system cannot do that.
std::optional<int> replace_unseen([[maybe_unused]] const fs::path& target,
                                  [[maybe_unused]] std::initializer_list<std::string_view> parts) {
  std::optional<int> result;
#ifdef O_TMPFILE
  const int descriptor = open(target.parent_path().c_str(), O_TMPFILE | O_WRONLY, 0600);
  if (descriptor < 0) return result;
  const std::string own = "/proc/self/fd/" + std::to_string(descriptor);
  const std::string temporary = target.parent_path() / (".faltung-" + std::to_string(getpid()));
  if (const int error = fill(descriptor, target, parts); error != 0) {
    result = error;
  } else if (linkat(AT_FDCWD, own.c_str(), AT_FDCWD, temporary.c_str(), AT_SYMLINK_FOLLOW) == 0) {
    result = move_into_place(temporary, target, 0);
  }
  close(descriptor);
#endif
  return result;
}

int replace(const fs::path& target, std::initializer_list<std::string_view> parts) {
  if (const std::optional<int> error = replace_unseen(target, parts)) return *error;
  std::string temporary = target.parent_path() / ".faltung-XXXXXX";
  const int descriptor = mkstemp(temporary.data());
  if (descriptor < 0) return errno;
  int error = fill(descriptor, target, parts);
  if (close(descriptor) != 0 && error == 0) error = errno;
  return move_into_place(temporary, target, error);
}

// While one lives, Ctrl-C and the like wait, so that they leave no temporary file behind.
class DeferredSignals {
 public:
  DeferredSignals() {
    std::signal(SIGXFSZ, SIG_IGN);  // A file-size limit then fails the write instead of killing.
    sigset_t deferred;
    sigemptyset(&deferred);
    for (const int signal : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&deferred, signal);
    pthread_sigmask(SIG_BLOCK, &deferred, &before_);
  }
  ~DeferredSignals() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }
  DeferredSignals(const DeferredSignals&) = delete;
  DeferredSignals& operator=(const DeferredSignals&) = delete;

 private:
  sigset_t before_{};
};

}  // namespace

void check_writable(const std::string& path) {
  if (path.empty()) throw Error("the output path is empty");
  if (is_stream(path)) return;
  const fs::path target = destination(path);
  std::error_code ignored;
  if (fs::is_directory(target, ignored)) fail(path, EISDIR);
  if (access(target.c_str(), W_OK) != 0 && errno != ENOENT) fail(path, errno);
  if (access(target.parent_path().c_str(), W_OK) != 0) fail(path, errno);
}

void write_file(const std::string& path, std::initializer_list<std::string_view> parts) {
  int error = 0;
  if (is_stream(path)) {
    error = write_in_place(path, parts);
  } else {
    const DeferredSignals deferred;
    error = replace(destination(path), parts);
  }
  if (error != 0) fail(path, error);
}

}  // namespace faltung::cli
