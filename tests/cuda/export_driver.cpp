// Runs an exported submission's CUDA source, launch code and all, in the emulator.
// Usage: export_driver INPUT [WEIGHT] OUTPUT EXTENTS..., where the files hold raw float32.
// tests/python/test_export.py links it with one export, so the other one's entry points are weak.
#include <array>
#include <cstdint>
#include <string>

#include "device_file.h"

using Shape = std::array<std::int64_t, 4>;
[[gnu::weak]] std::size_t scratch_bytes(Shape input_shape, Shape weight_shape);
[[gnu::weak]] void convolve(std::uintptr_t input, std::uintptr_t weight, std::uintptr_t output,
                            std::uintptr_t scratch, Shape input_shape, Shape weight_shape);
[[gnu::weak]] void to_gray(std::uintptr_t image, std::uintptr_t gray, std::int64_t pixels);

using faltung::test::DeviceFile;

int main(int argc, char** argv) {
  const DeviceFile input(argv[1]);
  if (argc == 3) {
    const DeviceFile gray(input.bytes / 3);
    to_gray(input.address(), gray.address(), static_cast<std::int64_t>(gray.bytes / sizeof(float)));
    return gray.save(argv[2]);
  }
  const auto shape_at = [&](int first) {
    return Shape{std::stoll(argv[first]), std::stoll(argv[first + 1]), std::stoll(argv[first + 2]),
                 std::stoll(argv[first + 3])};
  };
  const Shape x = shape_at(4);
  const Shape w = shape_at(8);
  const DeviceFile weight(argv[2]);
  const DeviceFile output(sizeof(float) * x[0] * w[0] * (x[2] - w[2] + 1) * (x[3] - w[3] + 1));
  const DeviceFile scratch(scratch_bytes(x, w));
  convolve(input.address(), weight.address(), output.address(), scratch.address(), x, w);
  return output.save(argv[3]);
}
