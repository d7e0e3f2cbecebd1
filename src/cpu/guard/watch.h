// The part of the guard that algorithms see. One that mixes a tile's values reports the tile's
// largest input and sums while it has them in the cache. That gives an estimate of the tile's
// error, against which the outputs are judged afterwards.
#pragma once

#include <array>
#include <cmath>

#include "core/algorithm.h"
#include "cpu/guard/ledger.h"
#include "cpu/guard/survey.h"
#include "cpu/io/planes.h"
#include "cpu/io/typed.h"
#include "cpu/kernels/guard/scan.h"

namespace faltung::cpu {

// What an algorithm puts in a Sighting beside its sums.
enum class Sight { nothing, gains, spreads };

// How an algorithm mixes values.
struct Exposure {
  Smear smear;  // All zero if it keeps errors within their windows.
  DType sums;
  double points;  // In one transform.
  Index rows;     // Outputs of one phase that it does best together.
  Index cols;
  Sight sight = Sight::nothing;
  bool vouches = false;  // Whether it bounds each output's S by itself, however sparse the input.

  bool mixes() const { return smear.norm > 0; }
  double ceiling(const GroupSize& group) const {
    return Arithmetic(sums).ceiling(group.largest_total, points);
  }
};

inline Exposure exposure_of(const TileGrid& grid, Smear smear, DType sums, double points,
                            Sight sight) {
  return {smear, sums, points, grid.rows.tile_outputs(), grid.cols.tile_outputs(), sight};
}

// What an algorithm has seen of a tile's sums, without their bias, for up to kMaxLanes filters.
template <class T>
struct Sighting {
  const T* energies;  // The largest of each, which times `scale` is the sum of the squares
  double scale;
  double sums;  // of so many sums.
  // Smear's last two sizes, where the algorithm knows better than their bounds: the filter's gain,
  // and the square of what stands for each filter's norm times the largest input.
  double gain = HUGE_VAL;
  const T* spreads = nullptr;
};

enum class Prospect {
  calm,
  glare,  // A few bright inputs would fail the outputs of a faint ground.
  unfit,  // An input is not finite or could overflow, or all are near underflow.
};

class Watch {
 public:
  // The algorithm's own run has a tally. Tiles whose outputs would nearly all fail are then given
  // up.
  Watch(const Problem& problem, const Tensor<const void>& input, const Exposure& exposure,
        const Survey& survey, const Ledger& ledger, const Tally* tally = nullptr)
      : problem_(problem),
        input_(input),
        exposure_(exposure),
        arithmetic_(exposure.sums),
        survey_(survey),
        ledger_(ledger),
        tally_(tally) {}

  // False if the tile need not be finished. It may add to what is known of the inputs.
  bool admit(const Tile& tile, Index group, Peak& inputs) const;

  template <class T>
  void report(const Tile& tile, Index group, const Peak& inputs, Range channels,
              const Sighting<T>& sighting) const {
    std::array<double, kMaxLanes> errors;
    if (estimate(inputs, channels, sighting, errors.data()))
      note(tile, group, inputs, channels, errors.data());
  }

  // The halves of that, for an algorithm that clears some errors between them. Each is over its
  // filter's norm, or 0 where the outputs are right. False if all are. For float and double.
  template <class T>
  bool estimate(const Peak& inputs, Range channels, const Sighting<T>& sighting,
                double* errors) const;
  void note(const Tile& tile, Index group, const Peak& inputs, Range channels,
            const double* errors) const {
    ledger_.note(tile, group, channels.first - group * problem_.out_channels,
                 {errors, static_cast<std::size_t>(channels.count)}, inputs);
  }

  // What S must reach for an error to be cleared. Infinite if no S would do.
  double least_sum(Index channel, double error) const;
  // Whether this is the algorithm's own run, and not a part of the mending.
  bool is_first_run() const { return tally_ != nullptr; }

  void discard(const Tile& tile, Index group) const { ledger_.discard(tile, group); }

  // Before any run.
  Prospect foresee(const Tile& tile, Index group) const;
  double least_error(const Peak& inputs, const FilterSize& filter) const;

 private:
  static constexpr Index kLooks = 16;

  struct Glance {
    Index bright = 0;
    Index zeros = 0;
    bool whole = true;

    bool is_dark() const { return bright <= kLooks / 8; }
  };

  bool is_promising(const Tile& tile, Index group, Peak& inputs) const;
  Glance glance(const Tile& tile, Index group, double least) const;
  Peak measure(const Tile& tile, Index group) const;

  const Problem& problem_;
  Tensor<const void> input_;
  Exposure exposure_;
  Arithmetic arithmetic_;
  Survey survey_;
  const Ledger& ledger_;
  const Tally* tally_;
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

}  // namespace faltung::cpu
