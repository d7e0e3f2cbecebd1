#include "cpu/algorithms/watch.h"

#include <array>
#include <atomic>
#include <bit>

#include "cpu/algorithms/cost.h"

namespace faltung::cpu {
namespace {

// reaches(), after a look at three inputs that costs one branch, and a predictable one.
template <class T>
bool has_witness(Planes<const T> planes, Index channels, const Samples& rows, const Samples& cols,
                 T least) {
  if (rows.count <= 0 || cols.count <= 0) return false;
  const auto size = [&](Index col) {
    return std::abs(*planes.at(0, rows.first, cols.at(col)).data);
  };
  return std::max({size(0), size(cols.count >> 1), size(cols.count - 1)}) >= least ||
         reaches(planes, channels, rows, cols, least);
}

}  // namespace

Index Ledger::entries_for(const Problem& problem) {
  constexpr Index kLeastSide = 32;
  const double wanted = real(Regions(problem, kLeastSide, kLeastSide).count);
  const double room = std::min(0x1p16, static_cast<double>(problem.max_workspace) / 512);
  return static_cast<Index>(std::max(1.0, std::min(wanted, room)));
}

Ledger::Ledger(const Regions& regions, std::uint64_t* entries, Index capacity)
    : regions_(regions),
      entries_(entries),
      sharing_(ceil_div(regions.count, capacity)),
      used_(ceil_div(regions.count, sharing_)) {
  std::fill_n(entries_, used_, 0);
}

void Ledger::note(const Tile& tile, Index group, double peak) const {
  const auto bits = std::bit_cast<std::uint64_t>(peak);  // These sort as the values do.
  const Index first = group * regions_.in_group + tile.image * regions_.down * regions_.across;
  const Index last_row = tile.rows.at(tile.rows.count - 1) / regions_.height;
  const Index last_col = tile.cols.at(tile.cols.count - 1) / regions_.width;
  for (Index row = tile.rows.first / regions_.height; row <= last_row; ++row) {
    for (Index col = tile.cols.first / regions_.width; col <= last_col; ++col) {
      const std::atomic_ref entry(entries_[(first + row * regions_.across + col) / sharing_]);
      std::uint64_t seen = entry.load(std::memory_order_relaxed);
      while (seen < bits && !entry.compare_exchange_weak(seen, bits, std::memory_order_relaxed)) {
      }
    }
  }
}

double Ledger::peak_of(Index region) const {
  return std::bit_cast<double>(entries_[region / sharing_]);
}

bool Ledger::is_clean() const {
  return std::all_of(entries_, entries_ + used_, [](std::uint64_t entry) { return entry == 0; });
}

bool Watch::inspect(const Tile& tile, Range groups, const Peak* peaks) const {
  return problem_.dtype == DType::float32 ? inspect_as<float>(tile, groups, peaks)
                                          : inspect_as<double>(tile, groups, peaks);
}

template <class Stored>
bool Watch::inspect_as(const Tile& tile, Range groups, const Peak* peaks) const {
  struct Suspect {
    Index lane;
    const Stored* planes;
    Stored least;
  };
  std::array<Suspect, kMaxLanes> suspects;
  Index count = 0;
  bool wanted = false;
  const Planes<const Stored> image = input_.as<const Stored>().item(tile.image);
  const double floor = std::max<double>(Arithmetic(problem_.compute_type()).floor(),
                                        std::numeric_limits<Stored>::denorm_min());
  for (Index lane = 0; lane < groups.count; ++lane) {
    const Index group = groups.first + lane;
    const Allowance& allowance = facts_.groups[group];
    if (peaks[lane].size > allowance.ceiling) {
      discard(tile, group);
      continue;
    }
    wanted = true;
    if (peaks[lane].size == 0) continue;  // Zeros transform exactly.
    suspects[count++] = {
        lane, image.at(group * problem_.in_channels).data,
        static_cast<Stored>(std::max(floor, peaks[lane].size * allowance.least_share))};
  }

  const Witnesses down(rows_, tile.rows, problem_.rows.input);
  const Witnesses across(cols_, tile.cols, problem_.cols.input);
  const Index height = down.count();
  const Index width = across.count();
  for (Index row = 0; row < height && count > 0; ++row) {
    const Samples rows = down.at(row);
    for (Index col = 0; col < width; ++col) {
      const Samples cols = across.at(col);
      for (Index index = count - 1; index >= 0; --index) {
        Suspect& suspect = suspects[index];
        if (has_witness({suspect.planes, image.stride}, problem_.in_channels, rows, cols,
                        suspect.least)) {
          continue;
        }
        ledger_.note(tile, groups.first + suspect.lane, peaks[suspect.lane].size);
        suspect = suspects[--count];
      }
    }
  }
  return wanted;
}

}  // namespace faltung::cpu
