#include "commands/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>

namespace faltung::cli {
namespace {

using namespace std::chrono_literals;

constexpr auto kFirstDraw = 250ms;  // Shorter work would only flicker.
constexpr auto kRedraw = 100ms;
constexpr int kBarColumns = 24;

std::size_t terminal_columns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

Progress::Progress(std::size_t files)
    : files_(files), on_terminal_(isatty(STDERR_FILENO) == 1), due_(start_ + kFirstDraw) {}

void Progress::begin(std::size_t file, const std::string& name) {
  file_ = file;
  label_ =
      files_ == 1 ? name : std::to_string(file + 1) + "/" + std::to_string(files_) + " " + name;
  std::replace_if(
      label_.begin(), label_.end(), [](unsigned char letter) { return letter < ' '; }, '?');
}

void Progress::erase() {
  if (drawn_) std::fputs("\r\033[K", stderr);
  drawn_ = false;
}

void Progress::show(double fraction_of_file) {
  const double fraction =
      (static_cast<double>(file_) + fraction_of_file) / static_cast<double>(files_);
  if (!on_terminal_ || fraction <= 0) return;
  const Clock::time_point now = Clock::now();
  if (now < due_) return;
  due_ = now + kRedraw;
  drawn_ = true;
  const double left = std::chrono::duration<double>(now - start_).count() * (1 / fraction - 1);
  std::string bar(static_cast<std::size_t>(fraction * kBarColumns), '#');
  bar.resize(kBarColumns, '-');
  std::string line = "[" + bar + "] " + std::to_string(static_cast<int>(100 * fraction)) + "%  " +
                     std::to_string(std::lround(std::ceil(left))) + " s left  " + label_;
  // A line that wraps could not be redrawn. The cut must not split a UTF-8 character.
  std::size_t length = std::min(line.size(), terminal_columns() - 1);
  while (length > 0 && (line[length] & 0xC0) == 0x80) --length;
  line.resize(length);
  std::fprintf(stderr, "\r%s\033[K", line.c_str());
}

}  // namespace faltung::cli
