// What an algorithm leaves for the guard: how far off the outputs of each region may be.
#pragma once

#include <cstdint>

#include "core/tile_grid.h"

namespace faltung::cpu {

// The worst of the tiles that touch a region.
struct Estimate {
  double error;  // Over a filter's norm. 0 if the outputs are right, and infinite if worthless.
  bool negative;  // Whether any input is.
};

// Regions are numbered [group][tile of the grid]. Neighbours share an entry where memory is short.
class Ledger {
 public:
  struct Entry {
    std::uint64_t error;  // These bits sort as the values do.
    std::uint64_t negative;
  };

  static Index entries_for(const Problem& problem);

  Ledger(const TileGrid& regions, Index groups, Entry* entries, Index capacity);

  void note(const Tile& tile, Index group, Estimate estimate) const;
  void discard_all() const;

  Estimate of(Index region) const;
  bool is_clean() const;

 private:
  void raise(Index region, Estimate estimate) const;

  const TileGrid& regions_;
  Entry* entries_;
  Index in_image_;
  Index in_group_;
  Index sharing_;
  Index used_;
};

}  // namespace faltung::cpu
