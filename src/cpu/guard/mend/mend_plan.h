// The regions of a guarded plan, the tools that mend one, and their memory.
#pragma once

#include <memory>
#include <optional>

#include "cpu/guard/guarded.h"
#include "cpu/guard/mend/judge.h"
#include "cpu/guard/watch.h"
#include "cpu/kernels/guard/levels.h"
#include "cpu/kernels/guard/lone_sums.h"

namespace faltung::cpu {

struct Tool {
  std::unique_ptr<const Executable> plan;  // Null if none fits.
  double cycles = HUGE_VAL;

  const Watchable& watchable() const { return static_cast<const Watchable&>(*plan); }
};

// The guarded algorithm in the problem's own arithmetic, and for float32 also in float64.
enum Width { kNarrow, kWide };

struct MendPlan {
  // As many of the workers as there is room for.
  int helpers(int workers) const;
  std::size_t workspace_bytes(int workers) const { return bytes_for(helpers(workers)); }
  std::size_t bytes_for(int helpers) const;

  // A transform's work on the weights is kept only where several regions can share it.
  std::size_t prepared_bytes(Width width) const {
    const Tool& tool = transforms.at(width);
    return tool.plan && shape.grid.tiles() > 1 ? tool.plan->prepared_bytes() : 0;
  }

  Problem problem;
  Exposure exposure;
  RegionShape shape;
  // None if not even a small region fits the workspace. `direct` is then for the whole problem.
  std::optional<Lenses> lenses = {};
  Tally tally = {};
  bool shared = false;           // All workers take each region together.
  bool sums_magnitudes = false;  // Whether it has room to find S itself by a transform.
  std::array<Tool, 2> transforms = {};
  Tool direct = {};
};

// Memory that ordinary data never touches, but for the judge's.
template <class T>
struct MendBuffers {
  MendBuffers(const MendPlan& plan, const Lenses& lenses, int workers, Carver&& carver)
      : judge(lenses, plan.problem.out_channels, workers, carver) {
    const RegionShape& shape = plan.shape;
    const Problem& part = shape.part;
    const Index filters = part.out_channels;
    doubts = carver.take<Doubt<T>>(filters);
    open = carver.take<Index>(filters);
    entries = carver.take<Ledger::Entry>(filters);
    biases = carver.take<T>(filters);
    // A spot at the end reads on, for lanes that it does not keep.
    const Index inputs = part.in_channels * shape.input_plane() + 2 * kMostSpotCols;
    pixels = carver.take<T>(inputs);
    sifted = carver.take<T>(inputs);
    const Index outputs = filters * shape.output_plane();
    sums = carver.take<T>(outputs);
    needs = carver.take<T>(outputs);
    results = carver.take<T>(outputs);
    magnitudes = carver.take<T>(plan.sums_magnitudes ? outputs : 0);
    tap_magnitudes = carver.take<T>(plan.sums_magnitudes ? filters * shape.taps() : 0);
    weights = carver.take<T>(plan.problem.dtype == part.dtype ? 0 : filters * shape.taps());
    for (Level*& each : levels)
      each = carver.take<Level>(std::max(shape.input_plane(), shape.output_plane()));

    turned = carver.take<T>(part.in_channels * shape.turned().channel +
                            (shape.spare_rows() + 1) * shape.turned().row);
    tap_peaks = carver.take<T>(part.in_channels * shape.runs_across() * shape.runs_down());
    peaks = carver.take<T>(part.in_channels * shape.peaks().channel);
    spots = carver.take<std::int32_t>(1 + shape.spots());
    for (const Width width : {kNarrow, kWide})
      prepared.at(width) = carver.take<std::byte>(static_cast<Index>(plan.prepared_bytes(width)));
    workspace = carver.take<std::byte>(0);
    bytes = carver.used();
  }

  JudgeBuffers<T> judge;
  // For each filter.
  Doubt<T>* doubts;
  Index* open;  // The number of its results that are.
  Ledger::Entry* entries;
  T* biases;

  T* pixels;
  T* sifted;
  T* sums;  // Of the last attempt.
  T* needs;
  T* results;
  T* magnitudes;
  T* tap_magnitudes;
  T* weights;  // A group's, if the array has a narrower type.
  std::array<Level*, 2> levels;

  // As in lone_sums.h.
  T* turned;
  T* tap_peaks;
  T* peaks;
  std::int32_t* spots;

  std::array<std::byte*, 2> prepared;
  std::byte* workspace;  // The tools', which takes the rest.
  std::size_t bytes;
};

// Of the plans that keep each error within its window.
Tool best_unmixed(const Problem& problem);

bool has_room_to_mend(const Problem& problem);

// The last three are those of the plan that is guarded.
MendPlan plan_mending(const Problem& problem, OfferFunction offer, const Exposure& exposure,
                      double cycles);

}  // namespace faltung::cpu
