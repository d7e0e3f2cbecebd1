// Non-owning descriptions of arrays.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>

namespace faltung {

enum class DType {
  float32,
  float64,
  uint8,
  uint16,
  int8,
  int16,
  int32,
  uint32,
  int64,
  uint64,
  float16,
  bfloat16
};

class Float16;  // In half.h.
class BFloat16;

std::size_t size_of(DType dtype);
std::string_view to_string(DType dtype);

template <class T>
constexpr DType dtype_of() {
  using Plain = std::remove_const_t<T>;
  if constexpr (std::is_same_v<Plain, float>) {
    return DType::float32;
  } else if constexpr (std::is_same_v<Plain, double>) {
    return DType::float64;
  } else if constexpr (std::is_same_v<Plain, Float16>) {
    return DType::float16;
  } else if constexpr (std::is_same_v<Plain, BFloat16>) {
    return DType::bfloat16;
  } else {
    static_assert(std::is_integral_v<Plain> && sizeof(Plain) <= 8,
                  "faltung takes floats and integers");
    constexpr bool kSigned = std::is_signed_v<Plain>;
    if (sizeof(Plain) == 1) return kSigned ? DType::int8 : DType::uint8;
    if (sizeof(Plain) == 2) return kSigned ? DType::int16 : DType::uint16;
    if (sizeof(Plain) == 4) return kSigned ? DType::int32 : DType::uint32;
    return kSigned ? DType::int64 : DType::uint64;
  }
}

struct Device {
  enum class Kind { cpu, cuda };
  Kind kind = Kind::cpu;
  int index = 0;

  static constexpr Device cuda(int number = 0) { return {Kind::cuda, number}; }

  bool operator==(const Device&) const = default;
};

std::string to_string(const Device& device);  // "cpu" or "cuda:0"

// The extents or the strides of an array, outermost axis first.
class Dims {
 public:
  static constexpr int kMaxRank = 8;

  Dims() = default;
  Dims(std::initializer_list<std::int64_t> values)
      : Dims(std::span(values.begin(), values.size())) {}
  explicit Dims(std::span<const std::int64_t> values);

  int size() const { return size_; }
  std::int64_t operator[](int axis) const { return begin()[axis]; }
  std::int64_t& operator[](int axis) { return values_.data()[axis]; }
  const std::int64_t* begin() const { return values_.data(); }
  const std::int64_t* end() const { return begin() + size_; }
  void push_back(std::int64_t value);

  bool operator==(const Dims& other) const {
    return std::equal(begin(), end(), other.begin(), other.end());
  }

 private:
  std::array<std::int64_t, kMaxRank> values_{};
  int size_ = 0;
};

// As Python prints a tuple: "(8, 4, 3, 3)".
std::string to_string(const Dims& dims);

// The product of the extents. Throws if one is negative or the product overflows.
std::int64_t element_count(const Dims& shape);

// Strides of a dense row-major array.
Dims contiguous_strides(const Dims& shape);

// Strides of a dense (N, C, D, H, W), (N, C, H, W) or (C, H, W) array whose channels are adjacent
// in memory.
Dims channels_last_strides(const Dims& shape);

// All that is known of an array but its address.
struct Layout {
  Layout(DType type, const Dims& extents) : Layout(type, extents, contiguous_strides(extents)) {}
  Layout(DType type, const Dims& extents, const Dims& steps, Device where = {})
      : dtype(type), shape(extents), strides(steps), device(where) {}

  DType dtype;
  Dims shape;
  Dims strides;  // In elements. Negative ones are fine, and in an input so is zero.
  Device device;
};

template <class Void>
struct BasicView : Layout {
  BasicView(Void* first, const Layout& layout) : Layout(layout), data(first) {}

  template <class T>
  BasicView(T* first, const Dims& extents) : BasicView(first, Layout(dtype_of<T>(), extents)) {}

  template <class T>
  BasicView(T* first, const Dims& extents, const Dims& steps, Device where = {})
      : BasicView(first, Layout(dtype_of<T>(), extents, steps, where)) {}

  // A writable view converts to a read-only one.
  template <class Other, class = std::enable_if_t<std::is_convertible_v<Other*, Void*>>>
  BasicView(const BasicView<Other>& other) : Layout(other), data(other.data) {}

  Void* data;  // The element whose indices are all zero, aligned for its type.
};

using View = BasicView<void>;
using ConstView = BasicView<const void>;

}  // namespace faltung
