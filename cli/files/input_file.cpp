#include "files/input_file.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <utility>

#include "messages.h"

namespace faltung::cli {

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

InputFile::InputFile(std::string path)
    : path_(std::move(path)), file_(std::fopen(path_ == "-" ? "/dev/stdin" : path_.c_str(), "rb")) {
  if (!file_) fail_with_errno(path_ + ": cannot open");
  naming(path_, [&] {
    constexpr int kNpyFirstByte = 0x93;
    struct stat status {};
    if (fstat(descriptor(), &status) != 0 || !S_ISREG(status.st_mode)) {
      const int first = std::fgetc(file_.get());
      if (first == EOF && std::ferror(file_.get()) != 0) fail_with_errno("cannot read");
      if (first == EOF) throw Error("the file is empty");
      std::ungetc(first, file_.get());
      if (first == kNpyFirstByte) {
        format_ = Format::npy;
        return;
      }
      copy_to_scratch();
    }
    const std::string start = read(0, 16);
    if (start.empty()) throw Error("the file is empty");
    if (start.starts_with("PK\3\4"))
      throw Error("this is an .npz archive or another zip file; save one array with numpy.save");
    format_ = format_by_content(start);
  });
}

void InputFile::copy_to_scratch() {
  File copy = scratch_file();
  std::string chunk(std::size_t{1} << 16, '\0');
  for (bool more = true; more;) {
    const std::size_t count = std::fread(chunk.data(), 1, chunk.size(), file_.get());
    if (std::ferror(file_.get()) != 0) fail_with_errno("cannot read");
    more = count == chunk.size();
    if (std::fwrite(chunk.data(), 1, count, copy.get()) != count)
      fail_with_errno("cannot copy to a temporary file");
  }
  if (std::fseek(copy.get(), 0, SEEK_SET) != 0) fail_with_errno("cannot copy to a temporary file");
  file_ = std::move(copy);
}

std::int64_t InputFile::size() const {
  struct stat status {};
  if (fstat(descriptor(), &status) != 0) fail_with_errno("cannot read");
  return status.st_size;
}

std::string InputFile::read(std::int64_t offset, std::size_t most) const {
  std::string bytes(most, '\0');
  std::size_t done = 0;
  while (done < most) {
    const ssize_t count =
        pread(descriptor(), bytes.data() + done, most - done, offset + static_cast<off_t>(done));
    if (count == 0) break;
    if (count < 0 && errno != EINTR) fail_with_errno("cannot read");
    if (count > 0) done += static_cast<std::size_t>(count);
  }
  bytes.resize(done);
  return bytes;
}

}  // namespace faltung::cli
