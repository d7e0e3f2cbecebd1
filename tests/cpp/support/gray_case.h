// Random gray conversions, and their check against float64.
#pragma once

#include <faltung/gray.h>

#include <string>
#include <utility>

#include "support/array.h"

namespace faltung::test {

inline Dims with_axis(const Dims& dims, int position, Index value) {
  Dims result;
  for (int axis = 0; axis <= dims.size(); ++axis) {
    if (axis == position) result.push_back(value);
    if (axis < dims.size()) result.push_back(dims[axis]);
  }
  return result;
}

template <class T>
struct GrayCase {
  // Fills the image. The channel axis must not be negative.
  GrayCase(Array<T> colours, Array<T> result, const GrayOptions& chosen, Random& random)
      : image(std::move(colours)), gray(std::move(result)), options(chosen) {
    for_each_index(image.shape(), [&](const Dims& at) {
      if constexpr (std::is_integral_v<T>) {
        image[at] = static_cast<T>(random.between(0, std::numeric_limits<T>::max()));
      } else {
        image[at] = static_cast<T>(random.normal());
      }
    });
  }

  // With a random shape, layout and options.
  static GrayCase any(Random& random) {
    constexpr GrayWeights kWeights[] = {kBt601, kBt709, kKernelBot, kOpenCv, {1.5, -0.75, 0.4}};
    Dims pixels;
    const Index rank = random.between(0, 3);
    for (Index axis = 0; axis < rank; ++axis)
      pixels.push_back(random.between(1, axis + 1 == rank ? 150 : 5));
    const GrayOptions options{
        .weights = kWeights[random.between(0, 4)],
        .order = random.one_in(2) ? ChannelOrder::rgb : ChannelOrder::bgr,
        .channel_axis = static_cast<int>(random.one_in(2) ? rank : random.between(0, rank))};
    const Dims shape = with_axis(pixels, options.channel_axis, random.between(3, 4));
    return {{shape, random_strides(shape, random)},
            {pixels, random_strides(pixels, random)},
            options,
            random};
  }

  // Says what is wrong with `gray`, or nothing.
  std::string fault() const {
    Index wrong = 0;
    for_each_index(gray.shape(), [&](const Dims& at) {
      const auto channel = [&](Index index) -> double {
        return image[with_axis(at, options.channel_axis,
                               options.order == ChannelOrder::rgb ? index : 2 - index)];
      };
      const GrayWeights& weights = options.weights;
      double truth =
          weights.red * channel(0) + weights.green * channel(1) + weights.blue * channel(2);
      double tolerance = 16 * std::numeric_limits<T>::epsilon();
      if constexpr (std::is_integral_v<T>) {
        truth = std::clamp<double>(truth, 0, std::numeric_limits<T>::max());
        tolerance = 0.5 + (sizeof(T) == 1 ? 1e-4 : 1e-9);
      }
      wrong += std::abs(gray[at] - truth) <= tolerance ? 0 : 1;
    });
    if (wrong > 0)
      return std::to_string(wrong) + " wrong pixels from an image " + to_string(image.shape());
    return gray.gaps_are_intact() ? "" : "wrote outside the output";
  }

  Array<T> image;
  Array<T> gray;
  GrayOptions options;
};

}  // namespace faltung::test
