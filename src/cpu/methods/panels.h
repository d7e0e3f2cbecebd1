// A group's output channels, cut into the panels that panel_sum.h works on.
#pragma once

#include <algorithm>

#include "cpu/cost/cost.h"
#include "cpu/kernels/io/copy.h"
#include "cpu/kernels/sums/panel_sum.h"

namespace faltung::cpu {

struct Panels {
  explicit Panels(const Machine& machine)
      : channels(machine.problem.out_channels), lanes(machine.lanes) {
    const auto read = [&](const auto& kernels) {
      vectors = even_part(ceil_div(channels, lanes), kernels.most_vectors);
      pixel_group = kernels.pixel_group;
    };
    machine.scalar_bytes == 4 ? read(panel_kernels<float>()) : read(panel_kernels<double>());
  }

  Index width() const { return vectors * lanes; }
  Index count() const { return ceil_div(channels, width()); }
  Range channels_of(Index panel) const { return part_of(channels, width(), panel); }
  Index vectors_of(Index panel) const { return ceil_div(channels_of(panel).count, lanes); }

  // For every panel: `calls` sums of `taps` taps for each of `pixels` pixels.
  Work sums(const Machine& machine, Index pixels, double taps, double calls) const {
    const double groups = real(ceil_div(pixels, pixel_group));
    const double accumulators =
        real(pixels) / groups * real(ceil_div(channels, lanes)) / real(count());
    // Few accumulators wait for loads, or for one another.
    const double each_tap = std::max(accumulators * machine.aligned_multiply_add, 9.0);
    Work work;
    work.add(Unit::panel_sum, real(count()) * calls * groups * taps * each_tap);
    work.add(Unit::sum_end, real(count()) * calls * groups * (accumulators + 4));
    work.add(Unit::call, real(count()) * calls / 2);
    return work;
  }

  Index channels;
  Index lanes;
  Index vectors = 1;
  Index pixel_group = 1;
};

// Copies some filters to [channel][row][col][output], with zeros to make up `width` outputs.
template <class Stored, class T>
void pack_filters(const CopyKernels<Stored, T>& kernels, const Problem& problem,
                  const Operands& operands, Range outputs, Range channels, Index width, T* to) {
  const Tensor<const Stored> weight = operands.weight.as<const Stored>();
  const Index rows = problem.rows.kernel;
  const Index cols = problem.cols.kernel;
  if (outputs.count < width) std::fill_n(to, channels.count * rows * cols * width, T{0});
  const Planes<const Stored> first = weight.across_items(channels.first).at(outputs.first);
  const Strides& stride = weight.stride;
  if (rows == 1 || stride.row == cols * stride.col) {
    // A filter is then one long row, and the channels can take the place of rows.
    const Index taps = rows * cols;
    const bool dense = stride.channel == taps * stride.col;
    return kernels.copy(
        {first.data, {weight.item_stride, stride.channel, stride.col}},
        {to, {1, taps * width, width}},
        {outputs.count, dense ? 1 : channels.count, dense ? channels.count * taps : taps});
  }
  for (Index channel = 0; channel < channels.count; ++channel) {
    kernels.copy({first.data + channel * stride.channel, first.stride},
                 {to + channel * rows * cols * width, {1, cols * width, width}},
                 {outputs.count, rows, cols});
  }
}

}  // namespace faltung::cpu
