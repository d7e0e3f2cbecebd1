// Where a convolution reads: paddings, borders and sizes. For programs that cut a problem into
// parts of their own. faltung.h does not include it.
#pragma once

#include <cstdint>

#include "faltung/options.h"
#include "faltung/view.h"

namespace faltung {

// One image axis: output[o] sums weight[j] * input[o * stride + j * dilation - pad_before].
struct Axis {
  std::int64_t input = 1;
  std::int64_t kernel = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  std::int64_t pad_before = 0;  // Negative where the kernel never meets the first inputs.
  std::int64_t pad_after = 0;

  constexpr std::int64_t padded() const { return pad_before + input + pad_after; }
  constexpr std::int64_t window() const { return (kernel - 1) * dilation + 1; }
  // Divisions add up in a small call.
  constexpr std::int64_t output() const {
    return (stride > 1 ? (padded() - window()) / stride : padded() - window()) + 1;
  }
  constexpr std::int64_t position(std::int64_t out, std::int64_t tap) const {
    return out * stride + tap * dilation - pad_before;
  }
  // The positions that so many neighbouring outputs span.
  constexpr std::int64_t span(std::int64_t outputs) const {
    return (outputs - 1) * stride + window();
  }
  constexpr Axis with_outputs(std::int64_t count) const {
    return {input, kernel, stride, dilation, pad_before, span(count) - pad_before - input};
  }

  bool operator==(const Axis&) const = default;
};

// With the options' padding worked out. `from_end` is 1 for the columns.
Axis image_axis(std::int64_t input, std::int64_t kernel, const Conv2dOptions& options,
                int from_end);

// 1, 2 or 3: the options' rank, or else the one that these shapes imply.
int rank_of(const Dims& weight, const Conv2dOptions& options, const Dims& input = {});

// Which of `length` elements a position reads, however far outside them it is, or -1 for a zero.
std::int64_t border_source(std::int64_t position, std::int64_t length, Border border);

}  // namespace faltung
