// A transposed convolution, on either device. Outputs that lie a stride apart all meet the same
// taps, so each such phase is a plain correlation with part of the reversed kernel.
#include "compose/compositions.h"
#include "compose/io.h"
#include "core/dispatch.h"
#include "core/tiling.h"
#include "cuda/backend.h"
#include "runtime/message.h"

namespace faltung::compose {
namespace {

// Each has a plan of its own.
constexpr std::size_t kMostPhases = 1 << 16;

struct Phase {
  Samples outputs;
  Samples taps;  // Of the reversed kernel.
  Index first_input;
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
                      skipped,
                      axis.with_outputs(outputs)});
  }
  return phases;
}

struct Part {
  Phase rows;
  Phase cols;
  Candidate sum;
};

// [group][output][input][row][column], reversed along the last two.
Layout turned_layout(const Problem& problem) {
  const Dims shape{problem.groups, problem.out_channels, problem.in_channels, problem.rows.kernel,
                   problem.cols.kernel};
  return {problem.dtype, shape, contiguous_strides(shape), problem.device};
}

class Transposed final : public Executable {
 public:
  Transposed(const Problem& problem, std::vector<Part> parts)
      : problem_(problem), turned_(turned_layout(problem)), parts_(std::move(parts)) {
    Index covered = 0;
    for (const Part& part : parts_) {
      sums_.push_back(part.sum.build());
      covered += part.rows.outputs.count * part.cols.outputs.count;
    }
    has_gaps_ = covered < problem.rows.input * problem.cols.input;
  }

  std::size_t workspace_bytes(int workers) const override {
    std::size_t most = 0;
    for (const auto& sum : sums_) most = std::max(most, sum->workspace_bytes(workers));
    return bytes_of(turned_) + most;
  }

  void run(const Operands& operands, const Context& context) const override {
    Carver carver(context.workspace);
    const View turned = carve(carver, turned_);
    turn(operands.weight, turned, context);
    const ConstView weight(
        turned.data,
        Layout(problem_.dtype, {problem_.groups * problem_.out_channels, problem_.in_channels,
                                turned.shape[3], turned.shape[4]}));
    const ConstView input = view_of(operands.input, problem_.input_type(), problem_.input_shape());
    const View output =
        view_of(operands.output, problem_.output_type(), problem_.output_shape(), problem_.device);
    if (has_gaps_) fill_with_bias(operands, output, context);
    const auto both = [](const auto& view, const Samples& rows, const Samples& cols) {
      return tensor_of(sliced(sliced(view, 2, rows.first, rows.count, rows.step), 3, cols.first,
                              cols.count, cols.step));
    };
    for (std::size_t i = 0; i < parts_.size(); ++i) {
      const Phase& rows = parts_[i].rows;
      const Phase& cols = parts_[i].cols;
      Operands own = operands;
      own.input = both(input, {rows.first_input, 1, rows.axis.input},
                       {cols.first_input, 1, cols.axis.input});
      own.weight = both(weight, rows.taps, cols.taps);
      own.output = both(output, rows.outputs, cols.outputs);
      sums_[i]->run(own, after(context, carver.used()));
    }
  }

 private:
  bool on_cpu() const { return problem_.device.kind == Device::Kind::cpu; }

  void turn(const Tensor<const void>& weight, const View& to, const Context& context) const {
    const Strides& stride = weight.stride;
    ConstView from(weight.data, turned_);
    from.strides = {problem_.in_channels * weight.item_stride, stride.channel, weight.item_stride,
                    stride.row, stride.col};
    from = reversed(reversed(from, 3), 4);
    on_cpu() ? Reader(from.dtype, to.dtype)(from, to, context.team)
             : cuda::copy_elements(from, to, context.stream);
  }

  void fill_with_bias(const Operands& operands, const View& output, const Context& context) const {
    ConstView bias(operands.bias,
                   Layout(problem_.dtype, output.shape, {0, operands.bias_stride, 0, 0}));
    if (!on_cpu()) return cuda::copy_elements(bias, output, context.stream);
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
  const std::vector<Phase> down = phases_of(problem.rows);
  const std::vector<Phase> across = phases_of(problem.cols);
  if (down.size() * across.size() > kMostPhases) return {};
  const Layout turned = turned_layout(problem);
  const bool on_cpu = problem.device.kind == Device::Kind::cpu;
  Candidate whole{.detail = message(down.size() * across.size(), " phases"),
                  .cycles = on_cpu ? 2 * elements_of(turned.shape) : 0,
                  .build = {},
                  .algorithm = Algorithm::direct};
  std::vector<Part> parts;
  for (const Phase& rows : down) {
    for (const Phase& cols : across) {
      Problem child = with_less_room(problem, bytes_of(turned));
      child.form = Form::plain;
      child.rows = rows.axis;
      child.cols = cols.axis;
      if (cols.outputs.step > 1 && child.output_packing == Packing::planar)
        child.output_packing = Packing::scattered;
      // Phases differ in at most a few ways, and planning takes longer than this search.
      const auto like = std::ranges::find_if(parts, [&](const Part& part) {
        return part.rows.axis == rows.axis && part.cols.axis == cols.axis;
      });
      const std::optional<Candidate> sum = like != parts.end() ? like->sum : plan(child);
      if (!sum) return {};
      whole.cycles += sum->cycles;
      whole.flops += sum->flops;
      whole.workspace_bytes = std::max(whole.workspace_bytes, sum->workspace_bytes);
      parts.push_back({rows, cols, *sum});
    }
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
