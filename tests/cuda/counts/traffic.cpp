#include "traffic.h"

#include <algorithm>
#include <tuple>

namespace emulator {
namespace {

constexpr std::size_t kBanks = 32;
constexpr std::size_t kSector = 32;

template <class T>
void keep_distinct(std::vector<T>& values) {
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
}

}  // namespace

TrafficCounter::TrafficCounter(std::size_t step, std::size_t shared_bytes, const std::byte* device,
                               std::size_t device_bytes)
    : step_(step), shared_bytes_(shared_bytes), device_(device), device_bytes_(device_bytes) {
  observer = this;
}

TrafficCounter::~TrafficCounter() { observer = nullptr; }

bool TrafficCounter::wants_block(std::size_t index) {
  const bool wanted = index % step_ == step_ / 2;
  traffic.blocks += wanted ? 1 : 0;
  return wanted;
}

void TrafficCounter::on_copy(const void* to, const void* from, std::size_t bytes,
                             const void* site) {
  note(to, bytes, site);
  note(from, bytes, site);
}

void TrafficCounter::note(const void* address, std::size_t bytes, const void* site) {
  const auto from = [&](const void* start) {
    return reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(start);
  };
  const bool shared = from(shared_memory()) < shared_bytes_;
  if (!shared && from(device_) >= device_bytes_) return;
  // A card moves a larger struct in parts.
  for (std::size_t part = 0; part < bytes; part += 16) {
    accesses_.push_back({2 * reinterpret_cast<std::uintptr_t>(site) + (shared ? 1 : 0), 0,
                         thread_index.x % 32, from(shared ? shared_memory() : device_) + part,
                         std::min<std::size_t>(16, bytes - part)});
  }
}

// Wide accesses go half or a quarter of the warp at a time, unless they are all the same.
void TrafficCounter::count_banks(std::span<const Access> request) {
  const bool broadcast = std::ranges::all_of(
      request, [&](const Access& each) { return each.offset == request[0].offset; });
  const std::size_t together = broadcast ? 32 : 128 / std::max<std::size_t>(4, request[0].bytes);
  for (std::size_t first = 0; first < 32; first += together) {
    std::vector<std::uintptr_t> words;
    for (const Access& each : request) {
      for (std::size_t at = 0; each.lane - first < together && at < each.bytes; at += 4)
        words.push_back((each.offset + at) / 4);
    }
    keep_distinct(words);
    int turns[kBanks] = {};
    for (const std::uintptr_t word : words) ++turns[word % kBanks];
    traffic.wavefronts += std::ranges::max(turns);
    traffic.needed_wavefronts += words.empty() ? 0 : 1;
  }
}

void TrafficCounter::after_stretch() {
  std::ranges::stable_sort(accesses_, {},
                           [](const Access& each) { return std::tie(each.site, each.lane); });
  for (std::size_t i = 1; i < accesses_.size(); ++i) {
    const Access& before = accesses_[i - 1];
    if (before.site == accesses_[i].site && before.lane == accesses_[i].lane)
      accesses_[i].turn = before.turn + 1;
  }
  const auto request_of = [](const Access& each) { return std::tie(each.site, each.turn); };
  std::ranges::sort(accesses_, {}, request_of);
  std::vector<std::pair<std::uintptr_t, std::size_t>> places;
  for (auto first = accesses_.begin(); first != accesses_.end();) {
    const auto end = std::find_if(first, accesses_.end(), [&](const Access& each) {
      return request_of(each) != request_of(*first);
    });
    if (first->site % 2 == 1) {
      ++traffic.shared_requests;
      count_banks({first, end});
    } else {
      ++traffic.global_requests;
      for (auto each = first; each != end; ++each) places.emplace_back(each->offset, each->bytes);
    }
    first = end;
  }
  accesses_.clear();
  keep_distinct(places);
  std::size_t bytes = 0;
  for (std::size_t i = 0; i < places.size(); ++i) {
    bytes += places[i].second;
    traffic.sectors += i == 0 || places[i].first / kSector != places[i - 1].first / kSector ? 1 : 0;
  }
  traffic.needed_sectors += std::ceil(static_cast<double>(bytes) / kSector);
}

}  // namespace emulator

namespace {

[[gnu::always_inline]] inline void note(const void* address, std::size_t bytes) {
  if (emulator::observer != nullptr)
    static_cast<emulator::TrafficCounter*>(emulator::observer)
        ->note(address, bytes, __builtin_return_address(0));
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier): these are the compiler's names.
#define EMULATOR_HOOKS(bytes)                                                \
  void __tsan_read##bytes(void* address) { note(address, bytes); }           \
  void __tsan_write##bytes(void* address) { note(address, bytes); }          \
  void __tsan_unaligned_read##bytes(void* address) { note(address, bytes); } \
  void __tsan_unaligned_write##bytes(void* address) { note(address, bytes); }

extern "C" {
EMULATOR_HOOKS(1)
EMULATOR_HOOKS(2)
EMULATOR_HOOKS(4)
EMULATOR_HOOKS(8)
EMULATOR_HOOKS(16)
void __tsan_read_range(void* address, std::size_t bytes) { note(address, bytes); }
void __tsan_write_range(void* address, std::size_t bytes) { note(address, bytes); }
void __tsan_init() {}
void __tsan_func_entry(void* /*caller*/) {}
void __tsan_func_exit(void* /*unused*/) {}
void __tsan_vptr_update(void** /*place*/, void* /*table*/) {}
}
// NOLINTEND(bugprone-reserved-identifier)
