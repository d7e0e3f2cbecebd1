#include "faltung/interrupt.h"

#include <utility>

#include "faltung/error.h"
#include "runtime/os/os.h"

namespace faltung {
namespace {

// Asking may be slow: Python must get its lock back.
constexpr std::int64_t kMillisecondsApart = 200;

constinit thread_local InterruptCheck* innermost = nullptr;

}  // namespace

InterruptCheck::InterruptCheck(std::function<bool()> wanted)
    : wanted_(std::move(wanted)),
      outer_(std::exchange(innermost, this)),
      due_(os::milliseconds() + kMillisecondsApart) {}

InterruptCheck::~InterruptCheck() { innermost = outer_; }

InterruptCheck* InterruptCheck::of_this_thread() { return innermost; }

void InterruptCheck::check() {
  if (innermost == this && !stopped_.load(std::memory_order_relaxed) &&
      os::milliseconds() >= due_) {
    innermost = nullptr;  // A signal's handler may make calls of its own.
    stopped_.store(wanted_(), std::memory_order_relaxed);
    innermost = this;
    due_ = os::milliseconds() + kMillisecondsApart;
  }
  if (stopped_.load(std::memory_order_relaxed)) throw Interrupted("the call was interrupted");
}

}  // namespace faltung
