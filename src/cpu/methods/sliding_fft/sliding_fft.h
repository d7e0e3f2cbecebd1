// The FFT for stacks of planes and for long signals. Both are a track of slices: planes, or
// overlapping blocks of the signal. The kernel is cut into slices too.
//
//   1. Transform each slice of the input, once.
//   2. For each frequency, correlate the slices' spectra with the kernel's, along the track.
//   3. Invert each sum, and store its valid part.
//
// Summing along the track directly costs a little more than transforming along it. In return it
// needs only a ring of spectra, however long the track, and errors reach only their own slices.
//
// This header has the sizes that the stages (sliding_fft.cpp) and their cost model
// (sliding_fft_cost.cpp) share.
#pragma once

#include <optional>

#include "cpu/methods/plane_fft/plane_fft.h"

namespace faltung::cpu {

struct SlidingFftShape {
  std::optional<PlaneFftShape> plane = {};  // For a stack: a tile of one plane.
  FftRecipe line = {};                      // For a signal, over vectors of samples,
  Index hop = 0;                            // and the outputs of each block.

  Index lanes;
  Index vector_bytes;  // Of a complex vector, which sizes count.
  Index points;        // Of a spectrum.
  Index groups;
  Index out_channels;  // Of a group.
  Index tracks;        // Likewise.
  Index outputs;       // Slices of a track.
  Index taps;          // Slices that each of them meets,
  Index step;          // which start so many after those of the one before.
  Index chunk = 1;     // Outputs that are summed at once.

  // A filter's spectrum ends with the square of its largest gain, for the guard.
  Index pitch() const { return odd(points + 1); }
  Index inputs_for(Index count) const { return (count - 1) * step + taps; }
  Index ring() const { return inputs_for(chunk); }
  Index filters() const { return out_channels * taps; }
  // A lone filter's sums replace the inputs that are no longer needed.
  Index sums() const { return out_channels > 1 ? chunk : 0; }

  Index cached_points() const { return caches().l1 * 3 / 4 / vector_bytes; }
  Index working_bytes() const { return (filters() + ring() + sums()) * pitch() * vector_bytes; }
  // Whether each worker has a ring of its own. Otherwise they share each step.
  bool is_small() const { return working_bytes() <= 3 * caches().l2; }
  std::size_t scratch_bytes() const {
    return plane ? workspace_bytes(*plane) : static_cast<std::size_t>(2 * pitch() * vector_bytes);
  }
};

// For one worker.
std::size_t workspace_bytes(const SlidingFftShape& shape);

std::unique_ptr<Executable> make_sliding_fft(const Problem& problem, const SlidingFftShape& shape);

}  // namespace faltung::cpu
