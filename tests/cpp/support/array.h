// Arrays for tests, laid out in every way that users' arrays are.
#pragma once

#include <faltung/view.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>
#include <random>
#include <utility>
#include <vector>

namespace faltung::test {

using Index = std::int64_t;

// The standard's distributions differ between libraries, and a seed must mean the same in all.
class Random {
 public:
  explicit Random(unsigned seed) : engine(seed) {}

  Index between(Index least, Index most) {
    return least + static_cast<Index>(0x1p-32 * static_cast<double>(engine()) *
                                      static_cast<double>(most - least + 1));
  }
  bool one_in(Index count) { return between(1, count) == 1; }

  // By the polar method, which gives two at a time.
  double normal() {
    if (spare_ != 0) return std::exchange(spare_, 0.0);
    const auto draw = [&] { return 2 * std::generate_canonical<double, 53>(engine) - 1; };
    for (;;) {
      const double x = draw();
      const double y = draw();
      const double square = x * x + y * y;
      if (square > 1 || square == 0) continue;
      const double scale = std::sqrt(-2 * std::log(square) / square);
      spare_ = x * scale;
      return y * scale;
    }
  }

  std::mt19937 engine;

 private:
  double spare_ = 0;
};

// Calls visit(index) for each element, in row-major order.
template <class Visit>
void for_each_index(const Dims& shape, const Visit& visit) {
  Dims index = shape;
  for (int axis = 0; axis < shape.size(); ++axis) index[axis] = 0;
  for (Index left = element_count(shape); left > 0; --left) {
    visit(index);
    for (int axis = shape.size() - 1; axis >= 0 && ++index[axis] == shape[axis]; --axis)
      index[axis] = 0;
  }
}

// Row-major, channels-last, or with shuffled, reversed and spread-out axes.
inline Dims random_strides(const Dims& shape, Random& random) {
  if (random.one_in(3)) return contiguous_strides(shape);
  if (random.one_in(2)) return channels_last_strides(shape);
  std::vector<int> order(shape.size());
  std::iota(order.rbegin(), order.rend(), 0);
  if (random.one_in(2)) {
    for (int last = 1; last < shape.size(); ++last)
      std::swap(order[last], order[random.between(0, last)]);
  }
  Dims strides = shape;
  Index stride = random.one_in(3) ? 2 : 1;
  for (const int axis : order) {
    strides[axis] = random.one_in(4) ? -stride : stride;
    stride = stride * shape[axis] + random.between(0, 2);
  }
  return strides;
}

// The memory ends with the last element, so that AddressSanitizer sees any access beyond. The gaps
// hold a marker: reading one spoils the result, and writing one shows in gaps_are_intact().
template <class T>
class Array {
 public:
  explicit Array(const Dims& shape) : Array(shape, contiguous_strides(shape)) {}
  Array(const Dims& shape, const Dims& strides) : layout_(dtype_of<T>(), shape, strides) {
    Index size = 1;
    for (int axis = 0; axis < shape.size(); ++axis) {
      const Index span = std::max<Index>(shape[axis] - 1, 0) * strides[axis];
      size += std::abs(span);
      origin_ -= std::min<Index>(span, 0);
    }
    memory_.assign(size, kMarker);
  }

  static Array of(const Dims& shape, const std::vector<T>& values) {
    Array array(shape);
    array.memory_ = values;
    return array;
  }

  static Array filled(const Dims& shape, T value) {
    return of(shape, std::vector<T>(element_count(shape), value));
  }

  static Array normal(const Dims& shape, const Dims& strides, Random& random) {
    Array array(shape, strides);
    for_each_index(shape, [&](const Dims& at) { array[at] = static_cast<T>(random.normal()); });
    return array;
  }
  static Array normal(const Dims& shape, Random& random) {
    return normal(shape, contiguous_strides(shape), random);
  }

  // All of it, gaps included.
  std::span<T> memory() { return memory_; }
  const Dims& shape() const { return layout_.shape; }
  View view() { return {memory_.data() + origin_, layout_}; }
  ConstView view() const { return {memory_.data() + origin_, layout_}; }
  T& operator[](const Dims& index) { return memory_[offset_of(index)]; }
  T operator[](const Dims& index) const { return memory_[offset_of(index)]; }

  // Row-major.
  template <class U = T>
  std::vector<U> values() const {
    std::vector<U> all;
    for_each_index(shape(), [&](const Dims& at) { all.push_back((*this)[at]); });
    return all;
  }

  bool gaps_are_intact() const {
    Array blank = *this;
    for_each_index(shape(), [&](const Dims& at) { blank[at] = kMarker; });
    return blank.is_untouched();
  }

  bool is_untouched() const {
    return std::all_of(memory_.begin(), memory_.end(),
                       [](T value) { return std::isnan(value) || value == kMarker; });
  }

 private:
  static constexpr T kMarker = std::is_integral_v<T> ? T{77} : std::numeric_limits<T>::quiet_NaN();

  Index offset_of(const Dims& index) const {
    return std::inner_product(index.begin(), index.end(), layout_.strides.begin(), origin_);
  }

  Layout layout_;
  Index origin_ = 0;
  std::vector<T> memory_;
};

}  // namespace faltung::test
