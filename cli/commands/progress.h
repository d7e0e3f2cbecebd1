// A progress bar on standard error, if that is a terminal and the work takes long enough.
#pragma once

#include <chrono>
#include <string>

namespace faltung::cli {

class Progress {
 public:
  explicit Progress(std::size_t files);
  ~Progress() { erase(); }
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  void begin(std::size_t file, const std::string& name);
  void show(double fraction_of_file);
  void erase();  // Until the next show(), so that a message can be printed.

 private:
  using Clock = std::chrono::steady_clock;

  std::size_t files_;
  std::size_t file_ = 0;
  std::string label_;
  bool on_terminal_;
  bool drawn_ = false;
  Clock::time_point start_ = Clock::now();
  Clock::time_point due_;
};

}  // namespace faltung::cli
