// Other versions of a stack's input, and counts of each output's terms. Ordinary data needs
// neither, and never touches their memory.
#pragma once

#include <algorithm>
#include <limits>

#include "core/algorithm.h"
#include "core/workspace.h"
#include "cpu/io/typed.h"
#include "cpu/kernels/io/copy.h"

namespace faltung::cpu {

template <class Stored>
class StackCopies {
 public:
  StackCopies(const Problem& problem, Carver& carver)
      : problem_(problem),
        each_(problem.rows.input * problem.cols.input),
        inputs_(carver.take<Stored>(problem.stack_planes() * each_ + kMaxLanes)),
        taps_(dense(problem.out_channels,
                    {problem.in_channels, problem.rows.kernel, problem.cols.kernel}, carver)),
        counts_(dense(problem.batch,
                      {problem.out_channels, problem.rows.output(), problem.cols.output()},
                      carver)) {}

  // The same operands, but for each input `map` of it. That lasts until the next call.
  template <class Map>
  Operands mapped(Operands given, const Map& map, const Team& team) const {
    team.for_each_apart(problem_.stack_planes(), [&](Index plane, int /*worker*/) {
      const Stored* const from = static_cast<const Stored*>(given.input.data) + plane * each_;
      std::transform(from, from + each_, inputs_ + plane * each_, map);
    });
    given.input.data = inputs_;
    return given;
  }

  // Counts the terms in which the input and the tap both pass their tests.
  template <class InputTest, class TapTest>
  void count(const Operands& given, const InputTest& input_test, const TapTest& tap_test,
             const Executable& plan, const Context& context) const {
    const Operands marks = mapped(
        given, [&](Stored value) { return input_test(value) ? Stored{1} : Stored{0}; },
        context.team);
    for (Index out = 0; out < problem_.out_channels; ++out) {
      copy_kernels<Stored, Stored>().copy(
          given.weight.as<const Stored>().item(out), taps_.item(out),
          {problem_.in_channels, problem_.rows.kernel, problem_.cols.kernel});
    }
    std::transform(taps_.data, taps_.item(problem_.out_channels).data, taps_.data,
                   [&](Stored tap) { return tap_test(tap) ? Stored{1} : Stored{0}; });
    plan.run({.input = marks.input,
              .weight = taps_.template as<const void>(),
              .output = counts_.template as<void>()},
             context);
  }

  // Each is within a half.
  Tensor<const Stored> counts() const { return counts_.template as<const Stored>(); }

  void put_nans_where_counted(const Tensor<Stored>& output, const Team& team) const {
    const Index filters = problem_.out_channels;
    team.for_each_apart(problem_.batch * filters, [&](Index task, int /*worker*/) {
      const Planes<Stored> from = counts_.item(task / filters).at(task % filters);
      const Planes<Stored> to = output.item(task / filters).at(task % filters);
      for (Index row = 0; row < problem_.rows.output(); ++row) {
        for (Index col = 0, cols = problem_.cols.output(); col < cols; ++col) {
          if (*from.at(0, row, col).data >= 0.5F)
            *to.at(0, row, col).data = std::numeric_limits<Stored>::quiet_NaN();
        }
      }
    });
  }

 private:
  static Tensor<Stored> dense(Index items, Extents size, Carver& carver) {
    const Index each = size.channels * size.rows * size.cols;
    return {carver.take<Stored>(items * each), each, {size.rows * size.cols, size.cols, 1}};
  }

  const Problem& problem_;
  Index each_;
  Stored* inputs_;
  Tensor<Stored> taps_;
  Tensor<Stored> counts_;
};

}  // namespace faltung::cpu
