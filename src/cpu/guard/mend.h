// The guard's slow path, which puts right the regions in a ledger.
//
// A region's inputs are staged, and each output gets the level of the largest input in its window.
// That settles zeros, NaNs, and outputs that the first run got right. The others are done faintest
// first, in layers: the algorithm runs again on the inputs that are not too bright for them. A few
// bright inputs are added directly, a few faint outputs are summed directly, and the whole region
// is, if all that would cost more.
#pragma once

#include <memory>

#include "core/workspace.h"
#include "cpu/guard/guarded.h"
#include "cpu/guard/watch.h"
#include "cpu/kernels/guard/levels.h"

namespace faltung::cpu {

// Finite ones. They are added in one running sum, whose error grows with their number.
inline constexpr Index kMostOutliers = 512;

struct MendPlan {
  struct Tool {
    std::unique_ptr<const Executable> plan;  // Null if none fits.
    double cycles = HUGE_VAL;
  };

  // As many of the workers as there is room for.
  int helpers(int workers) const;
  std::size_t workspace_bytes(int workers) const { return bytes_for(helpers(workers)); }
  std::size_t bytes_for(int helpers) const;

  // The layers' work on the weights is kept only where several regions can share it.
  std::size_t prepared_bytes() const {
    return layer.plan && regions.in_group > 1 ? layer.plan->prepared_bytes() : 0;
  }

  Index plane_pixels() const { return part.rows.input * part.cols.input; }
  Index plane_outputs() const { return regions.height * regions.width; }

  Problem problem;
  Exposure exposure;  // The worse of the first run's and the layers'.
  Regions regions;
  // One region as a problem of its own: dense, in the type of the sums, and with no padding.
  Problem part;
  // Otherwise not even a small region fits the workspace, and `direct` redoes the whole problem.
  bool staged = true;
  bool shared = false;  // All workers take each region together.
  Tool layer = {};
  Tool direct = {};
};

// `T` is the scalar type, or std::byte to count bytes alone.
template <class T>
struct MendBuffers {
  MendBuffers(const MendPlan& plan, Carver& carver) {
    const Index each = static_cast<Index>(size_of(plan.part.dtype) / sizeof(T));
    const Index inputs = each * plan.part.in_channels * plan.plane_pixels();
    const Index outputs = each * plan.part.out_channels * plan.plane_outputs();
    pixels = carver.take<T>(inputs);
    sifted = carver.take<T>(inputs);
    sums = carver.take<T>(outputs);
    layer = carver.take<T>(outputs);
    const Index taps = plan.part.in_channels * plan.part.rows.kernel * plan.part.cols.kernel;
    weights = carver.take<T>(
        plan.problem.dtype == plan.part.dtype ? 0 : each * plan.part.out_channels * taps);
    levels = carver.take<Level>(plan.plane_pixels());
    spare_levels = carver.take<Level>(plan.plane_pixels());
    outliers = carver.take<Index>(kMostOutliers);
    prepared = carver.take<std::byte>(static_cast<Index>(plan.prepared_bytes()));
    workspace = carver.take<std::byte>(0);
  }

  T* pixels;
  T* sifted;
  T* sums;
  T* layer;
  T* weights;  // A group's, if the array has a narrower type.
  Level* levels;
  Level* spare_levels;
  Index* outliers;
  std::byte* prepared;
  std::byte* workspace;  // The tools', which takes the rest.
};

// `offer` and `exposure` are those of the algorithm that is guarded.
MendPlan plan_mending(const Problem& problem, OfferFunction offer, const Exposure& exposure);

void mend(const MendPlan& plan, const Operands& operands, FilterFacts facts, const Ledger& ledger,
          const Context& context);

}  // namespace faltung::cpu
