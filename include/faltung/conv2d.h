// One-shot convolution: plans (or finds a cached plan) and runs.
#pragma once

#include <optional>

#include "faltung/options.h"
#include "faltung/plan.h"
#include "faltung/resources.h"
#include "faltung/view.h"

namespace faltung {

// Cross-correlation with PyTorch's shapes, in float32 or float64:
//
//   input (N, C, H, W)   weight (K, C / groups, kh, kw)   output (N, K, H', W')
//   input (C, H, W)      weight (K, C / groups, kh, kw)   output (K, H', W')
//   input (H, W)         weight (kh, kw)                  output (H', W')
//
// All arrays have one element type, one device, and any strides. The bias has shape (K). An output
// that overlaps another argument is still right, for the price of a copy.
void conv2d(const ConstView& input, const ConstView& weight, const View& output,
            const Conv2dOptions& options = {}, const Resources& resources = {});
void conv2d(const ConstView& input, const ConstView& weight, const std::optional<ConstView>& bias,
            const View& output, const Conv2dOptions& options = {}, const Resources& resources = {});

// The type and shape of the output, with dense strides: channels-last if the input is.
Layout conv2d_output(const Layout& input, const Layout& weight, const Conv2dOptions& options = {});

// How conv2d() would compute this. On the CPU that depends on the weight's values too.
Explanation explain(const Layout& input, const ConstView& weight,
                    const Conv2dOptions& options = {});
Explanation explain(const Layout& input, const ConstView& weight, const Layout& output,
                    const Conv2dOptions& options = {});

}  // namespace faltung
