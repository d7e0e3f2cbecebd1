// A transposed convolution, on either device. Outputs that lie a stride apart all meet the same
// taps, so each such phase is a plain correlation with part of the reversed kernel.
#include "compose/compositions.h"
#include "compose/io.h"
#include "core/dispatch.h"
#include "core/tiling.h"
#include "runtime/message.h"

namespace faltung::compose {
namespace {

constexpr double kRimCost = 1.6;

struct Phase {
  Samples outputs;
  Samples taps;  // Of the reversed kernel.
  Samples inputs;
  Axis axis;
};

// Without the taps and inputs that it never meets, so that no padding is negative.
std::optional<Phase> part_of(const Phase& whole, Range outputs) {
  Axis axis = whole.axis;
  axis.pad_before -= outputs.first;
  axis = axis.with_outputs(outputs.count);
  const Range taps = reaching_taps(axis, {0, axis.kernel});
  axis = with_taps(axis, taps);
  const Index skipped = std::max<Index>(0, -axis.pad_before);
  axis.input -= skipped + std::max<Index>(0, -axis.pad_after);
  axis.pad_before += skipped;
  if (outputs.count <= 0 || axis.input <= 0) return std::nullopt;
  return Phase{whole.outputs.slice(outputs),
               whole.taps.slice(taps),
               {skipped, 1, axis.input},
               axis.with_outputs(outputs.count)};
}

// `forward` leads from our outputs to our inputs. Phases that meet no input are left out. With
// `rims`, the outputs at either end that meet up to about a quarter of the taps are parts of their
// own.
std::vector<Phase> phases_of(const Axis& forward, bool rims) {
  const Index period = lattice_of(forward).period;
  const Index spacing = lattice_of(forward).spacing;
  std::vector<Phase> phases;
  for (Index tap = 0; tap < std::min(period, forward.kernel); ++tap) {
    const Index position = forward.position(0, forward.kernel - 1 - tap);
    const Index first = (position % forward.stride + forward.stride) % forward.stride;
    if (first >= forward.input) continue;
    const Index outputs = ceil_div(forward.input - first, forward.stride);
    const Index taps = ceil_div(forward.kernel - tap, period);
    const Axis axis =
        Axis{forward.output(), taps, 1, spacing, (position - first) / forward.stride}.with_outputs(
            outputs);
    const Phase whole{{first, forward.stride, outputs}, {tap, period, taps}, {}, axis};
    const auto rim = [&](Index padding) {
      return std::clamp<Index>(padding - (taps - 1 - (taps + 1) / 4) * spacing, 0,
                               rims ? outputs / 4 : 0);
    };
    const Index head = rim(axis.pad_before);
    const Index tail = rim(axis.pad_after);
    for (const Range some :
         {Range{head, outputs - head - tail}, Range{0, head}, Range{outputs - tail, tail}}) {
      if (const std::optional<Phase> phase = part_of(whole, some)) phases.push_back(*phase);
    }
  }
  return phases;
}

struct Part {
  std::vector<Phase> phases;  // One for each axis.
  std::size_t sum = 0;        // Which of the plans. Phases differ in at most a few ways.
};

// For a part's taps: [group][output][input] and then the kernel's axes.
Layout turned_layout(const Problem& problem, const Part& part) {
  Dims shape{problem.groups, problem.out_channels, problem.in_channels};
  for (const Phase& phase : part.phases) shape.push_back(phase.taps.count);
  return dense(problem.dtype, shape, Packing::planar, problem.device);
}

std::size_t turned_bytes(const Problem& problem, const std::vector<Part>& parts) {
  std::size_t most = 0;
  for (const Part& part : parts) most = std::max(most, bytes_of(turned_layout(problem, part)));
  return most;
}

template <class Void>
BasicView<Void> part_of(BasicView<Void> view, const Part& part, Samples Phase::*which) {
  for (int axis = view.shape.size() - static_cast<int>(part.phases.size());
       const Phase& phase : part.phases) {
    const Samples& own = phase.*which;
    view = sliced(view, axis++, own.first, own.count, own.step);
  }
  return view;
}

class Transposed final : public Executable {
 public:
  Transposed(const Problem& problem, std::vector<Part> parts, const std::vector<Candidate>& sums)
      : problem_(problem), own_bytes_(turned_bytes(problem, parts)), parts_(std::move(parts)) {
    for (const Candidate& sum : sums) sums_.push_back(sum.build());
    Index left = 1;
    for (const auto axis : problem.axes()) left *= (problem.*axis).input;
    for (const Part& part : parts_) {
      Index covered = 1;
      for (const Phase& phase : part.phases) covered *= phase.outputs.count;
      left -= covered;
    }
    has_gaps_ = left > 0;
  }

  std::size_t workspace_bytes(int workers) const override {
    std::size_t most = 0;
    for (const auto& sum : sums_) most = std::max(most, sum->workspace_bytes(workers));
    return own_bytes_ + most;
  }

  void run(const Operands& operands, const Context& context) const override {
    const ConstView weight = turned(operands.weight);
    const ConstView input = view_of(operands.input, problem_.input_type(), problem_.input_shape());
    const View output =
        view_of(operands.output, problem_.output_type(), problem_.output_shape(), problem_.device);
    if (has_gaps_) fill_with_bias(operands, output, context);
    for (const Part& part : parts_) {
      const View taps(static_cast<void*>(context.workspace), turned_layout(problem_, part));
      copy(part_of(weight, part, &Phase::taps), taps, context);
      const auto of_filters = [](const Dims& all) {
        return Dims(std::span(all.begin() + 1, all.end()));
      };
      Operands own = operands;
      own.input = tensor_of(part_of(input, part, &Phase::inputs));
      own.weight = tensor_of(
          ConstView(taps.data, {taps.dtype, of_filters(taps.shape), of_filters(taps.strides)}));
      own.output = tensor_of(part_of(output, part, &Phase::outputs));
      sums_[part.sum]->run(own, after(context, own_bytes_));
    }
  }

 private:
  // In place, in the order of turned_layout(), with the kernel's axes reversed.
  ConstView turned(const Tensor<const void>& weight) const {
    const ConstView given = view_of(weight, problem_.dtype, problem_.weight_shape());
    ConstView view(
        weight.data,
        Layout(
            problem_.dtype, {problem_.groups, problem_.out_channels, problem_.in_channels},
            {problem_.in_channels * weight.item_stride, weight.stride.channel, weight.item_stride},
            problem_.device));
    for (int axis = 2; axis < given.shape.size(); ++axis) {
      view.shape.push_back(given.shape[axis]);
      view.strides.push_back(given.strides[axis]);
      view = reversed(view, axis + 1);
    }
    return view;
  }

  void fill_with_bias(const Operands& operands, const View& output, const Context& context) const {
    ConstView bias(operands.bias, Layout(problem_.dtype, output.shape, filled(output.shape, 0)));
    bias.strides[1] = operands.bias_stride;
    if (output.dtype == bias.dtype || output.device.kind != Device::Kind::cpu)
      return copy(bias, output, context);
    with_real_type(problem_.dtype, [&](auto zero) {
      if (bias.data == nullptr) bias.data = &zero;
      Writer(bias.dtype, output.dtype)(bias, output, context.team);
    });
  }

  Problem problem_;
  std::size_t own_bytes_;
  std::vector<Part> parts_;
  std::vector<std::unique_ptr<const Executable>> sums_;
  bool has_gaps_;
};

std::optional<Candidate> by_phases(const Problem& problem, const Subplanner& plan, bool rims) {
  std::vector<Part> parts(1);
  for (const auto axis : problem.axes()) {
    const std::vector<Phase> phases = phases_of(problem.*axis, rims);
    for (const Part& part : std::exchange(parts, {})) {
      for (const Phase& phase : phases) parts.emplace_back(part).phases.push_back(phase);
    }
  }
  const std::size_t own_bytes = turned_bytes(problem, parts);
  const bool on_cpu = problem.device.kind == Device::Kind::cpu;
  Candidate whole{.detail = message(parts.size(), " parts"),
                  .cycles = on_cpu ? 2 * elements_of(problem.weight_shape()) : 0,
                  .build = {},
                  .algorithm = Algorithm::direct};
  std::vector<Problem> children;
  std::vector<Candidate> sums;
  for (Part& part : parts) {
    Problem child = with_less_room(problem, own_bytes);
    child.form = Form::plain;
    for (std::size_t i = 0; i < part.phases.size(); ++i)
      child.*problem.axes()[i] = part.phases[i].axis;
    if (part.phases.back().outputs.step > 1 && child.output_packing == Packing::planar)
      child.output_packing = Packing::scattered;
    part.sum = static_cast<std::size_t>(std::ranges::find(children, child) - children.begin());
    if (part.sum == children.size()) {
      const std::optional<Candidate> sum = plan(child);
      if (!sum) return {};
      children.push_back(child);
      sums.push_back(*sum);
    }
    whole.cycles += sums[part.sum].cycles;
    whole.flops += sums[part.sum].flops;
    whole.workspace_bytes = std::max(whole.workspace_bytes, sums[part.sum].workspace_bytes);
  }
  if (!sums.empty()) {
    whole.detail += ", the first " + sums[0].detail;
    whole.algorithm = sums[0].algorithm;
  }
  whole.workspace_bytes += own_bytes;
  whole.build = [=] { return std::make_unique<Transposed>(problem, parts, sums); };
  return whole;
}

}  // namespace

std::vector<Candidate> transposed(const Problem& problem, const Subplanner& plan) {
  if (problem.form != Form::transposed) return {};
  const std::optional<Candidate> whole = by_phases(problem, plan, false);
  if (!whole) return {};
  // The guard takes longer to clear a rim, whose outputs have few terms, than the transform takes.
  // No model counts that.
  if (whole->algorithm == Algorithm::fft && problem.device.kind == Device::Kind::cpu) {
    const std::optional<Candidate> parted = by_phases(problem, plan, true);
    if (parted && parted->cycles < kRimCost * whole->cycles) return {*parted};
  }
  return {*whole};
}

}  // namespace faltung::compose
