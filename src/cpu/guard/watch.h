// The part of the guard that algorithms see. One that mixes a tile's values reports the tile's
// largest input and sums while it has them in the cache. That gives an estimate of the tile's error,
// against which the outputs are judged afterwards.
#pragma once

#include <cmath>

#include "core/algorithm.h"
#include "cpu/guard/ledger.h"
#include "cpu/guard/survey.h"
#include "cpu/io/planes.h"
#include "cpu/io/typed.h"
#include "cpu/kernels/guard/scan.h"

namespace faltung::cpu {

// How an algorithm mixes values.
struct Exposure {
  Smear smear;  // All zero if it keeps errors within their windows.
  DType sums;
  double points;  // In one transform.
  Index rows;     // Outputs of one phase that it does best together.
  Index cols;

  bool mixes() const { return smear.norm > 0; }
  double ceiling(const GroupSize& group) const {
    return Arithmetic(sums).ceiling(group.largest_total, points);
  }
};

inline Exposure exposure_of(const TileGrid& grid, Smear smear, DType sums, double points) {
  return {smear, sums, points, grid.rows.tile_outputs(), grid.cols.tile_outputs()};
}

class Watch {
 public:
  // An energy, times `scale`, is the sum of the squares of so many sums without their bias.
  struct Energies {
    double scale;
    double sums;
  };

  // With `input`, it gives up tiles whose outputs would nearly all fail.
  Watch(const Problem& problem, const Exposure& exposure, const Survey& survey,
        const Ledger& ledger, const Tensor<const void>* input = nullptr)
      : problem_(problem),
        exposure_(exposure),
        arithmetic_(exposure.sums),
        survey_(survey),
        ledger_(ledger),
        input_(input) {}

  // False if the tile need not be finished.
  bool admit(const Tile& tile, Index group, const Peak& inputs) const;

  // With the largest energy of each of some output channels. For float and double.
  template <class T>
  void report(const Tile& tile, Index group, const Peak& inputs, Range channels, const T* largest,
              Energies energies) const;

  void discard(const Tile& tile, Index group) const { ledger_.note(tile, group, {HUGE_VAL, true}); }

 private:
  bool is_hopeless(const Tile& tile, Index group, const Peak& inputs) const;

  const Problem& problem_;
  Exposure exposure_;
  Arithmetic arithmetic_;
  Survey survey_;
  const Ledger& ledger_;
  const Tensor<const void>* input_;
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
