#include "faltung/conv2d.h"

#include "api/describe.h"
#include "faltung/plan.h"

namespace faltung {

void conv2d(const ConstView& input, const ConstView& weight, const View& output,
            const Conv2dOptions& options, const Resources& resources) {
  conv2d(input, weight, std::nullopt, output, options, resources);
}

void conv2d(const ConstView& input, const ConstView& weight, const std::optional<ConstView>& bias,
            const View& output, const Conv2dOptions& options, const Resources& resources) {
  Plan(input, weight, output, options).run(input, weight, bias, output, resources);
}

Layout conv2d_output(const Layout& input, const Layout& weight, const Conv2dOptions& options) {
  return output_layout(describe(input, weight, options), input.shape.size());
}

}  // namespace faltung
