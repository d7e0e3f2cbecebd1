// Scratch memory that is reused between calls, because faulting in fresh pages costs about as much
// as transforming them.
#pragma once

#include <cstddef>
#include <memory>

namespace faltung {

// Page-aligned, uninitialised memory, on huge pages where the system grants them.
class Pages {
 public:
  Pages() = default;
  explicit Pages(std::size_t bytes);  // Throws MemoryError.

  std::byte* data() const { return data_; }
  std::size_t size() const { return size_; }

 private:
  struct Unmap {
    std::size_t bytes;
    void operator()(void* mapping) const;
  };

  std::unique_ptr<void, Unmap> mapping_{nullptr, Unmap{0}};
  std::byte* data_ = nullptr;
  std::size_t size_ = 0;
};

// Borrows a block from the process's arena for as long as it lives. The arena keeps one block for
// each call that ran at the same time as others, and at most 1 GiB of idle ones.
class ArenaLease {
 public:
  explicit ArenaLease(std::size_t bytes);  // Throws MemoryError.
  ~ArenaLease();
  ArenaLease(const ArenaLease&) = delete;
  ArenaLease& operator=(const ArenaLease&) = delete;

  std::byte* data() const { return block_.data(); }

 private:
  Pages block_;
};

}  // namespace faltung
