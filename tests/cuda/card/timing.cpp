// Two calls for ctypes, so that the GPU can be timed beside PyTorch without the Python package.
// Arrays are dense, on device 0, and work goes on the default stream. Each returns null or an
// error.
#include <faltung/faltung.h>

#include <string>

namespace {

using faltung::Dims;
using Shape = std::span<const std::int64_t>;

faltung::View on_device(void* data, const Dims& shape) {
  return {data,
          {faltung::DType::float32, shape, contiguous_strides(shape), faltung::Device::cuda()}};
}

template <class Call>
const char* guarded(const Call& call) {
  static std::string error;
  try {
    call();
    return nullptr;
  } catch (const std::exception& thrown) {
    error = thrown.what();
    return error.c_str();
  }
}

}  // namespace

// `numbers` has the three shapes, then the stride, the two paddings and the groups.
extern "C" const char* faltung_conv2d(void* input, void* weight, void* output,
                                      const std::int64_t* numbers) {
  return guarded([&] {
    faltung::conv2d(
        on_device(input, Dims(Shape(numbers, 4))), on_device(weight, Dims(Shape(numbers + 4, 4))),
        on_device(output, Dims(Shape(numbers + 8, 4))),
        {.stride = numbers[12], .padding = {numbers[13], numbers[14]}, .groups = numbers[15]});
  });
}

extern "C" const char* faltung_gray(void* image, void* gray, std::int64_t pixels) {
  return guarded([&] {
    faltung::rgb_to_gray(on_device(image, {pixels, 3}), on_device(gray, {pixels}),
                         {.weights = faltung::kKernelBot});
  });
}
