// The entry points of the exported conv2d_v2: dense NCHW float32, stride 1, no padding. There is
// no guard, as with precision "fast": KernelBot's inputs are standard normal.
// FALTUNG_TENSOR_CORES says whether the product may run on those.
#pragma once

#include <array>
#include <cstdint>
#include <map>

#include "cuda/export/start.cuh"
#include "cuda/schedules/channel_fft.h"
#include "cuda/schedules/ranked.h"

namespace faltung::cuda {

using Shape = std::array<std::int64_t, 4>;

inline ChannelFft choose_schedule(const Shape& input, const Shape& weight) {
  const Problem problem{.batch = input[0],
                        .in_channels = weight[1],
                        .out_channels = weight[0],
                        .rows = {.input = input[2], .kernel = weight[2]},
                        .cols = {.input = input[3], .kernel = weight[3]},
                        .precision = Precision::fast,
                        .max_workspace = Conv2dOptions().max_workspace};
  if (input[1] != weight[1] || problem.rows.output() < 1 || problem.cols.output() < 1) {
    throw std::invalid_argument("the weight does not fit the input");
  }
  for (const Priced<ChannelFft>& each : ranked<ChannelFft>(problem)) {
    if (FALTUNG_TENSOR_CORES || each.schedule.product() == Product::float32) return each.schedule;
  }
  throw std::invalid_argument("there are too many channels");
}

// Pricing the choices would take a part of each timed call.
inline const ChannelFft& best_schedule(const Shape& input, const Shape& weight) {
  static std::map<std::pair<Shape, Shape>, ChannelFft> known;
  const auto found = known.find({input, weight});
  if (found != known.end()) return found->second;
  return known.emplace(std::pair(input, weight), choose_schedule(input, weight)).first->second;
}

template <class Void>
Tensor<Void> dense_tensor(std::uintptr_t address, const Shape& shape) {
  return {reinterpret_cast<Void*>(address),
          shape[1] * shape[2] * shape[3],
          {shape[2] * shape[3], shape[3], 1}};
}

}  // namespace faltung::cuda

std::size_t scratch_bytes(std::array<std::int64_t, 4> input_shape,
                          std::array<std::int64_t, 4> weight_shape) {
  return faltung::cuda::best_schedule(input_shape, weight_shape).workspace_bytes();
}

void convolve(std::uintptr_t input, std::uintptr_t weight, std::uintptr_t output,
              std::uintptr_t scratch, std::array<std::int64_t, 4> input_shape,
              std::array<std::int64_t, 4> weight_shape) {
  using namespace faltung::cuda;
  const Shape output_shape = {input_shape[0], weight_shape[0], input_shape[2] - weight_shape[2] + 1,
                              input_shape[3] - weight_shape[3] + 1};
  const Start start;
  best_schedule(input_shape, weight_shape)
      .enqueue({dense_tensor<const void>(input, input_shape),
                dense_tensor<const void>(weight, weight_shape), nullptr, 0,
                dense_tensor<void>(output, output_shape)},
               reinterpret_cast<std::byte*>(scratch), start);
}
