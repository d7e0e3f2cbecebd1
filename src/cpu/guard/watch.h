// The part of the guard that algorithms see. One that mixes a tile's values reports each tile's
// peak while it has the tile in the cache. Tiles that cannot be trusted are noted in a ledger, and
// cpu/guard/ mends them afterwards.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <utility>

#include "core/algorithm.h"
#include "core/promise.h"
#include "cpu/io/planes.h"
#include "cpu/io/typed.h"
#include "cpu/kernels/guard/scan.h"

namespace faltung::cpu {

// What one group's filters allow.
struct Allowance {
  double ceiling;  // As Arithmetic has these two.
  double least_share;
  double largest_total;
  double harmless;  // The error of inputs up to this is too small to make an output overflow.
  bool scalable;    // Whether inputs may be brought under the ceiling by a power of two.
};

struct FilterFacts {
  const Allowance* groups;
  const Magnitudes* outputs;
};

// Rectangles of one group's outputs, which are mended one at a time.
struct Regions {
  Regions(const Problem& problem, Index most_rows, Index most_cols)
      : height(most_rows),
        width(most_cols),
        down(ceil_div(problem.rows.output(), height)),
        across(ceil_div(problem.cols.output(), width)),
        in_group(problem.batch * down * across),
        count(problem.groups * in_group) {}

  Index height;
  Index width;
  Index down;
  Index across;
  Index in_group;
  Index count;  // [group][image][row][col]
};

// For each region, the peak of the worst doubted tile that touches it: 0 if there is none, and
// infinity if its results are worthless. Neighbours share an entry where memory is short.
class Ledger {
 public:
  static Index entries_for(const Problem& problem);

  Ledger(const Regions& regions, std::uint64_t* entries, Index capacity);

  void note(const Tile& tile, Index group, double peak) const;
  double peak_of(Index region) const;
  bool is_clean() const;

 private:
  const Regions& regions_;
  std::uint64_t* entries_;
  Index sharing_;
  Index used_;
};

class Watch {
 public:
  Watch(const Problem& problem, const Operands& operands, FilterFacts facts, const Ledger& ledger)
      : problem_(problem),
        input_(operands.input),
        facts_(facts),
        ledger_(ledger),
        rows_(problem.rows),
        cols_(problem.cols) {}

  // Takes a peak for each of up to kMaxLanes groups. False if the tile need not be finished.
  bool inspect(const Tile& tile, Range groups, const Peak* peaks) const;

  void discard(const Tile& tile, Index group) const { ledger_.note(tile, group, HUGE_VAL); }

  // If so, a sum below zero is a rounding error, which the algorithm must raise to zero.
  bool is_non_negative(const Peak& inputs, Index output_channel) const {
    return !inputs.negative && !facts_.outputs[output_channel].negative;
  }

 private:
  template <class Stored>
  bool inspect_as(const Tile& tile, Range groups, const Peak* peaks) const;

  const Problem& problem_;
  Tensor<const void> input_;
  FilterFacts facts_;
  const Ledger& ledger_;
  Phases rows_;
  Phases cols_;
  std::pair<ScanKernels<float>, ScanKernels<double>> scans_{scan_kernels<float>(),
                                                            scan_kernels<double>()};
};

// The least sums of a vector's lanes.
template <class T>
class Floors {
 public:
  void raise(Index lane) {
    if (!std::exchange(any_, true)) lanes_.fill(-std::numeric_limits<T>::infinity());
    lanes_.at(lane) = 0;
  }
  const T* vector() const { return any_ ? lanes_.data() : nullptr; }

 private:
  std::array<T, kMaxLanes> lanes_;
  bool any_ = false;
};

// How an algorithm mixes values.
struct Exposure {
  Smear smear;
  double points;  // In one transform.
  Index rows;     // Adjacent outputs that it does best together.
  Index cols;
};

class Watchable : public Executable {
 public:
  virtual Exposure exposure() const = 0;

  // `watch` may be null.
  virtual void run_watched(const Operands& operands, const Context& context,
                           const Watch* watch) const = 0;

  void run(const Operands& operands, const Context& context) const final {
    run_watched(operands, context, nullptr);
  }
};

inline Exposure exposure_of(const TileGrid& grid, Smear smear, double points) {
  return {smear, points, grid.rows.tile_outputs() * grid.rows.output_phases(),
          grid.cols.tile_outputs() * grid.cols.output_phases()};
}

}  // namespace faltung::cpu
