// Typed views with named axes, for use inside the library. Strides count elements.
#pragma once

#include "core/arithmetic.h"

namespace faltung {

struct Strides {
  Index channel = 0;
  Index row = 0;
  Index col = 0;
};

struct Extents {
  Index channels = 0;
  Index rows = 0;
  Index cols = 0;
};

// [channel][row][col]
template <class T>
struct Planes {
  T* data = nullptr;
  Strides stride;

  constexpr Planes at(Index channel, Index row = 0, Index col = 0) const {
    return {data + (channel * stride.channel + row * stride.row + col * stride.col), stride};
  }
  // Every `rows`-th row and `cols`-th column.
  constexpr Planes every(Index rows, Index cols) const {
    return {data, {stride.channel, stride.row * rows, stride.col * cols}};
  }
  constexpr Planes<const T> read_only() const { return {data, stride}; }
};

// [item][channel][row][col]. An item is an image of the batch, or the filter of an output channel.
// A volume has planes of these, `depth_stride` apart.
template <class T>
struct Tensor {
  T* data = nullptr;
  Index item_stride = 0;
  Strides stride;
  Index depth_stride = 0;

  constexpr Planes<T> item(Index index) const { return {data + index * item_stride, stride}; }
  // One channel of every item, with the items in the place of channels.
  constexpr Planes<T> across_items(Index channel) const {
    return {data + channel * stride.channel, {item_stride, stride.row, stride.col}};
  }
  template <class U>
  constexpr Tensor<U> as() const {
    return {static_cast<U*>(data), item_stride, stride, depth_stride};
  }
};

// The arrays of one call, whose shapes and type the Problem gives.
struct Operands {
  Tensor<const void> input;
  Tensor<const void> weight;
  const void* bias = nullptr;
  Index bias_stride = 0;
  Tensor<void> output;
  double fill = 0;  // See Staging.
  double offset = 0;
  Tensor<const void> mask = {};  // Of bytes, with the input's shape.
};

}  // namespace faltung
