// Overlap-save tiling of one axis, for algorithms that only know stride 1 and dilation 1.
//
// A stride or a dilation is first split into phases. With g = gcd(stride, dilation), taps that are
// stride / g apart and outputs that are dilation / g apart meet only inputs on one evenly spaced
// lattice, where they form a plain correlation. The tap phases are then summed like further input
// channels, and the output phases are further tiles.
#pragma once

#include <algorithm>
#include <numeric>

#include "core/border.h"
#include "core/problem.h"

namespace faltung {

class Phases {
 public:
  explicit Phases(const Axis& axis)
      : axis_(axis),
        tap_step_(axis.stride / std::gcd(axis.stride, axis.dilation)),
        // A single tap has no dilation to speak of.
        output_step_(axis.kernel == 1 ? 1 : axis.dilation / std::gcd(axis.stride, axis.dilation)) {}

  Index tap_phases() const { return std::min(tap_step_, axis_.kernel); }
  Index output_phases() const { return std::min(output_step_, axis_.output()); }
  // In the longest phase.
  Index taps() const { return ceil_div(axis_.kernel, tap_step_); }
  Index outputs() const { return ceil_div(axis_.output(), output_step_); }

  // A phase's place in the kernel. Its last tap may lie outside, and then counts as zero.
  Samples taps_of(Index tap_phase) const { return {tap_phase, tap_step_, taps()}; }
  Samples outputs_of(Index output_phase) const {
    return {output_phase, output_step_, ceil_div(axis_.output() - output_phase, output_step_)};
  }
  // The inputs that some outputs of one phase meet through the taps of one phase.
  Samples inputs_of(const Samples& outputs, Index tap_phase) const {
    const Index own_taps = ceil_div(axis_.kernel - tap_phase, tap_step_);
    return {axis_.position(outputs.first, tap_phase), axis_.stride * output_step_,
            outputs.count + own_taps - 1};
  }

 private:
  Axis axis_;
  Index tap_step_;
  Index output_step_;
};

class AxisTiling : public Phases {
 public:
  // Tiles hold `length` inputs, at least taps().
  AxisTiling(const Phases& phases, Index length)
      : Phases(phases),
        length_(length),
        tiles_per_phase_(ceil_div(outputs(), length - taps() + 1)),
        tile_outputs_(ceil_div(outputs(), tiles_per_phase_)) {}

  Index length() const { return length_; }
  Index tiles() const { return tiles_per_phase_ * output_phases(); }
  Index tile_outputs() const { return tile_outputs_; }

  // The outputs that a tile gives. The last tile of a short phase may give none.
  Samples outputs_of_tile(Index tile) const {
    const Samples phase = outputs_of(tile / tiles_per_phase_);
    return phase.slice(part_of(phase.count, tile_outputs_, tile % tiles_per_phase_));
  }

 private:
  Index length_;
  Index tiles_per_phase_;
  Index tile_outputs_;
};

}  // namespace faltung
