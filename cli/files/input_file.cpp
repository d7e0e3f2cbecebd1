#include "files/input_file.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "files/gzip.h"
#include "messages.h"

namespace faltung::cli {
namespace {

// Standard input may be a file of which another program has taken the start.
bool is_whole_file(std::FILE* file) {
  struct stat status {};
  return fstat(fileno(file), &status) == 0 && S_ISREG(status.st_mode) && ftello(file) == 0;
}

void rewind_scratch(std::FILE* file) {
  if (std::fseek(file, 0, SEEK_SET) != 0) fail_with_errno("cannot write a temporary file");
}

}  // namespace

File scratch_file() {
  const char* given = std::getenv("TMPDIR");
  const std::string folder = given != nullptr && *given != '\0' ? given : "/tmp";
  std::string name = folder + "/faltung-XXXXXX";
  const int descriptor = mkstemp(name.data());
  if (descriptor < 0) fail_with_errno("cannot make a temporary file in " + folder);
  unlink(name.c_str());
  File file(fdopen(descriptor, "w+b"));
  if (!file) fail_with_errno("cannot open a temporary file");
  return file;
}

void append_to_scratch(std::FILE* file, std::string_view bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), file) != bytes.size())
    fail_with_errno("cannot write a temporary file");
}

// A socket cannot be opened again by its name, and neither can another user's pipe.
File open_for_reading(const std::string& path) {
  const bool standard = path == "-" || path == "/dev/stdin";
  File file(standard ? fdopen(dup(STDIN_FILENO), "rb") : std::fopen(path.c_str(), "rb"));
  if (!file) fail_with_errno(path + ": cannot open");
  return file;
}

std::string name_of_descriptor(int descriptor) { return "/dev/fd/" + std::to_string(descriptor); }

InputFile::InputFile(std::string path) : path_(std::move(path)), file_(open_for_reading(path_)) {
  naming(path_, [&] {
    constexpr int kNpyFirstByte = 0x93;
    if (!is_whole_file(file_.get())) {
      const int first = std::fgetc(file_.get());
      if (first == EOF && std::ferror(file_.get()) != 0) fail_with_errno("cannot read");
      if (first == EOF) throw Error("the file is empty");
      std::ungetc(first, file_.get());
      if (first == kNpyFirstByte) {
        format_ = Format::npy;
        return;
      }
      make_seekable();
    }
    if (read(0, 2) == "\x1F\x8B") inflate();
    const std::string start = read(0, 16);
    if (start.empty()) throw Error("the file is empty");
    if (start.starts_with("PK\3\4"))
      throw Error("this is an .npz archive or another zip file; save one array with numpy.save");
    format_ = format_by_content(start);
  });
}

InputFile::InputFile(std::string path, File scratch)
    : path_(std::move(path)), file_(std::move(scratch)) {
  rewind_scratch(file_.get());
}

void InputFile::make_seekable() {
  if (is_whole_file(file_.get())) return;
  File copy = scratch_file();
  std::string chunk(std::size_t{1} << 16, '\0');
  for (bool more = true; more;) {
    const std::size_t count = std::fread(chunk.data(), 1, chunk.size(), file_.get());
    if (std::ferror(file_.get()) != 0) fail_with_errno("cannot read");
    more = count == chunk.size();
    append_to_scratch(copy.get(), {chunk.data(), count});
  }
  rewind_scratch(copy.get());
  file_ = std::move(copy);
}

// CFITSIO would do this in memory.
void InputFile::inflate() {
  File copy = scratch_file();
  gunzip(descriptor(), [&](std::string_view bytes) {
    if (!std::exchange(gzipped_, true) && format_by_content(bytes) != Format::fits)
      throw Error("this file is gzipped, and not FITS; unpack it with gunzip");
    append_to_scratch(copy.get(), bytes);
  });
  rewind_scratch(copy.get());
  file_ = std::move(copy);
}

std::int64_t InputFile::size() const {
  struct stat status {};
  if (fstat(descriptor(), &status) != 0) fail_with_errno("cannot read");
  return status.st_size;
}

std::int64_t InputFile::read(std::int64_t offset, void* to, std::int64_t most) const {
  std::int64_t done = 0;
  while (done < most) {
    const ssize_t count =
        pread(descriptor(), static_cast<char*>(to) + done, most - done, offset + done);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) fail_with_errno("cannot read");
    if (count > 0) done += count;
  }
  return done;
}

std::string InputFile::read(std::int64_t offset, std::int64_t most) const {
  std::string bytes(std::max<std::int64_t>(0, std::min(most, size() - offset)), '\0');
  bytes.resize(read(offset, bytes.data(), std::ssize(bytes)));
  return bytes;
}

void InputFile::read_exactly(std::int64_t offset, void* to, std::int64_t bytes) const {
  if (read(offset, to, bytes) < bytes) throw Error("the file is truncated");
}

}  // namespace faltung::cli
