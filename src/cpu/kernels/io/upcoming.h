// Memory that kernels should draw into the cache, evenly, while they compute.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/arithmetic.h"
#include "runtime/host.h"

namespace faltung::cpu {

// A walk over the cache lines of a grid of runs of bytes. It keeps pace with the work that it is
// told of, in whatever unit the kernel and its caller agree on.
class Upcoming {
 public:
  struct Repeat {
    Index count = 1;
    Index bytes = 0;
  };

  Upcoming() = default;
  Upcoming(const void* first, Index run_bytes, Repeat inner, Repeat outer)
      : run_(reinterpret_cast<std::uintptr_t>(first)),
        run_bytes_(run_bytes),
        inner_(inner),
        outer_(outer) {
    start_run();
  }

  // Sets the pace, so as to finish with this much work.
  Upcoming& during(Index work) {
    pace_ = ceil_div((run_bytes_ + kCacheLine) * inner_.count * outer_.count * kFine,
                     std::max<Index>(1, work));
    return *this;
  }

  void advance(Index work) {
    owed_ += work * pace_;
    if (owed_ > 0) catch_up();
  }

  void fetch_now() { during(1).advance(1); }

 private:
  static constexpr Index kFine = 16;  // Parts of a byte.

  [[gnu::noinline]] void catch_up() {
    while (owed_ > 0) {
      std::uintptr_t at = at_;
      const std::uintptr_t end = std::min<std::uintptr_t>(end_, at + ceil_div(owed_, kFine));
      for (; at < end; at += kCacheLine) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr): a prefetch may miss every array.
        __builtin_prefetch(reinterpret_cast<const void*>(at), 0, 2);
      }
      owed_ -= static_cast<Index>(at - at_) * kFine;
      at_ = at;
      if (at >= end_) next_run();
    }
  }

  void start_run() {
    at_ = run_ - run_ % kCacheLine;
    end_ = run_ + run_bytes_;
  }

  void next_run() {
    run_ += inner_.bytes;
    if (++inner_done_ == inner_.count) {
      inner_done_ = 0;
      run_ += outer_.bytes - inner_.count * inner_.bytes;
      if (--outer_.count == 0) owed_ = pace_ = 0;
    }
    start_run();
  }

  std::uintptr_t run_ = 0;
  std::uintptr_t at_ = 0;
  std::uintptr_t end_ = 0;
  Index run_bytes_ = 0;
  Repeat inner_{0, 0};
  Repeat outer_{0, 0};
  Index inner_done_ = 0;
  Index pace_ = 0;
  Index owed_ = 0;
};

// What one call of a kernel prefetches. Either may be null.
struct Lookahead {
  Upcoming* first = nullptr;
  Upcoming* second = nullptr;

  void advance(Index work) const {
    if (first != nullptr) first->advance(work);
    if (second != nullptr) second->advance(work);
  }
};

}  // namespace faltung::cpu
