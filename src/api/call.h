// A convolution whose layouts and options have been checked.
#pragma once

#include <optional>

#include "api/describe.h"
#include "api/site.h"
#include "faltung/resources.h"

namespace faltung {

struct Arrays {
  const ConstView& input;
  const ConstView& weight;
  const std::optional<ConstView>& bias;
  const View& output;
};

struct Call {
  // Without an `output`, it is taken to be laid out as conv2d_output() says.
  Call(const Layout& input, const Layout& weight, const Layout* output,
       const Conv2dOptions& options);

  // For Routes alone, from a caller that has checked its arrays itself.
  Call(Operation caller, const Problem& checked, int thread_count, double border_fill, bool skips)
      : operation(caller),
        problem(checked),
        threads(thread_count),
        fill(border_fill),
        skip_zero_taps(skips) {}

  // That they have the types, shapes and device of the layouts, and usable addresses.
  void check(const Arrays& arrays) const;

  // Calls compute(operands, site) for checked arrays, with an output that overlaps nothing.
  template <class Compute>
  void run(const Arrays& arrays, const Resources& resources, const Compute& compute) const {
    if (problem.batch == 0) return;
    on_behalf_of(operation.name, [&] {
      const Site site(problem.device, resources.stream);
      check_addresses(site, arrays, resources);
      site.fill_output(arrays.output, overlaps(arrays), [&](const View& target) {
        const std::optional<ConstView>& bias = arrays.bias;
        const int rank = operation.rank;
        compute(Operands{as_tensor(arrays.input, rank), as_tensor(arrays.weight, rank),
                         bias ? bias->data : nullptr, bias ? bias->strides[0] : 0,
                         as_tensor(target, rank), fill},
                site);
      });
    });
  }

  // That a lent workspace, if there is one, has this many bytes.
  void check_workspace(const Resources& resources, std::size_t bytes) const;

  Operation operation;
  Problem problem;
  Dims input_shape;
  Dims weight_shape;
  Dims output_shape;
  int threads;
  bool tune = false;
  double fill;
  bool skip_zero_taps;  // The problem has this only where it matters.

 private:
  static bool overlaps(const Arrays& arrays);
  void check_addresses(const Site& site, const Arrays& arrays, const Resources& resources) const;
};

}  // namespace faltung
