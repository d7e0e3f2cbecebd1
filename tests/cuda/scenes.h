// Values with the statistics of users' data, made without any file.
#pragma once

#include "support/hostile.h"

namespace faltung::test {

enum class Scene { noise, rectified, picture, stars, mask, counts };
inline constexpr Scene kScenes[] = {Scene::noise, Scene::rectified, Scene::picture,
                                    Scene::stars, Scene::mask,      Scene::counts};

inline const char* name_of(Scene scene) {
  constexpr const char* kNames[] = {"noise", "rectified noise", "a picture",
                                    "stars", "a mask",          "counts"};
  return kNames[static_cast<int>(scene)];
}

template <class T>
void paint(Array<T>& image, Scene scene, Random& random) {
  for_each_index(image.shape(), [&](const Dims& at) {
    const auto y = static_cast<double>(at[2] + 7 * at[1]);
    const auto x = static_cast<double>(at[3] + 31 * at[0]);
    const double hills = std::sin(x / 17 + std::sin(y / 23)) * std::cos(y / 13 - x / 41);
    const double noise = random.normal();
    const double values[] = {noise,
                             std::max(0.0, noise),
                             std::clamp(0.03 + std::max(0.0, hills) + noise / 200, 0.0, 1.0),
                             100 + 10 * noise + (random.one_in(900) ? std::pow(10, 4 + noise) : 0),
                             hills > 0.3 ? 1.0 : 0.0,
                             noise > 2.6 ? std::floor(noise) : 0};
    image[at] = static_cast<T>(values[static_cast<int>(scene)]);
  });
}

// A tilted Gaussian, a disk, or a Laplacian of a Gaussian.
template <class T>
void paint_taps(Array<T>& weight, int kind, Random& random) {
  for_each_index(weight.shape(), [&](const Dims& at) {
    const auto from_centre = [&](int axis) {
      return static_cast<double>(2 * at[axis] + 1) / static_cast<double>(weight.shape()[axis]) - 1;
    };
    const double y = from_centre(2);
    const double x = from_centre(3);
    const double r = x * x + y * y;
    const double taps[] = {std::exp(-9 * (r + x * y)) * (1 + random.normal() / 1000),
                           r <= 1 ? 1.0 : 0.0, (1 - 8 * r) * std::exp(-8 * r)};
    weight[at] = static_cast<T>(taps[kind]);
  });
}

}  // namespace faltung::test
