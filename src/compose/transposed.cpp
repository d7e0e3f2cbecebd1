// A transposed convolution, on either device. Outputs that lie a stride apart all meet the same
// taps, so each such phase is a plain correlation with part of the reversed kernel.
#include "compose/compositions.h"
#include "compose/io.h"
#include "core/dispatch.h"
#include "core/tiling.h"
#include "runtime/message.h"

namespace faltung::compose {
namespace {

// Each has a plan of its own.
constexpr std::size_t kMostPhases = 1 << 16;

struct Phase {
  Samples outputs;
  Samples taps;  // Of the reversed kernel.
  Samples inputs;
  Axis axis;
};

// `forward` leads from our outputs to our inputs. Phases that meet no input are left out.
std::vector<Phase> phases_of(const Axis& forward) {
  const auto [period, spacing] = lattice_of(forward);
  std::vector<Phase> phases;
  for (Index tap = 0; tap < std::min(period, forward.kernel); ++tap) {
    const Index position = forward.position(0, forward.kernel - 1 - tap);
    const Index first = (position % forward.stride + forward.stride) % forward.stride;
    if (first >= forward.input) continue;
    const Index outputs = ceil_div(forward.input - first, forward.stride);
    Axis axis{forward.output(), ceil_div(forward.kernel - tap, period), 1, spacing,
              (position - first) / forward.stride};
    axis = axis.with_outputs(outputs);
    const Range taps = reaching_taps(axis, {0, axis.kernel});
    axis = with_taps(axis, taps);
    // Inputs that are never met are cut off, so that no padding is negative.
    const Index skipped = std::max<Index>(0, -axis.pad_before);
    axis.input -= skipped + std::max<Index>(0, -axis.pad_after);
    axis.pad_before += skipped;
    if (axis.input <= 0) continue;
    phases.push_back({{first, forward.stride, outputs},
                      {tap + taps.first * period, period, taps.count},
                      {skipped, 1, axis.input},
                      axis.with_outputs(outputs)});
  }
  return phases;
}

struct Part {
  std::vector<Phase> phases;  // One for each axis.
  Candidate sum;
};

// [group][output][input] and then the kernel's axes, which are reversed.
Layout turned_layout(const Problem& problem) {
  Dims shape{problem.groups, problem.out_channels, problem.in_channels};
  for (const auto axis : problem.axes()) shape.push_back((problem.*axis).kernel);
  return dense(problem.dtype, shape, Packing::planar, problem.device);
}

class Transposed final : public Executable {
 public:
  Transposed(const Problem& problem, std::vector<Part> parts)
      : problem_(problem), turned_(turned_layout(problem)), parts_(std::move(parts)) {
    Index left = 1;
    for (const auto axis : problem.axes()) left *= (problem.*axis).input;
    for (const Part& part : parts_) {
      sums_.push_back(part.sum.build());
      Index covered = 1;
      for (const Phase& phase : part.phases) covered *= phase.outputs.count;
      left -= covered;
    }
    has_gaps_ = left > 0;
  }

  std::size_t workspace_bytes(int workers) const override {
    std::size_t most = 0;
    for (const auto& sum : sums_) most = std::max(most, sum->workspace_bytes(workers));
    return bytes_of(turned_) + most;
  }

  void run(const Operands& operands, const Context& context) const override {
    Carver carver(context.workspace);
    const ConstView weight = turn(operands.weight, carve(carver, turned_), context);
    const ConstView input = view_of(operands.input, problem_.input_type(), problem_.input_shape());
    const View output =
        view_of(operands.output, problem_.output_type(), problem_.output_shape(), problem_.device);
    if (has_gaps_) fill_with_bias(operands, output, context);
    for (std::size_t i = 0; i < parts_.size(); ++i) {
      const auto part_of = [&](auto view, Samples Phase::*which) {
        for (int axis = 2; const Phase& phase : parts_[i].phases) {
          const Samples& own = phase.*which;
          view = sliced(view, axis++, own.first, own.count, own.step);
        }
        return tensor_of(view);
      };
      Operands own = operands;
      own.input = part_of(input, &Phase::inputs);
      own.weight = part_of(weight, &Phase::taps);
      own.output = part_of(output, &Phase::outputs);
      sums_[i]->run(own, after(context, carver.used()));
    }
  }

 private:
  // Gives it as a plain problem's weight.
  ConstView turn(const Tensor<const void>& weight, const View& to, const Context& context) const {
    const ConstView given = view_of(weight, problem_.dtype, problem_.weight_shape());
    ConstView from(weight.data, turned_);
    from.strides = {problem_.in_channels * weight.item_stride, weight.stride.channel,
                    weight.item_stride};
    Dims shape{problem_.groups * problem_.out_channels, problem_.in_channels};
    for (int axis = 2; axis < given.shape.size(); ++axis) {
      from.strides.push_back(given.strides[axis]);
      from = reversed(from, axis + 1);
      shape.push_back(given.shape[axis]);
    }
    copy(from, to, context);
    return {to.data, Layout(problem_.dtype, shape)};
  }

  void fill_with_bias(const Operands& operands, const View& output, const Context& context) const {
    ConstView bias(operands.bias, Layout(problem_.dtype, output.shape, filled(output.shape, 0)));
    bias.strides[1] = operands.bias_stride;
    if (output.dtype == bias.dtype) return copy(bias, output, context);
    with_real_type(problem_.dtype, [&](auto zero) {
      if (bias.data == nullptr) bias.data = &zero;
      Writer(bias.dtype, output.dtype)(bias, output, context.team);
    });
  }

  Problem problem_;
  Layout turned_;
  std::vector<Part> parts_;
  std::vector<std::unique_ptr<const Executable>> sums_;
  bool has_gaps_;
};

}  // namespace

std::vector<Candidate> transposed(const Problem& problem, const Subplanner& plan) {
  if (problem.form != Form::transposed) return {};
  std::vector<Part> parts(1);
  for (const auto axis : problem.axes()) {
    const std::vector<Phase> phases = phases_of(problem.*axis);
    if (parts.size() * phases.size() > kMostPhases) return {};
    for (const Part& part : std::exchange(parts, {})) {
      for (const Phase& phase : phases) parts.emplace_back(part).phases.push_back(phase);
    }
  }
  const Layout turned = turned_layout(problem);
  const bool on_cpu = problem.device.kind == Device::Kind::cpu;
  Candidate whole{.detail = message(parts.size(), " phases"),
                  .cycles = on_cpu ? 2 * elements_of(turned.shape) : 0,
                  .build = {},
                  .algorithm = Algorithm::direct};
  // Phases differ in at most a few ways, and planning takes longer than a search of those.
  std::vector<std::pair<Problem, Candidate>> planned;
  for (Part& part : parts) {
    Problem child = with_less_room(problem, bytes_of(turned));
    child.form = Form::plain;
    for (std::size_t i = 0; i < part.phases.size(); ++i)
      child.*problem.axes()[i] = part.phases[i].axis;
    if (part.phases.back().outputs.step > 1 && child.output_packing == Packing::planar)
      child.output_packing = Packing::scattered;
    const auto like = std::ranges::find(planned, child, &std::pair<Problem, Candidate>::first);
    const std::optional<Candidate> sum = like != planned.end() ? like->second : plan(child);
    if (!sum) return {};
    if (like == planned.end()) planned.emplace_back(child, *sum);
    whole.cycles += sum->cycles;
    whole.flops += sum->flops;
    whole.workspace_bytes = std::max(whole.workspace_bytes, sum->workspace_bytes);
    part.sum = *sum;
  }
  if (!parts.empty()) {
    whole.detail += ", the first " + parts[0].sum.detail;
    whole.algorithm = parts[0].sum.algorithm;
  }
  whole.workspace_bytes += bytes_of(turned);
  whole.build = [=] { return std::make_unique<Transposed>(problem, parts); };
  return {whole};
}

}  // namespace faltung::compose
