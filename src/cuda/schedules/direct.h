// The direct sum: one launch, and no workspace.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "cuda/kernels/direct.cuh"
#include "cuda/schedules/model.h"

namespace faltung::cuda {

inline Index pixel_blocks(const Problem& problem) {
  return ceil_div(problem.batch * problem.rows.output() * problem.cols.output(), kBlockPixels);
}

template <class Stored>
DirectArgs<Stored> direct_args(const Problem& problem, const Operands& operands, int channels) {
  return {problem,
          operands.input.as<const Stored>(),
          operands.weight.as<const Stored>(),
          operands.output.as<Stored>(),
          static_cast<const Stored*>(operands.bias),
          operands.bias_stride,
          problem.rows.output(),
          problem.cols.output(),
          static_cast<unsigned>(ceil_div(problem.out_channels, channels)),
          static_cast<unsigned>(pixel_blocks(problem))};
}

template <class T, int Channels>
Grid direct_grid(const Problem& problem) {
  return {problem.groups * pixel_blocks(problem) * ceil_div(problem.out_channels, Channels),
          kDirectThreads, sizeof(DirectMemory<T, Channels>)};
}

class Direct {
 public:
  // A `wide` thread sums several output channels from each input that it loads.
  Direct(const Problem& problem, bool wide) : problem_(problem), wide_(wide) {}

  static std::vector<Direct> choices(const Problem& problem) {
    return {{problem, false}, {problem, true}};
  }

  std::string detail() const {
    return wide_ ? "several output channels a thread" : "one output channel a thread";
  }
  static std::size_t workspace_bytes() { return 0; }

  template <class Launch>
  void enqueue(const Operands& operands, std::byte* /*workspace*/, Launch& launch) const {
    if (problem_.dtype == DType::float64) return enqueue_typed<double, double>(operands, launch);
    if (problem_.compute_type() == DType::float64)
      return enqueue_typed<float, double>(operands, launch);
    enqueue_typed<float, float>(operands, launch);
  }

 private:
  template <class Stored, class T, class Launch>
  void enqueue_typed(const Operands& operands, Launch& launch) const {
    if (wide_) return enqueue_channels<Stored, T, kWideChannels<T>>(operands, launch);
    enqueue_channels<Stored, T, 1>(operands, launch);
  }

  template <class Stored, class T, int Channels, class Launch>
  void enqueue_channels(const Operands& operands, Launch& launch) const {
    const Axis& rows = problem_.rows;
    const Axis& cols = problem_.cols;
    const DirectArgs<Stored> args = direct_args<Stored>(problem_, operands, Channels);
    const Grid grid = direct_grid<T, Channels>(problem_);
    const double taps = real(problem_.in_channels) * real(rows.kernel * cols.kernel);
    const double loads = real(grid.blocks) * kBlockPixels * taps;
    const double elements =
        real(problem_.groups) *
        (real(problem_.batch * problem_.in_channels) * real(rows.input * cols.input) +
         real(problem_.out_channels) * (taps + real(args.pixels())));
    // Address arithmetic competes for the same slots, above all where windows cross a border.
    const double crossing =
        std::min(1.0, real(rows.padded() - rows.input) / real(rows.output()) +
                          (cols.padded() > cols.input
                               ? real(cols.padded() - cols.input + kWarp) / real(cols.output())
                               : 0));
    launch(sum_directly<Stored, T, Channels>, grid, args,
           Work{"direct sum", elements * sizeof(Stored),
                loads * (Channels * (sizeof(T) / 4.0) + 2 +
                         (problem_.border == Border::zeros ? 10 : 50) * crossing),
                loads * 3 * sizeof(Stored)});
  }

  Problem problem_;
  bool wide_;
};

}  // namespace faltung::cuda
