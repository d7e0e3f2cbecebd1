#include "cpu/guard/ledger.h"

#include <atomic>
#include <bit>
#include <cmath>

#include "cpu/cost/cost.h"

namespace faltung::cpu {

Index Ledger::entries_for(const Problem& problem) {
  constexpr Index kLeastSide = 16;
  const TileGrid finest = TileGrid::of_outputs(problem, kLeastSide, kLeastSide);
  const double room = std::min(0x1p16, static_cast<double>(problem.max_workspace) / 1024);
  return static_cast<Index>(
      std::max(1.0, std::min(real(problem.groups) * real(finest.tiles()), room)));
}

Ledger::Ledger(const TileGrid& regions, Index groups, Entry* entries, Index capacity)
    : regions_(regions),
      entries_(entries),
      in_image_(regions.rows.tiles() * regions.cols.tiles()),
      in_group_(regions.tiles()),
      sharing_(ceil_div(groups * in_group_, capacity)),
      used_(ceil_div(groups * in_group_, sharing_)) {
  std::fill_n(entries_, used_, Entry{});
}

void Ledger::note(const Tile& tile, Index group, Estimate estimate) const {
  const Index first = group * in_group_ + tile.image * in_image_;
  if (in_image_ == 1) return raise(first, estimate);
  const auto touched = [](const AxisTiling& axis, const Samples& outputs) {
    const Index start = axis.tile_of(outputs.first);
    return Range{start, axis.tile_of(outputs.at(outputs.count - 1)) - start + 1};
  };
  const Range rows = touched(regions_.rows, tile.rows);
  const Range cols = touched(regions_.cols, tile.cols);
  for (Index row = rows.first; row < rows.end(); ++row) {
    for (Index col = cols.first; col < cols.end(); ++col)
      raise(first + row * regions_.cols.tiles() + col, estimate);
  }
}

void Ledger::raise(Index region, Estimate estimate) const {
  Entry& entry = entries_[sharing_ == 1 ? region : region / sharing_];
  if (estimate.negative) std::atomic_ref(entry.negative).store(1, std::memory_order_relaxed);
  const auto bits = std::bit_cast<std::uint64_t>(estimate.error);
  const std::atomic_ref error(entry.error);
  std::uint64_t seen = error.load(std::memory_order_relaxed);
  while (seen < bits && !error.compare_exchange_weak(seen, bits, std::memory_order_relaxed)) {
  }
}

void Ledger::discard_all() const {
  std::fill_n(entries_, used_, Entry{std::bit_cast<std::uint64_t>(HUGE_VAL), 1});
}

Estimate Ledger::of(Index region) const {
  const Entry& entry = entries_[sharing_ == 1 ? region : region / sharing_];
  return {std::bit_cast<double>(entry.error), entry.negative != 0};
}

bool Ledger::is_clean() const {
  return std::all_of(entries_, entries_ + used_, [](Entry entry) { return entry.error == 0; });
}

}  // namespace faltung::cpu
