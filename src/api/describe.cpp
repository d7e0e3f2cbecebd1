#include "api/describe.h"

#include "api/arrays.h"
#include "core/dispatch.h"

namespace faltung {
namespace {

// Far above real use, and low enough that products of two such numbers cannot overflow.
constexpr Index kMaxOption = Index{1} << 24;
constexpr Index kMaxAxis = Index{1} << 36;
constexpr Index kMaxWeights = Index{1} << 33;

Index extent(const Layout& layout, int from_end) {
  const int axis = layout.shape.size() - from_end;
  return axis < 0 ? 1 : layout.shape[axis];
}

void check_pair(std::string_view name, const Pair& pair, Index least) {
  if (std::min(pair.height, pair.width) < least || std::max(pair.height, pair.width) > kMaxOption) {
    Argument{"conv2d", name}.refuse("must be from ", least, " to ", kMaxOption, ", not ",
                                    Dims{pair.height, pair.width});
  }
}

void check_options(const Conv2dOptions& options) {
  check_pair("stride", options.stride, 1);
  check_pair("dilation", options.dilation, 1);
  check_pair("padding", options.padding.before, 0);
  check_pair("padding", options.padding.after, 0);
  check_pair("output_padding", options.output_padding, 0);
  if (options.transposed && (options.border != Border::zeros || options.fill))
    Argument{"conv2d", "border"}.refuse("must be \"zeros\" in a transposed convolution");
  if (options.groups < 1)
    Argument{"conv2d", "groups"}.refuse("must be at least 1, not ", options.groups);
  if (options.padding.rule == Padding::Rule::same &&
      options.stride.height * options.stride.width > 1) {
    Argument{"conv2d", "padding"}.refuse("\"same\" needs stride 1, not ",
                                         Dims{options.stride.height, options.stride.width});
  }
  // These throw on a value that is none of the enumerators.
  to_string(options.border);
  to_string(options.algorithm);
  to_string(options.precision);
}

void check_weight_type(const Layout& weight) {
  if (!is_real(weight.dtype))
    kWeight.refuse<TypeError>("must be float32 or float64, not ", weight.dtype);
}

void check_weight_size(const Layout& weight) {
  const Index count = element_count(weight.shape);
  if (count == 0) kWeight.refuse(weight.shape, " is empty");
  if (count > kMaxWeights) kWeight.refuse(weight.shape, " has more than 2^33 elements");
}

void check_arrays(const Layout& input, const Layout& weight) {
  check_layout(kInput, input);
  check_layout(kWeight, weight);
  check_device(kWeight, weight, input.device);
  check_weight_type(weight);
  const int rank = input.shape.size();
  if (rank < 2 || rank > 4) {
    kInput.refuse("must have shape (N, C, H, W), (C, H, W) or (H, W), not ", input.shape);
  }
  if (weight.shape.size() != (rank == 2 ? 2 : 4)) {
    kWeight.refuse("must have shape ", rank == 2 ? "(kh, kw)" : "(K, C/groups, kh, kw)",
                   " for input ", input.shape, ", not ", weight.shape,
                   rank == 3 && weight.shape.size() == 2
                       ? "; the input is read as (C, H, W), and a colour image's channels can each "
                         "be filtered by Python's faltung.cv.filter2D"
                       : "");
  }
  check_weight_size(weight);
  if (extent(input, 1) == 0 || extent(input, 2) == 0) kInput.refuse(input.shape, " has no pixels");
  if (*std::max_element(input.shape.begin(), input.shape.end()) > kMaxAxis) {
    kInput.refuse(input.shape, " has an axis longer than 2^36");
  }
}

void check_groups(const Layout& weight, const Conv2dOptions& options) {
  if (extent(weight, 4) % options.groups != 0) {
    kWeight.refuse(weight.shape, " has ", extent(weight, 4),
                   options.transposed ? " input" : " output",
                   " channels, which groups=", options.groups, " does not divide");
  }
}

void check_channels(const Layout& input, const Layout& weight, const Conv2dOptions& options) {
  check_groups(weight, options);
  const Index channels = extent(input, 3);
  const Index expected =
      options.transposed ? extent(weight, 4) : extent(weight, 3) * options.groups;
  if (channels != expected) {
    kInput.refuse("has ", channels, channels == 1 ? " channel" : " channels", " but weight ",
                  weight.shape, " with groups=", options.groups, " expects ", expected);
  }
}

Axis make_axis(const Layout& input, const Layout& weight, const Layout* output,
               const Conv2dOptions& options, Index Pair::*along) {
  const int from_end = along == &Pair::height ? 2 : 1;
  const Index size = extent(input, from_end);
  Axis axis = image_axis(size, extent(weight, from_end), options, along);
  const bool fitted = options.padding.rule == Padding::Rule::fitted;
  if (fitted &&
      (output == nullptr || extent(*output, from_end) < 1 || extent(*output, from_end) > kMaxAxis))
    Argument{"conv2d", "padding"}.refuse("can be fitted only to an output with pixels");
  if (!options.transposed) return fitted ? axis.with_outputs(extent(*output, from_end)) : axis;
  axis.input =
      fitted ? extent(*output, from_end)
             : axis.span(size) - axis.pad_before - axis.pad_after + options.output_padding.*along;
  if (axis.input < 1)
    Argument{"conv2d", "padding"}.refuse("leaves the transposed output no pixels");
  return axis.with_outputs(size);
}

void check_on_cuda(const Problem& problem, const Conv2dOptions& options) {
  const auto check_type = [&](const Argument& argument, DType dtype) {
    if (dtype != problem.dtype)
      argument.refuse<TypeError>("must be ", problem.dtype, " like the weight on CUDA, not ",
                                 dtype);
  };
  check_type(kInput, problem.input_type());
  check_type(kOutput, problem.output_type());
  if (problem.staging.filled || options.skip_zero_taps)
    throw ValueError("conv2d: fill and skip_zero_taps are for the CPU only");
}

}  // namespace

Problem describe(const Layout& input, const Layout& weight, const Conv2dOptions& options,
                 const Layout* output) {
  check_options(options);
  check_arrays(input, weight);
  check_channels(input, weight, options);
  const Axis rows = make_axis(input, weight, output, options, &Pair::height);
  const Axis cols = make_axis(input, weight, output, options, &Pair::width);
  if (rows.window() > rows.padded() || cols.window() > cols.padded()) {
    kWeight.refuse(weight.shape, " spans ", Dims{rows.window(), cols.window()},
                   " pixels, more than the padded input's ", Dims{rows.padded(), cols.padded()});
  }
  const Packing packing = packing_of(input);
  Problem problem{
      .dtype = weight.dtype,
      .batch = extent(input, 4),
      .groups = options.groups,
      .in_channels = extent(input, 3) / options.groups,
      .out_channels = output_channels(weight.shape, options) / options.groups,
      .rows = rows,
      .cols = cols,
      .border = options.fill ? Border::zeros : options.border,
      .input_packing = packing,
      .output_packing = packing == Packing::channels_last ? packing : Packing::planar,
      .algorithm = options.algorithm,
      .precision = options.precision,
      .max_workspace = options.max_workspace,
      .device = input.device,
      .form = options.transposed ? Form::transposed : Form::plain,
  };
  problem.store_as(input.dtype, output != nullptr ? output->dtype : weight.dtype,
                   options.fill.value_or(0) != 0, options.rounding);
  if (problem.device.kind == Device::Kind::cuda) check_on_cuda(problem, options);
  check_layout({"conv2d", "output"}, Layout(input.dtype, problem.output_shape(), {0, 0, 0, 0}));
  return problem;
}

void check_weight(const Layout& weight, const Conv2dOptions& options) {
  check_options(options);
  check_layout(kWeight, weight);
  check_weight_type(weight);
  if (weight.shape.size() != 2 && weight.shape.size() != 4) {
    kWeight.refuse("must have shape (K, C/groups, kh, kw) or (kh, kw), not ", weight.shape);
  }
  check_weight_size(weight);
  check_groups(weight, options);
}

Index output_channels(const Dims& weight, const Conv2dOptions& options) {
  if (weight.size() != 4) return 1;
  return options.transposed ? weight[1] * options.groups : weight[0];
}

Layout output_layout(const Problem& problem, int rank) {
  const Dims full = problem.output_shape();
  const Dims shape(std::span(full.end() - rank, full.end()));
  const bool channels_last = problem.output_packing == Packing::channels_last;
  return {problem.output_type(), shape,
          channels_last ? channels_last_strides(shape) : contiguous_strides(shape), problem.device};
}

Packing packing_of(const Layout& layout) {
  const Strides stride = as_tensor(ConstView(nullptr, layout)).stride;
  const bool one_pixel = extent(layout, 1) == 1 && extent(layout, 2) == 1;
  if (stride.channel == 1 && !one_pixel && (stride.col != 1 || extent(layout, 1) == 1)) {
    return Packing::channels_last;
  }
  return stride.col == 1 ? Packing::planar : Packing::scattered;
}

}  // namespace faltung
