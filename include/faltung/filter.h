// One weight, applied to many inputs.
#pragma once

#include <memory>
#include <optional>

#include "faltung/options.h"
#include "faltung/resources.h"
#include "faltung/view.h"

namespace faltung {

// Gives what conv() gives, bit for bit. It copies the weight and the bias, and keeps the weight's
// transform for the last few input shapes where that pays, within options.max_workspace.
// Copies of a Filter share all that. Several threads may run one at once.
class Filter {
 public:
  // For arrays on a CUDA device, this copies on `resources.stream` and waits for it.
  explicit Filter(const ConstView& weight, const Conv2dOptions& options = {},
                  const Resources& resources = {});
  Filter(const ConstView& weight, const std::optional<ConstView>& bias,
         const Conv2dOptions& options = {}, const Resources& resources = {});

  // As conv2d_output().
  Layout output(const Layout& input) const;

  // A lent workspace is used if it is large enough.
  void operator()(const ConstView& input, const View& output,
                  const Resources& resources = {}) const;

 private:
  class State;
  std::shared_ptr<State> state_;
};

}  // namespace faltung
