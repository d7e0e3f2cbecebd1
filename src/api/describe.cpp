#include "api/describe.h"

#include "api/arrays.h"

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

void check_weight_size(const Layout& weight) {
  const Index count = element_count(weight.shape);
  if (count == 0) kWeight.refuse(weight.shape, " is empty");
  if (count > kMaxWeights) kWeight.refuse(weight.shape, " has more than 2^33 elements");
}

void check_arrays(const Layout& input, const Layout& weight) {
  check_layout(kInput, input);
  check_layout(kWeight, weight);
  check_device(kWeight, weight, input.device);
  if (input.dtype != DType::float32 && input.dtype != DType::float64) {
    kInput.refuse<TypeError>("must be float32 or float64, not ", input.dtype);
  }
  if (weight.dtype != input.dtype) {
    kWeight.refuse<TypeError>("must be ", input.dtype, " like the input, not ", weight.dtype);
  }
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

void check_groups(const Layout& weight, Index groups) {
  if (extent(weight, 4) % groups != 0) {
    kWeight.refuse(weight.shape, " has ", extent(weight, 4),
                   " output channels, which groups=", groups, " does not divide");
  }
}

void check_channels(const Layout& input, const Layout& weight, Index groups) {
  check_groups(weight, groups);
  const Index channels = extent(input, 3);
  if (channels != extent(weight, 3) * groups) {
    kInput.refuse("has ", channels, channels == 1 ? " channel" : " channels", " but weight ",
                  weight.shape, " with groups=", groups, " expects ", extent(weight, 3) * groups);
  }
}

Axis make_axis(Index input, Index kernel, const Conv2dOptions& options, std::int64_t Pair::*along) {
  const Padding& padding = options.padding;
  Axis axis{input,
            kernel,
            options.stride.*along,
            options.dilation.*along,
            padding.before.*along,
            padding.after.*along};
  const Index reach = axis.window() - 1;
  if (padding.rule == Padding::Rule::same) {
    axis.pad_before = reach / 2;
    axis.pad_after = reach - reach / 2;
  } else if (padding.rule == Padding::Rule::full) {
    axis.pad_before = axis.pad_after = reach;
  }
  return axis;
}

}  // namespace

Problem describe(const Layout& input, const Layout& weight, const Conv2dOptions& options) {
  check_options(options);
  check_arrays(input, weight);
  check_channels(input, weight, options.groups);
  const Axis rows = make_axis(extent(input, 2), extent(weight, 2), options, &Pair::height);
  const Axis cols = make_axis(extent(input, 1), extent(weight, 1), options, &Pair::width);
  if (rows.window() > rows.padded() || cols.window() > cols.padded()) {
    kWeight.refuse(weight.shape, " spans ", Dims{rows.window(), cols.window()},
                   " pixels, more than the padded input's ", Dims{rows.padded(), cols.padded()});
  }
  const Packing packing = packing_of(input);
  const Problem problem{
      .dtype = input.dtype,
      .batch = extent(input, 4),
      .groups = options.groups,
      .in_channels = extent(weight, 3),
      .out_channels = extent(weight, 4) / options.groups,
      .rows = rows,
      .cols = cols,
      .border = options.border,
      .input_packing = packing,
      .output_packing = packing == Packing::channels_last ? packing : Packing::planar,
      .algorithm = options.algorithm,
      .precision = options.precision,
      .max_workspace = options.max_workspace,
      .device = input.device,
  };
  const Dims shape{problem.batch, extent(weight, 4), rows.output(), cols.output()};
  check_layout({"conv2d", "output"}, Layout(input.dtype, shape, {0, 0, 0, 0}));
  return problem;
}

void check_weight(const Layout& weight, const Conv2dOptions& options) {
  check_options(options);
  check_layout(kWeight, weight);
  if (weight.dtype != DType::float32 && weight.dtype != DType::float64) {
    kWeight.refuse<TypeError>("must be float32 or float64, not ", weight.dtype);
  }
  if (weight.shape.size() != 2 && weight.shape.size() != 4) {
    kWeight.refuse("must have shape (K, C/groups, kh, kw) or (kh, kw), not ", weight.shape);
  }
  check_weight_size(weight);
  check_groups(weight, options.groups);
}

Layout output_layout(const Problem& problem, int rank) {
  const Dims full{problem.batch, problem.groups * problem.out_channels, problem.rows.output(),
                  problem.cols.output()};
  const Dims shape(std::span(full.end() - rank, full.end()));
  const bool channels_last = problem.output_packing == Packing::channels_last;
  return {problem.dtype, shape,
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
