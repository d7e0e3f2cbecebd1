// A few long signals. An FFT's lanes run across rows, so each signal is folded into a plane.
//
// A segment is staged with its border, and read as rows that overlap by the kernel's width. A long
// kernel is folded too, as far as it fills whole rows. The rest is a second child, since added
// zeros would spread NaNs.
#include <cmath>

#include "compose/compositions.h"
#include "compose/io.h"
#include "core/dispatch.h"
#include "runtime/message.h"

namespace faltung::compose {
namespace {

constexpr Index kLeastTaps = 64;  // Below this a direct sum along the row is as fast.
constexpr Index kLeastProducts = 1 << 22;
constexpr Index kMostLines = 15;  // More fill the lanes as they are.
constexpr Index kMostRowTaps = 512;
constexpr Index kLongestRow = 4096;
constexpr Index kLeastRows = 64;
constexpr Index kSegmentOutputs = 1 << 20;
constexpr Index kSegmentsPerKernel = 12;  // So that the halo adds little.

struct Fold {
  Fold(const Problem& problem, bool down)
      : axis(down ? problem.rows : problem.cols),
        is_column(down),
        outputs(
            even_part(axis.output(), std::max(kSegmentOutputs, kSegmentsPerKernel * axis.kernel))) {
    const Index taps = axis.kernel;
    const auto root = static_cast<Index>(std::sqrt(taps));
    width = taps <= kMostRowTaps
                ? std::min(kLongestRow - taps, std::max(taps, outputs / kLeastRows))
                : std::min(kMostRowTaps, round_up(root + 1, 16));
    rows = ceil_div(outputs, width);
    folded_taps = taps <= kMostRowTaps ? taps : taps / width * width;
  }

  Index inputs() const { return rows * width + axis.kernel - 1; }
  Index rest_taps() const { return axis.kernel - folded_taps; }

  Problem child(const Problem& problem, Index taps) const {
    const Index across = taps <= kMostRowTaps ? taps : width;
    const Index down = taps / across;
    return {.dtype = problem.dtype,
            .rows = {rows + down - 1, down},
            .cols = {width + across - 1, across},
            .algorithm = problem.algorithm,
            .precision = problem.precision,
            .max_workspace = problem.max_workspace};
  }

  Axis axis;
  bool is_column;
  Index outputs;  // Of a segment.
  Index width = 0;
  Index rows = 0;
  Index folded_taps = 0;
};

struct Buffers {
  Buffers(const Fold& fold, DType dtype, Carver&& carver)
      : inputs(carve(carver, {dtype, {1, fold.inputs()}})),
        sums(carve(carver, {dtype, {1, fold.rows * fold.width}})),
        rest(carve(carver, {dtype, {1, fold.rest_taps() > 0 ? fold.rows * fold.width : 0}})),
        bytes(carver.used()) {}

  View inputs;
  View sums;
  View rest;
  std::size_t bytes;
};

class Line final : public Executable {
 public:
  Line(const Problem& problem, const Fold& fold, const Candidate& folded,
       const std::optional<Candidate>& rest)
      : problem_(problem),
        fold_(fold),
        folded_(folded.build()),
        rest_(rest ? rest->build() : nullptr),
        read_(problem.dtype, problem.dtype),
        write_(problem.dtype, problem.dtype) {}

  std::size_t workspace_bytes(int workers) const override {
    return Buffers(fold_, problem_.dtype, Carver()).bytes +
           std::max(folded_->workspace_bytes(workers), rest_ ? rest_->workspace_bytes(workers) : 0);
  }

  void run(const Operands& operands, const Context& context) const override {
    const Index lines = (fold_.is_column ? problem_.cols : problem_.rows).input;
    for (Index image = 0; image < problem_.batch; ++image) {
      for (Index filter = 0; filter < problem_.groups * problem_.out_channels; ++filter) {
        for (Index line = 0; line < lines; ++line) {
          const Index group = filter / problem_.out_channels;
          run_line(line_of(operands.input, image, group, line, fold_.axis.input),
                   line_of(operands.weight, filter, 0, 0, fold_.axis.kernel),
                   operands.bias == nullptr
                       ? nullptr
                       : advanced(operands.bias, problem_.dtype, filter * operands.bias_stride),
                   line_of(operands.output, image, filter, line, fold_.axis.output()), context);
        }
      }
    }
  }

 private:
  // As a plane of one row.
  template <class Void>
  BasicView<Void> line_of(const Tensor<Void>& tensor, Index item, Index channel, Index line,
                          Index length) const {
    const Strides& stride = tensor.stride;
    const Index start = item * tensor.item_stride + channel * stride.channel +
                        line * (fold_.is_column ? stride.col : stride.row);
    return {advanced(tensor.data, problem_.dtype, start),
            Layout(problem_.dtype, {1, length}, {0, fold_.is_column ? stride.row : stride.col})};
  }

  void run_line(const ConstView& signal, const ConstView& taps, const void* bias,
                const View& output, const Context& context) const {
    const Buffers buffers(fold_, problem_.dtype, Carver(context.workspace));
    const Index width = fold_.width;
    const auto sum = [&](const Executable& plan, Index first_tap, const void* add, const View& to) {
      const Index step = taps.strides[1];
      plan.run(
          {.input = {advanced(buffers.inputs.data, problem_.dtype, first_tap), 0, {0, width, 1}},
           .weight = {advanced(taps.data, problem_.dtype, first_tap * step),
                      0,
                      {0, width * step, step}},
           .bias = add,
           .output = {to.data, 0, {0, width, 1}}},
          after(context, buffers.bytes));
    };
    for (Index first = 0; first < output.shape[1]; first += fold_.outputs) {
      const Index count = std::min(fold_.outputs, output.shape[1] - first);
      read_(signal, {problem_.border}, {0, fold_.axis.position(first, 0)}, buffers.inputs,
            context.team);
      sum(*folded_, 0, bias, buffers.sums);
      if (rest_) {
        sum(*rest_, fold_.folded_taps, nullptr, buffers.rest);
        add(buffers.rest, buffers.sums);
      }
      write_(sliced(buffers.sums, 1, 0, count), sliced(output, 1, first, count), context.team);
    }
  }

  static void add(const View& from, const View& to) {
    with_real_type(to.dtype, [&]<class T>(T) {
      T* sums = static_cast<T*>(to.data);
      std::transform(sums, sums + to.shape[1], static_cast<const T*>(from.data), sums,
                     std::plus<>());
    });
  }

  Problem problem_;
  Fold fold_;
  std::unique_ptr<const Executable> folded_;
  std::unique_ptr<const Executable> rest_;  // May be null.
  Reader read_;
  Writer write_;
};

bool gains_by_folding(const Axis& along, const Axis& other) {
  return other == Axis{other.input} && other.input <= kMostLines &&
         along.stride * along.dilation == 1 && along.kernel >= kLeastTaps &&
         along.output() >= 2 * std::min(along.kernel, kMostRowTaps) &&
         along.output() >= kLeastProducts / along.kernel;
}

}  // namespace

std::vector<Candidate> line(const Problem& problem, const Subplanner& plan) {
  const bool down = gains_by_folding(problem.rows, problem.cols);
  const bool may_transform =
      problem.algorithm == Algorithm::automatic || problem.algorithm == Algorithm::fft;
  if (!problem.is_plain() || problem.device.kind != Device::Kind::cpu || problem.in_channels > 1 ||
      !may_transform || !(down || gains_by_folding(problem.cols, problem.rows)))
    return {};
  const Fold fold(problem, down);
  // Two sums that are each rounded are not "rounded once".
  if (fold.rest_taps() > 0 && problem.compute_type() != problem.dtype) return {};
  const std::size_t own_bytes = Buffers(fold, problem.dtype, Carver()).bytes;
  const auto plan_for = [&](Index taps) {
    return plan(with_less_room(fold.child(problem, taps), own_bytes));
  };
  const std::optional<Candidate> folded = plan_for(fold.folded_taps);
  const std::optional<Candidate> rest =
      fold.rest_taps() > 0 ? plan_for(fold.rest_taps()) : std::nullopt;
  if (!folded || (fold.rest_taps() > 0 && !rest)) return {};
  const Candidate second = rest.value_or(Candidate{});
  const double segments = elements_of(problem.output_shape()) / static_cast<double>(fold.outputs);
  const double copying = 2 * kCopyCycles * static_cast<double>(fold.inputs() + fold.outputs);
  return {{.detail = message("folded into rows of ", fold.width, ", ", folded->detail),
           .cycles = segments * (folded->cycles + second.cycles + copying),
           .flops = segments * (folded->flops + second.flops),
           .workspace_bytes = own_bytes + std::max(folded->workspace_bytes, second.workspace_bytes),
           .build = [=] { return std::make_unique<Line>(problem, fold, *folded, rest); },
           .algorithm = folded->algorithm}};
}

}  // namespace faltung::compose
