// Counts what a card's memory system would see of the kernels that the emulator runs.
//
// They are compiled for ThreadSanitizer, but call the hooks of traffic.cpp in place of its library.
// The lanes' n-th accesses from one place in the code, between two barriers, are one request. That
// is exact where a warp keeps together.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "internals.h"

namespace emulator {

struct Traffic {
  double blocks = 0;
  double global_requests = 0;
  // Those of 32 bytes that a warp touches between two barriers, and that its bytes would fill.
  double sectors = 0;
  double needed_sectors = 0;
  double shared_requests = 0;
  // Turns of the 32 banks, and as many as the requests' widths need.
  double wavefronts = 0;
  double needed_wavefronts = 0;
};

class TrafficCounter final : public Observer {
 public:
  // Every `step`-th block runs, from the middle of the first so many on.
  TrafficCounter(std::size_t step, std::size_t shared_bytes, const std::byte* device,
                 std::size_t device_bytes);
  ~TrafficCounter() override;
  TrafficCounter(const TrafficCounter&) = delete;
  TrafficCounter& operator=(const TrafficCounter&) = delete;

  bool wants_block(std::size_t index) override;
  void on_copy(const void* to, const void* from, std::size_t bytes, const void* site) override;
  void after_stretch() override;
  void note(const void* address, std::size_t bytes, const void* site);

  Traffic traffic;

 private:
  struct Access {
    std::uintptr_t site;  // With whether it is in shared memory as the lowest bit.
    std::uint32_t turn;
    std::uint32_t lane;
    std::uintptr_t offset;
    std::size_t bytes;
  };

  void count_banks(std::span<const Access> request);

  std::size_t step_;
  std::size_t shared_bytes_;
  const std::byte* device_;
  std::size_t device_bytes_;
  std::vector<Access> accesses_;
};

}  // namespace emulator
