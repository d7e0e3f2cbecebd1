// One-shot convolution: plans (or finds a cached plan) and runs.
#pragma once

#include <optional>

#include "faltung/options.h"
#include "faltung/plan.h"
#include "faltung/resources.h"
#include "faltung/view.h"

namespace faltung {

// Cross-correlation with PyTorch's shapes:
//
//   input (N, C, H, W)   weight (K, C / groups, kh, kw)   output (N, K, H', W')
//   input (C, H, W)      weight (K, C / groups, kh, kw)   output (K, H', W')
//   input (H, W)         weight (kh, kw)                  output (H', W')
//
// Sums have the type of the weight and the bias (K), which is float32 or float64. The input and
// the output may each have another: on the CPU, any. All arrays have one device, and any strides.
// An output that overlaps another argument is still right, for the price of a copy.
void conv2d(const ConstView& input, const ConstView& weight, const View& output,
            const Conv2dOptions& options = {}, const Resources& resources = {});
void conv2d(const ConstView& input, const ConstView& weight, const std::optional<ConstView>& bias,
            const View& output, const Conv2dOptions& options = {}, const Resources& resources = {});

// The same for signals: (N, C, L) or (C, L) with (K, C / groups, k), or (L) with (k).
void conv1d(const ConstView& input, const ConstView& weight, const View& output,
            const Conv1dOptions& options = {}, const Resources& resources = {});
void conv1d(const ConstView& input, const ConstView& weight, const std::optional<ConstView>& bias,
            const View& output, const Conv1dOptions& options = {}, const Resources& resources = {});

// And for volumes: (N, C, D, H, W) or (C, D, H, W) with (K, C / groups, kd, kh, kw), or (D, H, W)
// with (kd, kh, kw).
void conv3d(const ConstView& input, const ConstView& weight, const View& output,
            const Conv3dOptions& options = {}, const Resources& resources = {});
void conv3d(const ConstView& input, const ConstView& weight, const std::optional<ConstView>& bias,
            const View& output, const Conv3dOptions& options = {}, const Resources& resources = {});

// This and all that follows serve any of the three, as options.rank says. So do Plan and Filter.
void conv(const ConstView& input, const ConstView& weight, const std::optional<ConstView>& bias,
          const View& output, const Conv2dOptions& options = {}, const Resources& resources = {});

// conv() with options.transposed.
void conv_transpose(const ConstView& input, const ConstView& weight,
                    const std::optional<ConstView>& bias, const View& output,
                    Conv2dOptions options = {}, const Resources& resources = {});

// The output's shape, with the weight's type and dense strides: channels-last if the input is.
Layout conv2d_output(const Layout& input, const Layout& weight, const Conv2dOptions& options = {});

// Throws ValueError unless a bias for this weight may have this shape.
void check_bias(const Dims& bias, const Dims& weight, const Conv2dOptions& options = {});

// How conv() would compute this. On the CPU that depends on the weight's values too.
Explanation explain(const Layout& input, const ConstView& weight,
                    const Conv2dOptions& options = {});
Explanation explain(const Layout& input, const ConstView& weight, const Layout& output,
                    const Conv2dOptions& options = {});

}  // namespace faltung
