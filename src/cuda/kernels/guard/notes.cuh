// What the guard's kernels leave for each other. docs/accuracy.md has the argument.
//
//   measure.cuh  sizes up each filter, and picks its witnesses
//   tally.cuh    bounds S for all filters of a layer at once
//   judge.cuh    ends each inverse transform, and notes the outputs that it cannot vouch for
//   mend.cuh     sums those directly
#pragma once

#include "core/promise.h"
#include "cuda/kernels/device.cuh"

namespace faltung::cuda {

// Each share of the mean tap suits the tally of inputs of some density.
inline constexpr int kTapClips = 2;
constexpr float tap_clip_share(int level) { return level == 0 ? 0.5F : 0.12F; }

// One of a filter's largest taps.
struct Witness {
  Index channel;
  Index row;  // From a window's corner, in pixels.
  Index col;
  double size;
};

struct FilterNote {
  FilterSize size;
  double over_norm;
  double ceiling;          // Of a tile's inputs.
  float clips[kTapClips];  // 0 where there is no tally.
  float lacks[kTapClips];  // What the clipped taps, over their clip, lack of being all ones.
  Witness witnesses[kWarp];
};

struct Guard {
  FilterNote* filters = nullptr;  // [channel], or null without the guard.
  // What S must reach, for each [channel][tile]. NaN if the tile's outputs are worthless.
  double* least = nullptr;
  unsigned* doubted_planes = nullptr;  // A word for each [image][channel], and then
  unsigned* doubts = nullptr;          // a bit for each output, [image][channel][row][col].
  Smear smear = {};
  double over_tolerance = 0;
  Index channels = 0;
  Index tiles = 0;
  Index height = 0;
  Index width = 0;

  constexpr bool is_on() const { return channels > 0; }
  constexpr Index plane_of(Index image, Index channel) const { return image * channels + channel; }
  constexpr Index bit_of(Index plane, Index row, Index col) const {
    return (plane * height + row) * width + col;
  }
};

}  // namespace faltung::cuda
