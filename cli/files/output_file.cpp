#include "files/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <utility>

#include "files/gzip.h"
#include "messages.h"

namespace faltung::cli {
namespace {

namespace fs = std::filesystem;

// The disk is set to work after this many bytes, so that the last flush has little to wait for.
constexpr std::size_t kFlushBytes = std::size_t{8} << 20;

// Few system calls, from a buffer that stays in the second-level cache.
constexpr std::size_t kAppendBytes = std::size_t{256} << 10;

[[noreturn]] void fail(const std::string& path, int error) {
  fail_with_errno(path + ": cannot write", error);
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

// As far as this user and this file system allow: only root may give a file away.
void inherit_access(int descriptor, const fs::path& target) {
  struct stat old {};
  if (stat(target.c_str(), &old) != 0) {
    const mode_t mask = umask(0);
    umask(mask);
    fchmod(descriptor, 0666 & ~mask);
    return;
  }
  const bool same_group =
      fchown(descriptor, old.st_uid, old.st_gid) == 0 || fchown(descriptor, -1, old.st_gid) == 0;
  // Another group gets no more than everyone had.
  fchmod(descriptor, old.st_mode & (same_group ? 0777 : 0707 | (old.st_mode & 07) << 3));
}

// The temporary file's name while it has one, where a signal handler can find it.
std::string temporary_name;
std::atomic<bool> temporary_exists = false;

void remove_temporary() {
  if (temporary_exists) unlink(temporary_name.c_str());
  temporary_exists = false;
}

void remove_temporary_and_die(int signal) {
  remove_temporary();
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void handle_signals() {
  std::signal(SIGXFSZ, SIG_IGN);  // A file-size limit then fails the write instead of killing.
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) {
    // What nohup ignores stays ignored.
    if (std::signal(signal, remove_temporary_and_die) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
}

// Calls `create`, a system call that fails if its file exists, until it finds a free name.
template <class Create>
int create_temporary(const fs::path& folder, const Create& create) {
  for (int attempt = 0;; ++attempt) {
    temporary_name =
        folder / (".faltung-" + std::to_string(getpid()) + "-" + std::to_string(attempt));
    temporary_exists = true;  // Before the call, as a signal may come just as it returns.
    const int result = create(temporary_name.c_str());
    if (result < 0) temporary_exists = false;
    if (result >= 0 || errno != EEXIST) return result;
  }
}

std::string link_to(int descriptor) { return "/proc/self/fd/" + std::to_string(descriptor); }

class Stream {
 public:
  explicit Stream(const std::string& path)
      : path_(path),
        descriptor_(path == "-" || path == "/dev/stdout"
                        ? dup(STDOUT_FILENO)
                        : open(path.c_str(), O_WRONLY | O_APPEND)) {
    if (descriptor_ < 0) fail(path_, errno);
  }
  ~Stream() { close(descriptor_); }
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  void append(std::string_view rest) const {
    while (!rest.empty()) {
      const ssize_t written = write(descriptor_, rest.data(), std::min(rest.size(), kFlushBytes));
      if (written < 0 && errno != EINTR) fail(path_, errno);
      if (written > 0) rest.remove_prefix(static_cast<std::size_t>(written));
    }
  }

 private:
  std::string path_;
  int descriptor_;
};

}  // namespace

// An open descriptor counts even if a file is behind it: that file is not ours to replace.
bool is_stream(const std::string& path) {
  for (const char* prefix : {"/dev/std", "/dev/fd/", "/proc/self/fd/"}) {
    if (path.starts_with(prefix)) return true;
  }
  if (path == "-") return true;
  std::error_code ignored;
  return fs::is_other(path, ignored);
}

bool replaces(const std::string& path, const InputFile& input) {
  struct stat ours {};
  struct stat theirs {};
  const int status =
      input.path() == "-" ? fstat(STDIN_FILENO, &theirs) : stat(input.path().c_str(), &theirs);
  return !is_stream(path) && status == 0 && stat(path.c_str(), &ours) == 0 &&
         ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
}

void check_writable(const std::string& path) {
  if (path.empty()) throw Error("the output path is empty");
  if (is_stream(path)) return;
  const fs::path target = destination(path);
  std::error_code ignored;
  if (fs::is_directory(target, ignored)) fail(path, EISDIR);
  if (access(target.c_str(), W_OK) != 0 && errno != ENOENT) fail(path, errno);
  if (access(target.parent_path().c_str(), W_OK) != 0) fail(path, errno);
}

OutputFile::OutputFile(std::string path, bool gzipped) : path_(std::move(path)) {
  check_writable(path_);
  handle_signals();
  if (gzipped) plain_ = scratch_file();
  if (is_stream(path_)) {
    file_ = scratch_file();
    return;
  }
  target_ = destination(path_);
  if (!open_unnamed()) open_named();
}

OutputFile::~OutputFile() { remove_temporary(); }

// The file gets a name only once it is whole, so not even SIGKILL leaves half of one behind.
bool OutputFile::open_unnamed() {
#ifdef O_TMPFILE
  const int unnamed = open(target_.parent_path().c_str(), O_TMPFILE | O_RDWR, 0600);
  if (unnamed < 0) return false;
  file_.reset(fdopen(unnamed, "r+b"));
  return file_ && access(link_to(unnamed).c_str(), F_OK) == 0;
#else
  return false;
#endif
}

void OutputFile::open_named() {
  const int named = create_temporary(target_.parent_path(), [](const char* name) {
    return open(name, O_CREAT | O_EXCL | O_RDWR, 0600);
  });
  file_.reset(named < 0 ? nullptr : fdopen(named, "r+b"));
  if (file_) return;
  const int error = errno;
  remove_temporary();
  fail(path_, error);
}

void OutputFile::write(std::int64_t offset, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written =
        pwrite(descriptor(), bytes.data(), std::min(bytes.size(), kFlushBytes), offset);
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) fail(path_, errno);
    bytes.remove_prefix(static_cast<std::size_t>(written));
    offset += written;
    unflushed_ += static_cast<std::size_t>(written);
    if (unflushed_ < kFlushBytes || target_.empty() || plain_) continue;
    unflushed_ = 0;
#ifdef SYNC_FILE_RANGE_WRITE
    sync_file_range(descriptor(), 0, 0, SYNC_FILE_RANGE_WRITE);
#endif
  }
}

std::string OutputFile::read(std::int64_t offset, std::int64_t most) const {
  std::string bytes(most, 0);
  const ssize_t count = pread(descriptor(), bytes.data(), bytes.size(), offset);
  if (count < 0) fail(path_, errno);
  bytes.resize(count);
  return bytes;
}

void OutputFile::give_name() {
  const std::string own = link_to(descriptor());
  const auto link = [&](const char* name) {
    return linkat(AT_FDCWD, own.c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW);
  };
  if (create_temporary(target_.parent_path(), link) != 0) fail(path_, errno);
}

void OutputFile::copy_to_stream() {
  const Stream stream(path_);
  for (std::int64_t offset = 0;;) {
    const std::string chunk = read(offset, kAppendBytes);
    if (chunk.empty()) return;
    stream.append(chunk);
    offset += std::ssize(chunk);
  }
}

void OutputFile::commit() {
  if (const File plain = std::move(plain_)) {
    Appender appender(*this, 0);
    gzip(fileno(plain.get()), [&](std::string_view bytes) { appender.append(bytes); });
    appender.flush();
  }
  if (target_.empty()) return copy_to_stream();
  inherit_access(descriptor(), target_);
  if (fsync(descriptor()) != 0) fail(path_, errno);
  if (!temporary_exists) give_name();
  if (rename(temporary_name.c_str(), target_.c_str()) != 0) fail(path_, errno);
  temporary_exists = false;
}

std::byte* Appender::room(std::size_t bytes) {
  if (used_ + bytes > buffer_.size()) {
    flush();
    // It grows with its use, as an image may have an appender for each of many planes.
    buffer_.resize(std::max(bytes, std::min(4 * buffer_.size(), kAppendBytes)));
  }
  return buffer_.data() + std::exchange(used_, used_ + bytes);
}

void Appender::append(std::string_view bytes) {
  std::ranges::copy(bytes, reinterpret_cast<char*>(room(bytes.size())));
}

void Appender::append(const InputFile& from, std::int64_t begin, std::int64_t end) {
  for (std::int64_t at = begin; at < end; at += kAppendBytes) {
    const std::int64_t bytes = std::min<std::int64_t>(kAppendBytes, end - at);
    from.read_exactly(at, room(bytes), bytes);
  }
}

void Appender::flush() {
  file_.write(offset_, {reinterpret_cast<const char*>(buffer_.data()), used_});
  offset_ += static_cast<std::int64_t>(std::exchange(used_, 0));
}

void write_file(const std::string& path, std::initializer_list<std::string_view> parts) {
  if (is_stream(path)) {
    const Stream stream(path);
    for (const std::string_view part : parts) stream.append(part);
    return;
  }
  OutputFile file(path);
  std::int64_t offset = 0;
  for (const std::string_view part : parts) {
    file.write(offset, part);
    offset += std::ssize(part);
  }
  file.commit();
}

}  // namespace faltung::cli
