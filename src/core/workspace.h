// Lays buffers out in a plan's workspace.
#pragma once

#include <algorithm>
#include <cstddef>

#include "core/arithmetic.h"
#include "runtime/host.h"

namespace faltung {

// Hands out consecutive buffers, each starting on a cache line. Without memory behind it, it only
// counts, so one function can both size a workspace and carve it up.
class Carver {
 public:
  explicit Carver(std::byte* memory = nullptr) : memory_(memory) {}

  template <class T>
  T* take(Index count) {
    std::byte* start = memory_ == nullptr ? nullptr : memory_ + used_;
    used_ += static_cast<std::size_t>(round_up(count * static_cast<Index>(sizeof(T)), kCacheLine));
    return reinterpret_cast<T*>(start);
  }

  std::size_t used() const { return used_; }

 private:
  std::byte* memory_;
  std::size_t used_ = 0;
};

// Each worker's own bytes, after those that all share. Gaps lie between them, because a processor
// prefetches many strides beyond the end of a loop. It would take lines from the next worker, which
// between two dies costs up to a third of the time.
class Rooms {
 public:
  Rooms() = default;
  Rooms(std::size_t shared, std::size_t each, std::size_t max_workspace)
      : shared_(shared), each_(each) {
    constexpr std::size_t kLeastGap = std::size_t{64} << 10;
    constexpr std::size_t kMostGap = std::size_t{2} << 20;
    // Under a tight limit, more workers are worth more.
    const std::size_t gap =
        std::min(std::clamp(2 * each, kLeastGap, kMostGap), max_workspace / 256);
    pitch_ = each + gap / kCacheLine * kCacheLine;
  }

  std::size_t start(Index worker) const {
    return shared_ + static_cast<std::size_t>(worker) * pitch_;
  }
  std::size_t bytes(Index workers) const { return start(workers - 1) + each_; }

 private:
  std::size_t shared_ = 0;
  std::size_t each_ = 0;
  std::size_t pitch_ = 0;
};

}  // namespace faltung
