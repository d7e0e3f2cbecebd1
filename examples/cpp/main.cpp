// Turns frames gray and blurs them, with a filter that is prepared once.
#include <faltung/faltung.h>

#include <cstddef>
#include <iostream>
#include <vector>

int main() try {
  constexpr std::ptrdiff_t kHeight = 480;
  constexpr std::ptrdiff_t kWidth = 640;
  constexpr std::ptrdiff_t kTaps = 41;
  const std::vector<float> box(kTaps * kTaps, 1.0F / (kTaps * kTaps));
  const faltung::Filter blur({box.data(), {kTaps, kTaps}}, {.padding = faltung::Padding::same(),
                                                            .border = faltung::Border::reflect});

  std::vector<float> rgb(kHeight * kWidth * 3);
  std::vector<float> gray(kHeight * kWidth);
  std::vector<float> blurred(kHeight * kWidth);
  for (const float red : {1.0F, 2.0F}) {
    for (std::size_t i = 0; i < rgb.size(); i += 3) rgb[i] = red;
    faltung::rgb_to_gray({rgb.data(), {kHeight, kWidth, 3}}, {gray.data(), {kHeight, kWidth}});
    blur({gray.data(), {kHeight, kWidth}}, {blurred.data(), {kHeight, kWidth}});
    std::cout << blurred.front() << (red == 1 ? " and " : "\n");  // 0.299 and 0.598
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
