// Stopping a long call.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>

namespace faltung {

// While one lives, calls that its thread makes on the CPU ask `wanted` about five times a second,
// on that thread. Once it has said yes, they throw Interrupted. `wanted` must not throw.
class InterruptCheck {
 public:
  explicit InterruptCheck(std::function<bool()> wanted);
  ~InterruptCheck();
  InterruptCheck(const InterruptCheck&) = delete;
  InterruptCheck& operator=(const InterruptCheck&) = delete;

 private:
  friend class Team;

  static InterruptCheck* of_this_thread();
  void check();  // From any thread that works on the call.

  std::function<bool()> wanted_;
  InterruptCheck* outer_;
  std::int64_t due_;
  std::atomic<bool> stopped_{false};
};

}  // namespace faltung
