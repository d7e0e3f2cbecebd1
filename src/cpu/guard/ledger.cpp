#include "cpu/guard/ledger.h"

#include <cmath>

#include "cpu/cost/cost.h"
#include "runtime/relaxed.h"

namespace faltung::cpu {

Index Ledger::entries_for(const Problem& problem) {
  constexpr Index kLeastSide = 16;
  const TileGrid finest = TileGrid::of_outputs(problem, kLeastSide, kLeastSide);
  const double room = std::min(0x1p16, static_cast<double>(problem.max_workspace) / 1024);
  return static_cast<Index>(std::max(
      1.0, std::min(real(problem.groups * problem.out_channels) * real(finest.tiles()), room)));
}

Ledger::Ledger(const Problem& problem, const TileGrid& regions, Entry* entries, Index capacity)
    : regions_(regions),
      entries_(entries),
      filters_(problem.out_channels),
      in_image_(regions.rows.tiles() * regions.cols.tiles()),
      in_group_(regions.tiles()),
      sharing_(ceil_div(problem.groups * in_group_ * filters_, capacity)),
      used_(ceil_div(problem.groups * in_group_ * filters_, sharing_)) {
  std::fill_n(entries_, used_, Entry{});
}

template <class Visit>
void Ledger::for_each_region(const Tile& tile, Index group, const Visit& visit) const {
  const Index first = group * in_group_ + tile.image * in_image_;
  if (in_image_ == 1) return visit(first);
  const auto touched = [](const AxisTiling& axis, const Samples& outputs) {
    const Index start = axis.tile_of(outputs.first);
    return Range{start, axis.tile_of(outputs.at(outputs.count - 1)) - start + 1};
  };
  const Range rows = touched(regions_.rows, tile.rows);
  const Range cols = touched(regions_.cols, tile.cols);
  for (Index row = rows.first; row < rows.end(); ++row) {
    for (Index col = cols.first; col < cols.end(); ++col)
      visit(first + row * regions_.cols.tiles() + col);
  }
}

void Ledger::note(const Tile& tile, Index group, Index first_filter, std::span<const double> errors,
                  const Peak& inputs) const {
  for_each_region(tile, group, [&](Index region) {
    for (Index i = 0; i < std::ssize(errors); ++i)
      raise(region, first_filter + i, {errors[i], inputs.negative, inputs.size});
  });
}

void Ledger::discard(const Tile& tile, Index group) const {
  for_each_region(tile, group, [&](Index region) {
    for (Index filter = 0; filter < filters_; ++filter) raise(region, filter, {HUGE_VAL, true, 0});
  });
}

void Ledger::raise(Index region, Index filter, Estimate estimate) const {
  Entry& entry = entry_of(region, filter);
  if (estimate.negative) Relaxed(entry.negative).raise_to(1);
  Relaxed(entry.error).raise_to(std::bit_cast<std::uint64_t>(estimate.error));
  Relaxed(entry.peak)
      .raise_to(static_cast<std::uint32_t>(std::bit_cast<std::uint64_t>(estimate.peak) >> 32));
}

void Ledger::discard_all() const {
  std::fill_n(entries_, used_, Entry{std::bit_cast<std::uint64_t>(HUGE_VAL), 1, 0});
}

bool Ledger::is_clean(Index region) const {
  Index filter = 0;
  while (filter < filters_ && entry_of(region, filter).error == 0) ++filter;
  return filter == filters_;
}

bool Ledger::is_clean() const {
  return std::all_of(entries_, entries_ + used_, [](Entry entry) { return entry.error == 0; });
}

}  // namespace faltung::cpu
