// A volume, on either device. Each plane of outputs is an image, whose channels are the planes of
// inputs that it meets. So the taps along the depth are further input channels.
//
// The outputs are cut into equal blocks, of which the last on each axis reaches back into the one
// before. That bounds the memory, whatever the volume's size.
#include <cmath>

#include "compose/compositions.h"
#include "compose/io.h"
#include "compose/stages.h"
#include "runtime/message.h"

namespace faltung::compose {
namespace {

// Where a child finds its images.
enum class Source {
  array,     // In place, if one stride leads through each image's channels.
  stack,     // In a padded copy of one group, where neighbouring images share their planes.
  unfolded,  // In a copy of all groups, which repeats each plane for each tap.
};

constexpr double kStageBytes[] = {1 << 20, 8 << 20, 48 << 20, 200 << 20, 2000 << 20};
constexpr double kCachedBytes = 1 << 20;
constexpr double kRowOverhead = 64;  // In elements.
constexpr double kBlockCycles = 6000;
// Of an A100: for an element, and for starting the kernels that fill a stage.
constexpr double kDeviceCopyCycles = 0.01;
constexpr double kDeviceLaunchCycles = 6000;

// An axis that is taken whole keeps its padding, which methods handle without storing it.
bool keeps_padding(Source source, const Axis& axis, Index outputs) {
  return source == Source::array || (source == Source::unfolded && outputs == axis.output() &&
                                     outputs > 1 && axis.padded() >= axis.input);
}

struct Shape {
  // `size` counts a block's planes, rows and columns.
  Shape(const Problem& problem, Source from, const Dims& size)
      : source(from),
        all{problem.depth.output(), problem.rows.output(), problem.cols.output()},
        block(size),
        child(problem) {
    const auto part = [&](const Axis& axis, Index outputs) -> Axis {
      if (keeps_padding(source, axis, outputs)) return axis;
      if (outputs == 1) return {axis.kernel, axis.kernel};  // Without a dilation's gaps.
      return {axis.span(outputs), axis.kernel, axis.stride, axis.dilation};
    };
    child.volume = child.dense = false;
    child.depth = {};
    child.batch = block[0];
    child.in_channels *= problem.depth.kernel;
    child.rows = part(problem.rows, block[1]);
    child.cols = part(problem.cols, block[2]);
    const bool has_depth = problem.depth.kernel > 1;
    if (source == Source::stack || (source == Source::array && has_depth)) child.groups = 1;
    if (source != Source::array) {
      child.input_packing = Packing::planar;
    } else if (has_depth && problem.input_packing == Packing::channels_last) {
      child.input_packing = Packing::scattered;
    }
    if (child.groups * child.out_channels == 1 && problem.output_packing == Packing::channels_last)
      child.output_packing = Packing::scattered;
    if (source == Source::stack) {
      child.border = Border::zeros;
      child.stack_step = problem.depth.stride * problem.in_channels;
    }
    stage = source == Source::array   ? Dims{0}
            : source == Source::stack ? Dims{problem.depth.span(block[0]), problem.in_channels,
                                             child.rows.input, child.cols.input}
                                      : child.input_shape();
    units = std::max<Index>(problem.batch, 1) * (problem.groups / child.groups);
    for (int axis = 0; axis < all.size(); ++axis) blocks *= ceil_div(all[axis], block[axis]);
  }

  std::size_t stage_bytes() const {
    return source == Source::array ? 0 : bytes_of({child.dtype, stage}) + kCacheLine;
  }

  Source source;
  Dims all;
  Dims block;
  Problem child;
  Dims stage;
  Index units;       // An image's groups, or one of them.
  Index blocks = 1;  // Of each.
};

// [output][depth][input][row][column]
Layout turned_layout(const Problem& problem) {
  Dims shape = problem.weight_shape();
  std::swap(shape[1], shape[2]);
  return dense(problem.dtype, shape, Packing::planar, problem.device);
}

// For what all blocks prepare alike. A huge kernel's transform would not fit, and it needs the
// room.
std::size_t room_to_keep(const Problem& problem) {
  const std::size_t share = problem.max_workspace / 4;
  return bytes_of(turned_layout(problem)) <= share / 8 ? share : 0;
}

class Volume final : public Executable {
 public:
  Volume(const Problem& problem, const Shape& shape, std::unique_ptr<Executable> child)
      : problem_(problem),
        shape_(shape),
        child_(std::move(child)),
        turned_(turned_layout(problem)),
        parts_(problem.groups / shape.child.groups),
        each_prepared_(whole_lines(child_->prepared_bytes())),
        prepares_(shape.units * shape.blocks > parts_ &&
                  prepared_bytes() <= room_to_keep(problem)) {}

  std::size_t workspace_bytes(int workers) const override {
    return shared_bytes() + stages_.workspace_bytes(workers);
  }

  std::size_t prepared_bytes() const override {
    return static_cast<std::size_t>(parts_) * each_prepared_;
  }

  void prepare(const Operands& operands, const Context& context, std::byte* to) const override {
    prepare_parts(with_turned_weight(operands, context), after(context, bytes_of(turned_)), to);
  }

  void run(const Operands& given, const Context& context) const override {
    const Operands operands = with_turned_weight(given, context);
    Context shared = after(context, shared_bytes(), context.prepared);
    if (shared.prepared == nullptr && prepares_ && each_prepared_ > 0) {
      std::byte* const kept = context.workspace + bytes_of(turned_);
      prepare_parts(operands, shared, kept);
      shared.prepared = kept;
    }
    stages_.for_each(shared,
                     [&](Index unit, const Context& own) { run_unit(operands, unit, own); });
  }

 private:
  std::size_t shared_bytes() const {
    return bytes_of(turned_) + (prepares_ ? prepared_bytes() : 0);
  }

  Operands with_turned_weight(Operands operands, const Context& context) const {
    const View to(static_cast<void*>(context.workspace), turned_);
    ConstView from = view_of(operands.weight, problem_.dtype, turned_.shape);
    std::swap(from.strides[1], from.strides[2]);
    copy(from, to, context);
    operands.weight = {to.data, to.strides[0], {to.strides[2], to.strides[3], 1}};
    return operands;
  }

  // With the weight and the bias of some of the groups.
  Operands of_part(Operands operands, Index part) const {
    const Index filter = part * problem_.out_channels;
    operands.weight.data =
        advanced(operands.weight.data, problem_.dtype, filter * operands.weight.item_stride);
    if (operands.bias != nullptr)
      operands.bias = advanced(operands.bias, problem_.dtype, filter * operands.bias_stride);
    return operands;
  }

  void prepare_parts(const Operands& operands, const Context& context, std::byte* to) const {
    for (Index part = 0; part < parts_ && each_prepared_ > 0; ++part)
      child_->prepare(of_part(operands, part), context,
                      to + static_cast<std::size_t>(part) * each_prepared_);
  }

  void run_unit(const Operands& operands, Index unit, const Context& context) const {
    const Index part = unit % parts_;
    const auto own_part = [&](const auto& tensor, const Dims& shape) {
      const auto view = view_of(tensor, problem_.dtype, shape, problem_.device);
      const Index channels = shape[1] / parts_;
      return sliced(sliced(view, 0, unit / parts_, 1), 1, part * channels, channels);
    };
    const ConstView input = own_part(operands.input, problem_.input_shape());
    const View output = own_part(operands.output, problem_.output_shape());
    const bool prepared = context.prepared != nullptr && each_prepared_ > 0;
    const Context inner = after(
        context, shape_.stage_bytes(),
        prepared ? context.prepared + static_cast<std::size_t>(part) * each_prepared_ : nullptr);
    Operands own = of_part(operands, part);
    for (Index number = 0; number < shape_.blocks; ++number) {
      Dims first = shape_.block;
      View target = output;
      for (Index axis = 2, rest = number; axis >= 0; --axis) {
        const int at = static_cast<int>(axis);
        const Index size = shape_.block[at];
        const Index count = ceil_div(shape_.all[at], size);
        first[at] = std::min(rest % count * size, shape_.all[at] - size);
        target = sliced(target, at + 2, first[at], size);
        rest /= count;
      }
      own.input = images_of(input, first, context);
      own.output = tensor_of(target);
      own.output.item_stride = target.strides[2];
      child_->run(own, inner);
    }
  }

  // Of the block that starts at these outputs.
  Tensor<const void> images_of(const ConstView& input, const Dims& first,
                               const Context& context) const {
    const Axis& depth = problem_.depth;
    const Index planes = shape_.block[0];
    if (shape_.source == Source::array) {
      const ConstView images = sliced(input, 2, depth.position(first[0], 0), planes, depth.stride);
      Tensor<const void> tensor = tensor_of(images);
      tensor.item_stride = images.strides[2];
      if (depth.kernel > 1) tensor.stride.channel = depth.dilation * input.strides[2];
      return tensor;
    }
    const auto along = [&](const Axis& axis, int at) -> Samples {
      const bool whole = keeps_padding(shape_.source, axis, shape_.block[at]);
      return {whole ? 0 : axis.position(first[at], 0), shape_.block[at] == 1 ? axis.dilation : 1,
              shape_.stage[at + 1]};
    };
    std::array box{Samples{depth.position(first[0], 0), 1, shape_.stage[0]},
                   along(problem_.rows, 1), along(problem_.cols, 2)};
    const Dims steps = contiguous_strides(shape_.stage);
    Tensor<const void> tensor{context.workspace, steps[0], {steps[1], steps[2], 1}};
    if (shape_.source == Source::stack) {
      const Layout stage(problem_.dtype,
                         {1, shape_.stage[1], box[0].count, box[1].count, box[2].count},
                         {0, steps[1], steps[0], steps[2], 1}, problem_.device);
      copy(input, problem_.border, box, {static_cast<void*>(context.workspace), stage}, context);
      tensor.item_stride *= depth.stride;
      return tensor;
    }
    const Index channels = problem_.in_channels;
    ConstView groups = input;
    groups.shape[0] = problem_.groups;
    groups.shape[1] = channels;
    groups.strides[0] = channels * input.strides[1];
    const Layout stage(
        problem_.dtype, {problem_.groups, channels, planes, box[1].count, box[2].count},
        {depth.kernel * channels * steps[1], steps[1], steps[0], steps[2], 1}, problem_.device);
    for (Index tap = 0; tap < depth.kernel; ++tap) {
      box[0] = {depth.position(first[0], tap), depth.stride, planes};
      copy(groups, problem_.border, box,
           {advanced(static_cast<void*>(context.workspace), problem_.dtype,
                     tap * channels * steps[1]),
            stage},
           context);
    }
    return tensor;
  }

  Problem problem_;
  Shape shape_;
  std::unique_ptr<const Executable> child_;
  Stages stages_{problem_, shape_.units, shape_.stage_bytes(), *child_};
  Layout turned_;
  Index parts_;  // Of the groups.
  std::size_t each_prepared_;
  bool prepares_;
};

double stage_bytes_of(const Shape& shape) {
  return elements_of(shape.stage) * static_cast<double>(size_of(shape.child.dtype));
}

// Shortens the axis whose halo matters least, until the stage is that small or cannot shrink.
Shape shape_for(const Problem& problem, Source source, double bytes) {
  Shape shape(problem, source,
              {problem.depth.output(), problem.rows.output(), problem.cols.output()});
  while (stage_bytes_of(shape) > bytes) {
    int best = -1;
    double most = 0;
    for (int at = 0; at < 3; ++at) {
      const Axis& axis = problem.*problem.axes()[at];
      const bool repeats = at == 0 && source == Source::unfolded;
      if (shape.block[at] == 1) continue;
      const double halo =
          repeats ? 1e-9 : static_cast<double>(axis.window()) + (at == 2 ? kRowOverhead : 0);
      const double merit = static_cast<double>(shape.block[at] * axis.stride) / halo;
      if (merit > most) best = at;
      most = std::max(most, merit);
    }
    if (best < 0) break;
    Dims block = shape.block;
    block[best] = even_part(shape.all[best], block[best] * 7 / 8);
    // So few outputs share no input.
    if (best > 0 && block[best] <= (problem.*problem.axes()[best]).dilation) block[best] = 1;
    shape = {problem, source, block};
  }
  return shape;
}

std::optional<Candidate> candidate_for(const Problem& problem, const Shape& shape,
                                       const Subplanner& plan) {
  const double bytes = stage_bytes_of(shape);
  if (bytes > std::min(static_cast<double>(problem.max_workspace), 0x1p46)) return std::nullopt;
  const Layout turned = turned_layout(problem);
  const std::size_t own_bytes = bytes_of(turned) + shape.stage_bytes();
  const auto runs = static_cast<double>(shape.units) * static_cast<double>(shape.blocks);
  const bool may_keep = shape.blocks > 1 || problem.batch > 1;
  const std::optional<Candidate> sum =
      plan(with_less_room(shape.child, own_bytes + (may_keep ? room_to_keep(problem) : 0)));
  if (!sum) return std::nullopt;
  // Channels that lie side by side are gathered one value at a time.
  const double elements =
      elements_of(shape.stage) * (problem.input_packing == Packing::planar ? 1 : 5);
  const double launches =
      shape.source == Source::unfolded ? static_cast<double>(problem.depth.kernel) : 9;
  const double copying =
      problem.device.kind == Device::Kind::cpu
          ? kBlockCycles +
                kCopyCycles * elements * (1 + std::log2(std::max(1.0, bytes / kCachedBytes)) / 3)
          : (bytes > 0 ? launches * kDeviceLaunchCycles : 0) + kDeviceCopyCycles * elements;
  constexpr std::array kNames{"planes in place", "stacks", "unfolded blocks"};
  return Candidate{.detail = message(kNames.at(static_cast<std::size_t>(shape.source)), " of ",
                                     shape.block, ", each ", sum->detail),
                   .cycles = runs * (sum->cycles + copying),
                   .flops = runs * sum->flops,
                   .workspace_bytes = own_bytes + sum->workspace_bytes,
                   .build = [=] { return std::make_unique<Volume>(problem, shape, sum->build()); },
                   .algorithm = sum->algorithm};
}

}  // namespace

std::vector<Candidate> volume(const Problem& problem, const Subplanner& plan) {
  if (!problem.volume || !problem.needs_no_stage()) return {};
  const Axis& depth = problem.depth;
  std::vector<Candidate> candidates;
  const auto consider = [&](Source source) {
    // A stack's guard wants room for a few more arrays of the stage's size.
    const double room = static_cast<double>(problem.max_workspace) / 5;
    Dims last;
    for (const double bytes : kStageBytes) {
      const Shape shape = shape_for(problem, source, std::min(bytes, room));
      if (shape.block == std::exchange(last, shape.block)) continue;
      if (std::optional<Candidate> each = candidate_for(problem, shape, plan))
        candidates.push_back(std::move(*each));
    }
  };
  if (depth.pad_before <= 0 && depth.pad_after <= 0 &&
      (problem.in_channels == 1 || depth.kernel == 1))
    consider(Source::array);
  if (depth.kernel > depth.stride && depth.dilation == 1) consider(Source::stack);
  consider(Source::unfolded);
  return candidates;
}

}  // namespace faltung::compose
