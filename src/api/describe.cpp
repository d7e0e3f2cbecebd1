#include "api/describe.h"

#include "api/arrays.h"
#include "core/dispatch.h"
#include "core/walk.h"

namespace faltung {
namespace {

// Far above real use, and low enough that products of two such numbers cannot overflow.
constexpr Index kMaxOption = Index{1} << 24;
constexpr Index kMaxAxis = Index{1} << 36;
constexpr Index kMaxWeights = Index{1} << 33;
constexpr Index kMaxPhases = Index{1} << 21;

struct Spelling {
  std::string_view operation;
  std::string_view inputs;
  std::string_view weight;
  std::string_view bare_weight;
};

constexpr Spelling kSpellings[] = {
    {"conv1d", "(N, C, L), (C, L) or (L,)", "(K, C/groups, k)", "(k,)"},
    {"conv2d", "(N, C, H, W), (C, H, W) or (H, W)", "(K, C/groups, kh, kw)", "(kh, kw)"},
    {"conv3d", "(N, C, D, H, W), (C, D, H, W) or (D, H, W)", "(K, C/groups, kd, kh, kw)",
     "(kd, kh, kw)"}};

Index extent(const Layout& layout, int from_end) {
  const int axis = layout.shape.size() - from_end;
  return axis < 0 ? 1 : layout.shape[axis];
}

class Checker {
 public:
  Checker(const Layout& weight, const Conv2dOptions& options, const Dims& input = {})
      : weight_(weight),
        options_(options),
        call_(Operation::of(weight.shape, options, input)),
        rank_(call_.rank),
        spelling_(kSpellings[rank_ - 1]) {
    check_options();
  }

  void check_lone_weight() const {
    check_layout(call_("weight"), weight_);
    check_weight_type();
    if (weight_.shape.size() != rank_ && weight_.shape.size() != rank_ + 2) {
      call_("weight").refuse("must have shape ", spelling_.weight, " or ", spelling_.bare_weight,
                             ", not ", weight_.shape);
    }
    check_weight_size();
    check_groups();
  }

  Problem problem_for(const Layout& input, const Layout* output) const {
    check_arrays(input);
    check_channels(input);
    const Packing packing = packing_of(input, rank_);
    Problem problem{
        .dtype = weight_.dtype,
        .batch = extent(input, rank_ + 2),
        .groups = options_.groups,
        .in_channels = extent(input, rank_ + 1) / options_.groups,
        .out_channels = output_channels(weight_.shape, options_, rank_) / options_.groups,
        .border = options_.fill ? Border::zeros : options_.border,
        .input_packing = packing,
        .output_packing = packing == Packing::channels_last ? packing : Packing::planar,
        .algorithm = options_.algorithm,
        .precision = options_.precision,
        .max_workspace = options_.max_workspace,
        .device = input.device,
        .form = options_.transposed ? Form::transposed : Form::plain,
        .volume = rank_ == 3,
    };
    const auto axes = problem.axes().last(rank_);
    bool fits = true;
    Index phases = 1;
    for (int i = 0; i < rank_; ++i) {
      const Axis& axis = problem.*axes[i] = make_axis(input, output, rank_ - i);
      fits = fits && axis.window() <= axis.padded();
      phases *= std::min(axis.stride, axis.kernel);
    }
    if (options_.transposed && phases > kMaxPhases)
      call_("stride").refuse("splits the transposed weight into ", phases,
                             " parts, more than 2^21");
    if (!fits) {
      Dims windows;
      Dims padded;
      for (const auto axis : axes) {
        windows.push_back((problem.*axis).window());
        padded.push_back((problem.*axis).padded());
      }
      call_("weight").refuse(weight_.shape, " spans ", windows,
                             " pixels, more than the padded input's ", padded);
    }
    problem.store_as(input.dtype, output != nullptr ? output->dtype : weight_.dtype,
                     options_.fill.value_or(0) != 0, options_.rounding);
    if (problem.device.kind == Device::Kind::cuda) check_on_cuda(problem);
    const Dims shape = problem.output_shape();
    check_layout(call_("output"), Layout(input.dtype, shape, filled(shape, 0)));
    return problem;
  }

 private:
  Dims listed(const PerAxis& values, int count) const {
    Dims all;
    for (int from_end = count; from_end > 0; --from_end) all.push_back(values.from_end(from_end));
    return all;
  }

  void check_each(std::string_view name, const PerAxis& values, Index least) const {
    if (values.count != 1 && values.count != rank_) {
      call_(name).refuse("must be one number, or one for each of ", rank_,
                         rank_ == 1 ? " axis" : " axes", ", not ", listed(values, values.count));
    }
    for (int from_end = 1; from_end <= rank_; ++from_end) {
      if (values.from_end(from_end) < least || values.from_end(from_end) > kMaxOption) {
        call_(name).refuse("must be from ", least, " to ", kMaxOption, ", not ",
                           listed(values, rank_));
      }
    }
  }

  void check_options() const {
    check_each("stride", options_.stride, 1);
    check_each("dilation", options_.dilation, 1);
    check_each("padding", options_.padding.before, 0);
    check_each("padding", options_.padding.after, 0);
    check_each("output_padding", options_.output_padding, 0);
    if (options_.transposed && (options_.border != Border::zeros || options_.fill))
      call_("border").refuse("must be \"zeros\" in a transposed convolution");
    if (options_.groups < 1) call_("groups").refuse("must be at least 1, not ", options_.groups);
    if (options_.padding.rule == Padding::Rule::same) {
      const Dims strides = listed(options_.stride, rank_);
      if (strides != filled(strides, 1))
        call_("padding").refuse("\"same\" needs stride 1, not ", strides);
    }
    check_names(call_.name, options_.border, options_.algorithm, options_.precision);
  }

  void check_weight_type() const {
    if (!is_real(weight_.dtype))
      call_("weight").refuse<TypeError>("must be float32 or float64, not ", weight_.dtype);
  }

  void check_weight_size() const {
    const Index count = element_count(weight_.shape);
    if (count == 0) call_("weight").refuse(weight_.shape, " is empty");
    if (count > kMaxWeights) call_("weight").refuse(weight_.shape, " has more than 2^33 elements");
  }

  void check_arrays(const Layout& input) const {
    check_layout(call_("input"), input);
    check_layout(call_("weight"), weight_);
    check_device(call_("weight"), weight_, input.device);
    check_weight_type();
    const int axes = input.shape.size();
    if (axes < rank_ || axes > rank_ + 2)
      call_("input").refuse("must have shape ", spelling_.inputs, ", not ", input.shape);
    if (weight_.shape.size() != (axes == rank_ ? rank_ : rank_ + 2)) {
      call_("weight").refuse(
          "must have shape ", axes == rank_ ? spelling_.bare_weight : spelling_.weight,
          " for input ", input.shape, ", not ", weight_.shape,
          rank_ == 2 && axes == 3 && weight_.shape.size() == 2
              ? "; the input is read as (C, H, W), and a colour image's channels can each "
                "be filtered by Python's faltung.cv.filter2D"
              : "");
    }
    check_weight_size();
    if (std::find(input.shape.end() - rank_, input.shape.end(), 0) != input.shape.end())
      call_("input").refuse(input.shape, " has no pixels");
    if (*std::max_element(input.shape.begin(), input.shape.end()) > kMaxAxis)
      call_("input").refuse(input.shape, " has an axis longer than 2^36");
  }

  void check_groups() const {
    const Index filters = extent(weight_, rank_ + 2);
    if (filters % options_.groups != 0) {
      call_("weight").refuse(weight_.shape, " has ", filters,
                             options_.transposed ? " input" : " output",
                             " channels, which groups=", options_.groups, " does not divide");
    }
  }

  void check_channels(const Layout& input) const {
    check_groups();
    const Index channels = extent(input, rank_ + 1);
    const Index expected = options_.transposed ? extent(weight_, rank_ + 2)
                                               : extent(weight_, rank_ + 1) * options_.groups;
    if (channels == expected) return;
    const bool may_be_volume = rank_ == 1 && options_.rank == 0 && input.shape.size() == 3;
    call_("input").refuse("has ", channels, channels == 1 ? " channel" : " channels",
                          " but weight ", weight_.shape, " with groups=", options_.groups,
                          " expects ", expected,
                          may_be_volume ? "; a volume and its kernel would need a rank of 3" : "");
  }

  Axis make_axis(const Layout& input, const Layout* output, int from_end) const {
    const Index size = extent(input, from_end);
    Axis axis = image_axis(size, extent(weight_, from_end), options_, from_end);
    const bool fitted = options_.padding.rule == Padding::Rule::fitted;
    const Index wanted = fitted && output != nullptr ? extent(*output, from_end) : 0;
    if (fitted && (wanted < 1 || wanted > kMaxAxis))
      call_("padding").refuse("can be fitted only to an output with pixels");
    if (!options_.transposed) return fitted ? axis.with_outputs(wanted) : axis;
    axis.input = fitted ? wanted
                        : axis.span(size) - axis.pad_before - axis.pad_after +
                              options_.output_padding.from_end(from_end);
    if (axis.input < 1) call_("padding").refuse("leaves the transposed output no pixels");
    return axis.with_outputs(size);
  }

  void check_on_cuda(const Problem& problem) const {
    const auto check_type = [&](const Argument& argument, DType dtype) {
      if (problem.volume && dtype != problem.dtype)
        argument.refuse<TypeError>("must be ", problem.dtype, " like the weight on CUDA, not ",
                                   dtype);
      if (is_integer(dtype) && size_of(dtype) > 2)
        argument.refuse<TypeError>("must hold floats, or integers of up to 16 bits, on CUDA, not ",
                                   dtype);
    };
    check_type(call_("input"), problem.input_type());
    check_type(call_("out"), problem.output_type());
    if (is_integer(problem.output_type()) && options_.rounding != Rounding::nearest)
      call_("rounding").refuse("must be to the nearest on CUDA");
    if (problem.staging.filled || options_.skip_zero_taps)
      call_("fill").refuse("and skip_zero_taps are for the CPU only");
  }

  const Layout& weight_;
  const Conv2dOptions& options_;
  Operation call_;
  int rank_;
  const Spelling& spelling_;
};

}  // namespace

Operation Operation::of(const Dims& weight, const Conv2dOptions& options, const Dims& input) {
  const int rank = rank_of(weight, options, input);
  if (rank < 1 || rank > 3) Argument{"conv", "rank"}.refuse("must be 1, 2 or 3, not ", rank);
  return {kSpellings[rank - 1].operation, rank};
}

Problem describe(const Layout& input, const Layout& weight, const Conv2dOptions& options,
                 const Layout* output) {
  return Checker(weight, options, input.shape).problem_for(input, output);
}

void check_weight(const Layout& weight, const Conv2dOptions& options) {
  Checker(weight, options).check_lone_weight();
}

Index output_channels(const Dims& weight, const Conv2dOptions& options, int rank) {
  if (weight.size() != rank + 2) return 1;
  return options.transposed ? weight[1] * options.groups : weight[0];
}

Layout output_layout(const Problem& problem, int axes, int rank) {
  const Dims shape = problem.output_shape();
  const bool channels_last = problem.output_packing == Packing::channels_last;
  const Dims strides = channels_last ? channels_last_strides(shape) : contiguous_strides(shape);
  Layout layout(problem.output_type(), {}, {}, problem.device);
  for (int axis = rank + 2 - axes; axis < rank + 2; ++axis) {
    const int own = rank == 1 && axis == 2 ? 3 : axis;
    layout.shape.push_back(shape[own]);
    layout.strides.push_back(strides[own]);
  }
  return layout;
}

Packing packing_of(const Layout& layout, int rank) {
  const Strides stride = as_tensor(ConstView(nullptr, layout), rank).stride;
  bool one_pixel = true;
  for (int from_end = 1; from_end <= rank; ++from_end)
    one_pixel = one_pixel && extent(layout, from_end) == 1;
  if (stride.channel == 1 && !one_pixel && (stride.col != 1 || extent(layout, 1) == 1)) {
    return Packing::channels_last;
  }
  return stride.col == 1 ? Packing::planar : Packing::scattered;
}

}  // namespace faltung
