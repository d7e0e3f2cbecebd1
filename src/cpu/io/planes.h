// The parts of the user's arrays that tiles meet.
#pragma once

#include "core/tile_grid.h"
#include "cpu/io/window.h"

namespace faltung::cpu {

// One image of the batch, from the first channel of a group on.
template <class Stored>
Bordered<Stored> input_of(const Problem& problem, const Operands& operands, Index image,
                          Index group) {
  return {operands.input.as<const Stored>().item(image).at(group * problem.in_channels),
          problem.rows.input, problem.cols.input, problem.border};
}

template <class Stored>
Bordered<Stored> output_of(const Problem& problem, const Operands& operands, Index image) {
  return {operands.output.as<Stored>().item(image).read_only(), problem.rows.output(),
          problem.cols.output(), Border::zeros};
}

// The filters of one input channel, with the output channels in the place of channels.
template <class Stored>
Bordered<Stored> filters_of(const Problem& problem, const Operands& operands, Index channel) {
  return {operands.weight.as<const Stored>().across_items(channel), problem.rows.kernel,
          problem.cols.kernel, Border::zeros};
}

}  // namespace faltung::cpu
