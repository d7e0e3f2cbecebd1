#include "faltung/interrupt.h"

#include <ctime>
#include <utility>

#include "faltung/error.h"

namespace faltung {
namespace {

// Asking may be slow: Python must get its lock back.
constexpr std::int64_t kMillisecondsApart = 200;

constinit thread_local InterruptCheck* innermost = nullptr;

std::int64_t milliseconds() {
  timespec now{};
#ifdef CLOCK_MONOTONIC_COARSE
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
#else
  clock_gettime(CLOCK_MONOTONIC, &now);
#endif
  return std::int64_t{now.tv_sec} * 1000 + now.tv_nsec / 1'000'000;
}

}  // namespace

InterruptCheck::InterruptCheck(std::function<bool()> wanted)
    : wanted_(std::move(wanted)),
      outer_(std::exchange(innermost, this)),
      due_(milliseconds() + kMillisecondsApart) {}

InterruptCheck::~InterruptCheck() { innermost = outer_; }

InterruptCheck* InterruptCheck::of_this_thread() { return innermost; }

void InterruptCheck::check() {
  if (innermost == this && !stopped_.load(std::memory_order_relaxed) && milliseconds() >= due_) {
    innermost = nullptr;  // A signal's handler may make calls of its own.
    stopped_.store(wanted_(), std::memory_order_relaxed);
    innermost = this;
    due_ = milliseconds() + kMillisecondsApart;
  }
  if (stopped_.load(std::memory_order_relaxed)) throw Interrupted("the call was interrupted");
}

}  // namespace faltung
