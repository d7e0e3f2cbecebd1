// From a caller's shapes and options to a checked Problem.
#pragma once

#include "api/arrays.h"
#include "core/problem.h"
#include "core/tensor.h"
#include "faltung/view.h"

namespace faltung {

// What a caller has asked for. A signal becomes a plane of one row.
struct Operation {
  static Operation of(const Dims& weight, const Conv2dOptions& options, const Dims& input = {});

  Argument operator()(std::string_view argument) const { return {name, argument}; }

  std::string_view name;
  int rank;
};

// Throws ValueError or TypeError. The output is taken to be packed as output_layout() has it.
Problem describe(const Layout& input, const Layout& weight, const Conv2dOptions& options,
                 const Layout* output = nullptr);

// What can be checked without an input.
void check_weight(const Layout& weight, const Conv2dOptions& options);

Index output_channels(const Dims& weight, const Conv2dOptions& options, int rank);

// Dense, with so many axes.
Layout output_layout(const Problem& problem, int axes, int rank);

// In these two, the last `rank` axes are convolved, and missing leading ones are taken as 1.
Packing packing_of(const Layout& layout, int rank = 2);

template <class Void>
Tensor<Void> as_tensor(const BasicView<Void>& view, int rank = 2) {
  // The stride of an axis of one element means nothing, and libraries report all sorts.
  const auto stride = [&](int from_end) -> Index {
    const int axis = view.shape.size() - from_end;
    if (axis < 0 || view.shape[axis] == 1) return from_end == 1 ? 1 : 0;
    return view.strides[axis];
  };
  return {view.data,
          stride(rank + 2),
          {stride(rank + 1), rank > 1 ? stride(2) : 0, stride(1)},
          rank > 2 ? stride(3) : 0};
}

}  // namespace faltung
