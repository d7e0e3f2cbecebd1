// Overlap-save tiling of one axis, for algorithms that only know stride 1 and dilation 1.
//
// A stride or a dilation is first split into phases. With g = gcd(stride, dilation), taps that are
// stride / g apart and outputs that are dilation / g apart meet only inputs on one evenly spaced
// lattice, where they form a plain correlation. The tap phases are then summed like further input
// channels, and the output phases are further tiles. A kernel that is too long for a tile is cut
// into pieces, which count as further tap phases.
#pragma once

#include <algorithm>
#include <limits>
#include <numeric>

#include "core/border.h"
#include "core/problem.h"

namespace faltung {

struct Lattice {
  Index period;   // Taps this far apart read the same phase of the input,
  Index spacing;  // at samples this far apart.
};

constexpr Lattice lattice_of(const Axis& axis) {
  const Index common = std::gcd(axis.stride, axis.dilation);
  return {axis.stride / common, axis.dilation / common};
}

// Those of some taps that ever meet more than a border of zeros. At least one.
constexpr Range reaching_taps(const Axis& axis, Range taps) {
  const Index below = -axis.position(axis.output() - 1, 0);
  const Index first =
      std::clamp(below <= 0 ? 0 : ceil_div(below, axis.dilation), taps.first, taps.end() - 1);
  const Index end = ceil_div(axis.input + axis.pad_before, axis.dilation);
  return {first, std::clamp(end, first + 1, taps.end()) - first};
}

// The same outputs from part of the kernel. The padding may turn negative.
constexpr Axis with_taps(Axis axis, Range taps) {
  axis.pad_before -= taps.first * axis.dilation;
  axis.pad_after -= (axis.kernel - taps.end()) * axis.dilation;
  axis.kernel = taps.count;
  return axis;
}

class Phases {
 public:
  explicit Phases(const Axis& axis, Index most_taps = std::numeric_limits<int>::max())
      : axis_(axis),
        tap_step_(lattice_of(axis).period),
        // A single tap has no dilation to speak of.
        output_step_(axis.kernel == 1 ? 1 : lattice_of(axis).spacing),
        pieces_(ceil_div(ceil_div(axis.kernel, tap_step_), most_taps)),
        taps_(ceil_div(ceil_div(axis.kernel, tap_step_), pieces_)),
        outputs_(axis.output()) {}

  constexpr Index tap_phases() const { return std::min(tap_step_, axis_.kernel) * pieces_; }
  constexpr Index output_phases() const { return std::min(output_step_, outputs_); }
  // In the longest phase.
  constexpr Index taps() const { return taps_; }
  constexpr Index outputs() const { return ceil_div(outputs_, output_step_); }

  // A phase's place in the kernel. Its last taps may lie outside, and then count as zero.
  constexpr Samples taps_of(Index tap_phase) const {
    return {tap_phase / pieces_ + tap_phase % pieces_ * taps_ * tap_step_, tap_step_, taps_};
  }
  constexpr Samples outputs_of(Index output_phase) const {
    return {output_phase, output_step_, ceil_div(outputs_ - output_phase, output_step_)};
  }
  constexpr Index own_taps(Index tap_phase) const {
    return std::min(taps_, ceil_div(axis_.kernel - taps_of(tap_phase).first, tap_step_));
  }
  // The inputs that some outputs of one phase meet through the taps of one phase.
  constexpr Samples inputs_of(const Samples& outputs, Index tap_phase) const {
    return {axis_.position(outputs.first, taps_of(tap_phase).first), axis_.stride * output_step_,
            outputs.count + own_taps(tap_phase) - 1};
  }

  // Zeros that lie both before and after the inputs. A cyclic tile that holds the whole axis needs
  // them only once, since what wraps around its end meets those at its start.
  constexpr Index shared_zeros(Border border) const {
    if (border != Border::zeros || axis_.stride * axis_.dilation > 1 || pieces_ > 1) return 0;
    return std::clamp<Index>(std::min(axis_.pad_before, axis_.pad_after), 0, taps_ - 1);
  }

 private:
  Axis axis_;
  Index tap_step_;
  Index output_step_;
  Index pieces_;
  Index taps_;
  Index outputs_;
};

class AxisTiling : public Phases {
 public:
  // Tiles hold `length` inputs, at least taps().
  AxisTiling(const Phases& phases, Index length, Index shared_zeros = 0)
      : Phases(phases),
        length_(length),
        tiles_per_phase_(length + shared_zeros - taps() + 1 >= outputs()
                             ? 1
                             : ceil_div(outputs(), length - taps() + 1)),
        tile_outputs_(ceil_div(outputs(), tiles_per_phase_)) {}

  constexpr Index length() const { return length_; }
  constexpr Index tiles() const { return tiles_per_phase_ * output_phases(); }
  constexpr Index tile_outputs() const { return tile_outputs_; }

  // Moves outputs from the last tile to the others, until theirs are a multiple of `step`.
  constexpr void round_tiles_to(Index step) {
    if (tiles_per_phase_ == 1) return;
    tile_outputs_ = std::min(outputs(), round_up(tile_outputs_, step));
    tiles_per_phase_ = ceil_div(outputs(), tile_outputs_);
    length_ = std::max(length_, tile_outputs_ + taps() - 1);
  }

  // Makes the tiles' outputs a multiple of `step`, if that takes hardly any more of them.
  constexpr void align_tiles_to(Index step) {
    const Index most = (length_ - taps() + 1) / step * step;
    if (tiles_per_phase_ == 1 || most == 0) return;
    const Index tiles = ceil_div(outputs(), most);
    if (20 * tiles > 21 * tiles_per_phase_) return;
    tiles_per_phase_ = tiles;
    tile_outputs_ = round_up(ceil_div(outputs(), tiles), step);
  }

  // Cuts each tile into about that many, whose outputs are a multiple of `step`.
  constexpr void cut_tiles(Index parts, Index step) {
    tile_outputs_ = std::min(tile_outputs_, round_up(ceil_div(tile_outputs_, parts), step));
    tiles_per_phase_ = ceil_div(outputs(), tile_outputs_);
  }

  // The outputs that a tile gives. The last tile of a short phase may give none.
  constexpr Samples outputs_of_tile(Index tile) const {
    const Samples phase = outputs_of(tile / tiles_per_phase_);
    return phase.slice(part_of(phase.count, tile_outputs_, tile % tiles_per_phase_));
  }

  constexpr Index tile_of(Index output) const {
    const Index step = outputs_of(0).step;
    return output % step * tiles_per_phase_ + output / step / tile_outputs_;
  }

 private:
  Index length_;
  Index tiles_per_phase_;
  Index tile_outputs_;
};

}  // namespace faltung
