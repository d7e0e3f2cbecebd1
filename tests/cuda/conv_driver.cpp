// Runs one convolution on the emulated CUDA back end, for the Python tests.
// Its arguments are the strides, the padding, the dilations, the groups, and whether it is
// transposed and fitted. Then the input, the weight and the output, each as a file and a view of
// it: the bytes of an element (2 for bfloat16), offset, shape and strides. It prints the plan.
#include <faltung/faltung.h>

#include <iostream>
#include <string>

#include "device_file.h"

namespace {

using faltung::test::DeviceFile;

class Arguments {
 public:
  explicit Arguments(char** words) : next_(words + 1) {}

  const char* word() { return *next_++; }
  std::int64_t number() { return std::stoll(word()); }
  faltung::Pair pair() { return {number(), number()}; }
  faltung::Dims four() { return {number(), number(), number(), number()}; }

  faltung::View view_of(const DeviceFile& file) {
    const std::int64_t size = number();
    void* const start = static_cast<std::byte*>(file.start) + size * number();
    return {start,
            {size == 2 ? faltung::DType::bfloat16 : faltung::DType::float32, four(), four(),
             faltung::Device::cuda(0)}};
  }

 private:
  char** next_;
};

}  // namespace

int main(int /*argc*/, char** argv) {
  Arguments arguments(argv);
  const faltung::Pair stride = arguments.pair();
  const faltung::Dims sides = arguments.four();
  faltung::Conv2dOptions options{
      .stride = stride,
      .padding = faltung::Padding::sides(sides[0], sides[1], sides[2], sides[3]),
      .dilation = arguments.pair(),
      .groups = arguments.number()};
  options.transposed = arguments.number() != 0;
  if (arguments.number() != 0) options.padding.rule = faltung::Padding::Rule::fitted;
  const DeviceFile input(arguments.word());
  const faltung::View x = arguments.view_of(input);
  const DeviceFile weight(arguments.word());
  const faltung::View w = arguments.view_of(weight);
  const char* path = arguments.word();
  const DeviceFile output(path);
  const faltung::View y = arguments.view_of(output);
  std::cout << faltung::Plan(x, w, y, options).explain().candidates.front().detail;
  faltung::conv2d(x, w, y, options);
  return output.save(path);
}
