// Missing::ignore on a staged block: the sum of the values that are present, over the sum of their
// taps. Both keep the promise, so the second is exactly zero where nothing is present.
#include <cmath>
#include <limits>

#include "compose/compositions.h"
#include "core/dispatch.h"
#include "cpu/backend.h"

namespace faltung::compose {
namespace {

struct Buffers {
  Buffers(const Problem& sum, Carver&& carver)
      : inputs(carve(carver, inputs_of(sum))),
        weights(carve(carver, sums_of(sum))),
        bytes(carver.used()) {}

  View inputs;
  View weights;
  std::size_t bytes;
};

template <class T>
double total_of(const ConstView& taps) {
  double total = 0;
  walk(taps, taps, [&](Index at, Index /*again*/, Steps steps) {
    for (Index i = 0; i < steps.count; ++i)
      total += static_cast<const T*>(taps.data)[at + i * steps.from];
    return true;
  });
  return total;
}

template <class T>
class Masked final : public Executable {
 public:
  Masked(const Problem& sum, const Candidate& plan)
      : problem_(sum), sum_(plan.build()), own_bytes_(Buffers(sum, Carver()).bytes) {}

  std::size_t workspace_bytes(int workers) const override {
    return own_bytes_ + sum_->workspace_bytes(workers);
  }

  std::size_t prepared_bytes() const override { return sum_->prepared_bytes(); }
  void prepare(const Operands& operands, const Context& context, std::byte* to) const override {
    sum_->prepare(operands, context, to);
  }

  void run(const Operands& operands, const Context& context) const override {
    const ConstView input = view_of(operands.input, problem_.dtype, problem_.input_shape());
    if (cpu::is_finite(input, context.team)) return sum_->run(operands, context);

    const Buffers buffers(problem_, Carver(context.workspace));
    const auto sum = [&](const auto& map, const Tensor<void>& to) {
      const T* const from = static_cast<const T*>(input.data);
      T* const mapped = static_cast<T*>(buffers.inputs.data);
      share_elements(context.team, element_count(input.shape), [&](Range part) {
        for (Index i = part.first; i < part.end(); ++i) mapped[i] = map(from[i]);
      });
      sum_->run(
          {.input = tensor_of(ConstView(buffers.inputs)), .weight = operands.weight, .output = to},
          after(context, own_bytes_, context.prepared));
    };
    sum([](T value) { return std::isnan(value) ? T{0} : value; }, operands.output);
    sum([](T value) { return std::isnan(value) ? T{0} : T{1}; }, tensor_of(buffers.weights));
    divide(operands, buffers.weights, context.team);
  }

 private:
  double kernel_total(const Operands& operands, Index channel) const {
    const ConstView taps = view_of(operands.weight, problem_.dtype, problem_.weight_shape());
    if (problem_.form == Form::plain) return total_of<T>(sliced(taps, 0, channel, 1));
    double total = 1;
    for (Index first = 0; const auto axis : problem_.axes()) {
      const Index count = (problem_.*axis).kernel;
      if (count > 1)
        total *= total_of<T>(sliced(taps, 3, std::exchange(first, first + count), count));
    }
    return total;
  }

  // Channels that share a kernel and a bias are divided together, in the order of their memory.
  void divide(const Operands& operands, const View& weights, const Team& team) const {
    const bool alike = operands.weight.item_stride == 0 && operands.bias_stride == 0;
    const Index channels = weights.shape[1];
    const Index together = alike ? channels : 1;
    team.for_each(channels / together, [&](Index channel, int /*worker*/) {
      const auto total = static_cast<T>(kernel_total(operands, channel));
      const T* const biases = static_cast<const T*>(operands.bias);
      const T bias = biases == nullptr ? 0 : biases[channel * operands.bias_stride];
      const View own = sliced(weights, 1, channel, together);
      T* const sums = static_cast<T*>(operands.output.data) + channel * weights.strides[1];
      const T* const present = static_cast<const T*>(own.data);
      walk(own, own, [&](Index at, Index /*again*/, Steps steps) {
        for (Index i = 0; i < steps.count; ++i) {
          const Index place = at + i * steps.to;
          const T mean = sums[place] / present[place];
          sums[place] =
              present[place] != 0 ? total * mean + bias : std::numeric_limits<T>::quiet_NaN();
        }
        return true;
      });
    });
  }

  Problem problem_;
  std::unique_ptr<const Executable> sum_;
  std::size_t own_bytes_;
};

}  // namespace

std::vector<Candidate> masked(const Problem& problem, const Subplanner& plan) {
  if (!problem.ignores_missing || !problem.dense) return {};
  Problem child = problem;
  child.ignores_missing = false;
  const std::size_t own_bytes = Buffers(child, Carver()).bytes;
  const std::optional<Candidate> sum = plan(with_less_room(child, own_bytes));
  if (!sum) return {};
  Candidate whole = *sum;
  whole.cycles *= 2;
  whole.workspace_bytes += own_bytes;
  whole.build = [=] {
    return with_real_type(child.dtype, [&]<class T>(T) -> std::unique_ptr<Executable> {
      return std::make_unique<Masked<T>>(child, *sum);
    });
  };
  return {whole};
}

}  // namespace faltung::compose
