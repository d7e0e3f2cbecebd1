#include "runtime/arena.h"

#include <algorithm>
#include <mutex>
#include <utility>
#include <vector>

#include "faltung/error.h"
#include "runtime/message.h"
#include "runtime/os/os.h"
#include "runtime/per_process.h"

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>  // Its macros do nothing outside AddressSanitizer.
#else
#define ASAN_POISON_MEMORY_REGION(address, bytes) ((void)(address), (void)(bytes))
#define ASAN_UNPOISON_MEMORY_REGION(address, bytes) ((void)(address), (void)(bytes))
#endif

namespace faltung {
namespace {

constexpr std::size_t kHugePage = std::size_t{2} << 20;
constexpr std::size_t kSmallBlock = std::size_t{256} << 10;  // Below this, ordinary pages do.
constexpr std::size_t kMaxIdleBytes = std::size_t{1} << 30;
constexpr std::size_t kMaxIdleBlocks = 64;

Pages scratch_pages(std::size_t bytes) {
  Pages block(bytes);
  // A child starts its own arena, and sharing these pages would make the parent copy each on write.
  os::drop_in_forked_children(block.data(), block.size());
  return block;
}

class Arena {
 public:
  Arena() { idle_.reserve(kMaxIdleBlocks); }

  // The smallest idle block that is large enough. Failing that, a new one replaces the largest.
  Pages take(std::size_t bytes) {
    Pages block;
    {
      const std::lock_guard lock(mutex_);
      if (!idle_.empty()) {
        const auto found = std::min(first_of_at_least(bytes), idle_.end() - 1);
        block = std::move(*found);
        idle_.erase(found);
        idle_bytes_ -= block.size();
      }
    }
    if (block.size() >= bytes) return block;
    block = Pages();
    try {
      return scratch_pages(bytes);
    } catch (const MemoryError&) {
      const std::lock_guard lock(mutex_);  // The idle blocks may be what is in the way.
      idle_.clear();
      idle_bytes_ = 0;
    }
    return scratch_pages(bytes);
  }

  void give_back(Pages block) {
    const std::lock_guard lock(mutex_);
    if (idle_.size() == kMaxIdleBlocks || idle_bytes_ + block.size() > kMaxIdleBytes) return;
    idle_bytes_ += block.size();
    const auto place = first_of_at_least(block.size());
    idle_.insert(place, std::move(block));
  }

 private:
  std::vector<Pages>::iterator first_of_at_least(std::size_t bytes) {
    return std::find_if(idle_.begin(), idle_.end(),
                        [&](const Pages& block) { return block.size() >= bytes; });
  }

  std::mutex mutex_;
  std::vector<Pages> idle_;  // Smallest first.
  std::size_t idle_bytes_ = 0;
};

}  // namespace

Pages::Pages(std::size_t bytes) {
  const bool huge = bytes > kSmallBlock;
  size_ = huge ? (bytes + kHugePage - 1) / kHugePage * kHugePage : kSmallBlock;
  // Only aligned stretches can become huge pages.
  std::size_t mapped = size_ + (huge ? kHugePage : 0);
  void* start = os::map_pages(mapped);
  if (start == nullptr) {
    throw MemoryError(message("cannot allocate ", bytes, " bytes of scratch memory"));
  }
  mapping_ = {start, Unmap{mapped}};
  data_ = static_cast<std::byte*>(huge ? std::align(kHugePage, size_, start, mapped) : start);
  if (huge) os::prefer_huge_pages(data_, size_);
}

void Pages::Unmap::operator()(void* mapping) const {
  ASAN_UNPOISON_MEMORY_REGION(mapping, bytes);
  os::unmap_pages(mapping, bytes);
}

ArenaLease::ArenaLease(std::size_t bytes)
    : block_(per_process<Arena>().take(std::max<std::size_t>(bytes, 1))) {
  ASAN_UNPOISON_MEMORY_REGION(block_.data(), bytes);
  ASAN_POISON_MEMORY_REGION(block_.data() + bytes, block_.size() - bytes);
}

ArenaLease::~ArenaLease() { per_process<Arena>().give_back(std::move(block_)); }

}  // namespace faltung
