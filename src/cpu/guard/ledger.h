// What an algorithm leaves for the guard: how far off the outputs of each region may be.
#pragma once

#include <bit>
#include <cstdint>
#include <span>

#include "core/tile_grid.h"
#include "cpu/simd/extremes.h"

namespace faltung::cpu {

// For one filter, the worst of the tiles that touch a region.
struct Estimate {
  double error;   // Over the filter's norm. 0 if the outputs are right, and infinite if worthless.
  bool negative;  // Whether any input is.
  double peak;    // About the largest input, which may lie outside the region.
};

// Regions are numbered [group][tile of the grid], and each has an entry for each of its filters.
// Neighbours share one where memory is short.
class Ledger {
 public:
  struct Entry {
    std::uint64_t error;  // These bits sort as the values do.
    std::uint32_t negative;
    std::uint32_t peak;  // The high word.
  };

  static Index entries_for(const Problem& problem);

  Ledger(const Problem& problem, const TileGrid& regions, Entry* entries, Index capacity);

  // With an error for each of some of the group's filters.
  void note(const Tile& tile, Index group, Index first_filter, std::span<const double> errors,
            const Peak& inputs) const;
  void discard(const Tile& tile, Index group) const;
  void discard_all() const;

  // Clears one entry, for a ledger in which none is shared.
  bool is_shared() const { return sharing_ > 1; }
  void acquit(Index region, Index filter) const { entry_of(region, filter) = {}; }

  Estimate of(Index region, Index filter) const {
    const Entry& entry = entry_of(region, filter);
    return {std::bit_cast<double>(entry.error), entry.negative != 0,
            std::bit_cast<double>(std::uint64_t{entry.peak} << 32)};
  }
  bool is_clean(Index region) const;
  bool is_clean() const;

 private:
  Entry& entry_of(Index region, Index filter) const {
    const Index index = region * filters_ + filter;
    return entries_[sharing_ == 1 ? index : index / sharing_];
  }
  void raise(Index region, Index filter, Estimate estimate) const;
  template <class Visit>
  void for_each_region(const Tile& tile, Index group, const Visit& visit) const;

  const TileGrid& regions_;
  Entry* entries_;
  Index filters_;
  Index in_image_;
  Index in_group_;
  Index sharing_;
  Index used_;
};

}  // namespace faltung::cpu
