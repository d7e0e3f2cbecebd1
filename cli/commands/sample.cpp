// `faltung sample`: a picture on which a kernel's effect is easy to see. Each star in the sky turns
// into the kernel itself, the spokes show how much detail is left, and the tiles show edges.
#include <algorithm>
#include <array>
#include <random>

#include "commands/commands.h"
#include "formats/formats.h"

namespace faltung::cli {
namespace {

constexpr Index kWidth = 960;
constexpr Index kHeight = 640;
constexpr Index kHorizon = 480;
constexpr Index kTileSide = 40;
constexpr double kWheelRadius = 180;
constexpr double kSpokes = 36;
constexpr int kStars = 150;

using Pixel = std::array<std::uint8_t, 3>;

Pixel mix(const Pixel& from, const Pixel& to, double share) {
  Pixel mixed{};
  for (std::size_t i = 0; i < mixed.size(); ++i)
    mixed[i] = std::lround(from[i] + (to[i] - from[i]) * std::clamp(share, 0.0, 1.0));
  return mixed;
}

Pixel backdrop(Index row, Index col) {
  constexpr Pixel kTiles[] = {{214, 69, 65}, {245, 240, 225}, {38, 139, 210}, {240, 180, 41}};
  if (row >= kHorizon) return kTiles[(row / kTileSide + col / kTileSide) % std::ssize(kTiles)];
  return mix({4, 6, 24}, {52, 36, 92}, static_cast<double>(row) / kHorizon);
}

Pixel with_wheel(const Pixel& behind, Index row, Index col) {
  const double x = static_cast<double>(col) - kWidth / 2.0;
  const double y = static_cast<double>(row) - kHorizon / 2.0;
  const double radius = std::hypot(x, y);
  const double pixels_into_spoke = std::sin(kSpokes * std::atan2(y, x)) * radius / kSpokes;
  const Pixel wheel = mix({16, 16, 16}, {255, 250, 235}, 0.5 + pixels_into_spoke);
  return mix(behind, wheel, kWheelRadius - radius);
}

std::vector<Pixel> draw() {
  std::vector<Pixel> pixels(kWidth * kHeight);
  for (Index at = 0; at < std::ssize(pixels); ++at) pixels[at] = backdrop(at / kWidth, at % kWidth);
  std::mt19937 random;
  for (int star = 0; star < kStars; ++star) {
    const auto side = static_cast<Index>(2 + random() % 4);
    const auto top = static_cast<Index>(random() % (kHorizon - side));
    const auto left = static_cast<Index>(random() % (kWidth - side));
    for (Index row = top; row < top + side; ++row)
      std::fill_n(&pixels[row * kWidth + left], side, Pixel{255, 255, 255});
  }
  for (Index at = 0; at < std::ssize(pixels); ++at)
    pixels[at] = with_wheel(pixels[at], at / kWidth, at % kWidth);
  return pixels;
}

}  // namespace

void run_sample(const std::string& output) {
  const Format format = requested_format(output, std::nullopt).value_or(Format::png);
  const std::vector<Pixel> pixels = draw();
  const auto rows = [&](Index /*index*/, Index row) {
    return reinterpret_cast<const std::byte*>(&pixels[row * kWidth]);
  };
  OutputFile file(output, named_gzipped(output));
  write_image(file, format,
              {[](Index /*index*/) {
                 return Page{kWidth, kHeight, 3, Colour::rgb};
               },
               rows},
              {});
  file.commit();
}

}  // namespace faltung::cli
