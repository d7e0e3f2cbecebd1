// For the searches for a transform's worst error.
#pragma once

#include <numbers>

#include "support/hostile.h"

namespace faltung::test {

// Values with a structure that makes a transform's errors as large, or as lopsided, as they get.
class Pattern {
 public:
  Pattern(const Dims& shape, Random& random)
      : shape_(shape),
        random_(random),
        texture_(random.between(0, 7)),
        outline_(random.between(0, 6)),
        channels_(random.between(0, 4)),
        spot_{0, random.between(0, shape[1] - 1), random.between(0, shape[2] - 1),
              random.between(0, shape[3] - 1)},
        radius_(static_cast<double>(random.between(1, std::max(shape[2], shape[3]) / 3 + 1))),
        scale_(1 + std::abs(random.normal())) {}

  double at(const Dims& at, double down, double across) const {
    return scale_ * texture(at, down, across) * outline(at) * channel(at[1]);
  }

  std::string describe() const { return to_string(Dims{texture_, outline_, channels_}); }

 private:
  double texture(const Dims& at, double down, double across) const {
    switch (texture_) {
      case 0:
        return random_.one_in(2) ? 1 : -1;
      case 1:
        return 1;
      case 2:
        return (at[2] + at[3]) % 2 == 0 ? 1 : -1;
      case 3:
        return at[2] % 2 == 0 ? 1 : -1;
      case 4:
        return std::cos(down * static_cast<double>(at[2]) + across * static_cast<double>(at[3]));
      case 5:
        return 1 - std::abs(random_.normal()) / 1000;
      case 6:  // The same signs in both arrays, as in matching a template.
        return std::sin(static_cast<double>(at[2] * at[2] * 7 + at[3] * at[3] * at[3])) > 0 ? 1
                                                                                            : -1;
      default:
        return random_.normal();
    }
  }

  double outline(const Dims& at) const {
    const auto y = static_cast<double>(at[2] - spot_[2]) / radius_;
    const auto x = static_cast<double>(at[3] - spot_[3]) / radius_;
    switch (outline_) {
      case 0:
        return x == 0 && y == 0 ? 1 : 0;
      case 1:
        return std::exp(-std::min(20.0, x * x + y * y));
      case 2:
        return std::abs(x) < 0.3 ? 1 : 0;
      case 3:
        return std::abs(y) < 0.3 ? 1 : 0;
      default:
        return 1;
    }
  }

  double channel(Index index) const {
    if (channels_ == 0) return index == spot_[1] ? 1 : 0;
    return channels_ == 1 && 2 * index >= shape_[1] ? -1 : 1;
  }

  Dims shape_;
  Random& random_;
  Index texture_;
  Index outline_;
  Index channels_;
  Dims spot_;
  double radius_;
  double scale_;
};

// All filters but the first are zero. Says which patterns they are.
template <class T>
std::string paint_patterns(Array<T>& input, Array<T>& weight, Random& random) {
  // Periods of a few pixels make errors repeat.
  const auto frequency = [&] {
    return random.one_in(2) ? random.normal()
                            : 2 * std::numbers::pi / static_cast<double>(random.between(1, 16));
  };
  const double down = frequency();
  const double across = frequency();
  std::string patterns;
  for (Array<T>* array : {&input, &weight}) {
    const Pattern pattern(array->shape(), random);
    for_each_index(array->shape(), [&](const Dims& at) {
      (*array)[at] =
          static_cast<T>(array == &weight && at[0] > 0 ? 0 : pattern.at(at, down, across));
    });
    patterns += pattern.describe();
  }
  return patterns;
}

}  // namespace faltung::test
