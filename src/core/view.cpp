#include "faltung/view.h"

#include "faltung/error.h"
#include "runtime/message.h"

namespace faltung {

std::size_t size_of(DType dtype) {
  static constexpr std::array<std::size_t, 12> kSizes = {4, 8, 1, 2, 1, 2, 4, 4, 8, 8, 2, 2};
  return kSizes.at(static_cast<std::size_t>(dtype));
}

std::string_view to_string(DType dtype) {
  constexpr std::array<std::string_view, 12> kNames = {"float32", "float64", "uint8",   "uint16",
                                                       "int8",    "int16",   "int32",   "uint32",
                                                       "int64",   "uint64",  "float16", "bfloat16"};
  return kNames.at(static_cast<std::size_t>(dtype));
}

std::string to_string(const Device& device) {
  return device.kind == Device::Kind::cpu ? "cpu" : message("cuda:", device.index);
}

Dims::Dims(std::span<const std::int64_t> values) {
  for (const std::int64_t value : values) push_back(value);
}

void Dims::push_back(std::int64_t value) {
  if (size_ == kMaxRank) throw ValueError(message("an array may have at most ", kMaxRank, " axes"));
  (*this)[size_++] = value;
}

std::string to_string(const Dims& dims) {
  std::string text = "(";
  for (int axis = 0; axis < dims.size(); ++axis) text += message(axis > 0 ? ", " : "", dims[axis]);
  return text + (dims.size() == 1 ? ",)" : ")");
}

std::int64_t element_count(const Dims& shape) {
  // Empty axes aside, so that no stride can overflow either. The margin leaves room for bytes.
  constexpr std::int64_t kMaxElements = std::int64_t{1} << 48;
  std::int64_t count = 1;
  bool empty = false;
  for (const std::int64_t extent : shape) {
    if (extent < 0) throw ValueError(message("shape ", shape, " has a negative extent"));
    if (__builtin_mul_overflow(count, std::max<std::int64_t>(extent, 1), &count) ||
        count > kMaxElements) {
      throw ValueError(message("shape ", shape, " has more than 2^48 elements"));
    }
    empty = empty || extent == 0;
  }
  return empty ? 0 : count;
}

Dims contiguous_strides(const Dims& shape) {
  element_count(shape);
  Dims strides = shape;
  std::int64_t stride = 1;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride *= std::max<std::int64_t>(shape[axis], 1);
  }
  return strides;
}

Dims channels_last_strides(const Dims& shape) {
  Dims strides = contiguous_strides(shape);
  const int channel = shape.size() == 5 ? 1 : shape.size() - 3;
  if (channel < 0) return strides;
  strides[channel] = 1;
  for (int axis = channel + 1; axis < shape.size(); ++axis) {
    strides[axis] *= std::max<std::int64_t>(shape[channel], 1);
  }
  return strides;
}

}  // namespace faltung
