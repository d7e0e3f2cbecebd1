// Lays buffers out in a plan's workspace.
#pragma once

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

}  // namespace faltung
