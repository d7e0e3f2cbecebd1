// From a caller's shapes and options to a checked Problem.
#pragma once

#include "api/arrays.h"
#include "core/problem.h"
#include "core/tensor.h"
#include "faltung/view.h"

namespace faltung {

inline constexpr std::string_view kConv2d = "conv2d";
inline constexpr Argument kInput{kConv2d, "input"};
inline constexpr Argument kWeight{kConv2d, "weight"};
inline constexpr Argument kBias{kConv2d, "bias"};
inline constexpr Argument kOutput{kConv2d, "out"};

// Throws ValueError or TypeError. The output is taken to be packed as output_layout() has it.
Problem describe(const Layout& input, const Layout& weight, const Conv2dOptions& options,
                 const Layout* output = nullptr);

// What can be checked without an input.
void check_weight(const Layout& weight, const Conv2dOptions& options);

Index output_channels(const Dims& weight, const Conv2dOptions& options);

// Dense, with as many axes as the input.
Layout output_layout(const Problem& problem, int rank);

// For two to four axes, with missing leading ones taken as 1.
Packing packing_of(const Layout& layout);

template <class Void>
Tensor<Void> as_tensor(const BasicView<Void>& view) {
  // The stride of an axis of one element means nothing, and libraries report all sorts.
  const auto stride = [&](int from_end) -> Index {
    const int axis = view.shape.size() - from_end;
    if (axis < 0 || view.shape[axis] == 1) return from_end == 1 ? 1 : 0;
    return view.strides[axis];
  };
  return {view.data, stride(4), {stride(3), stride(2), stride(1)}};
}

}  // namespace faltung
