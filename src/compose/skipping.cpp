// Zero times a NaN is a NaN, but a tap of zero may be meant as no tap at all.
//
// Values that are not finite are then taken out of the sums, and counted by two sums of their own:
// how many of them each output reads through a tap, and by how many more of those terms are plus
// infinity than minus. The output is infinite if the two agree, and otherwise NaN.
#include <cmath>
#include <limits>

#include "compose/compositions.h"
#include "core/dispatch.h"
#include "cpu/backend.h"

namespace faltung::compose {
namespace {

// With more terms, a count's error in float32 could come near a half.
constexpr Index kMostNarrowTerms = 1 << 13;

struct Shape {
  explicit Shape(const Problem& problem) : sum(problem), count(problem) {
    sum.skip_zero_taps = count.skip_zero_taps = false;
    const Index terms = problem.in_channels * problem.kernel_taps();
    count.dtype = terms <= kMostNarrowTerms ? DType::float32 : DType::float64;
    count.precision = Precision::fast;
    count.separable = false;
    if (problem.algorithm != Algorithm::direct) count.algorithm = Algorithm::automatic;
  }

  Problem sum;
  Problem count;
};

struct Buffers {
  Buffers(const Shape& shape, Carver&& carver)
      : finite(carve(carver, inputs_of(shape.sum))),
        marks(carve(carver, inputs_of(shape.count))),
        taps(carve(carver, {shape.count.dtype, shape.count.weight_shape()})),
        reached(carve(carver, sums_of(shape.count))),
        balance(carve(carver, sums_of(shape.count))),
        bytes(carver.used()) {}

  View finite;
  View marks;
  View taps;
  View reached;
  View balance;
  std::size_t bytes;
};

template <class From, class To, class Map>
void map_elements(const ConstView& from, const View& to, const Map& map) {
  walk(from, to, [&](Index source, Index target, Steps steps) {
    const From* values = static_cast<const From*>(from.data) + source;
    To* results = static_cast<To*>(to.data) + target;
    for (Index i = 0; i < steps.count; ++i)
      results[i * steps.to] = static_cast<To>(map(values[i * steps.from]));
    return true;
  });
}

template <class T, class Count>
class Skipping final : public Executable {
 public:
  Skipping(const Shape& shape, const Candidate& sum, const Candidate& count)
      : shape_(shape),
        sum_(sum.build()),
        count_(count.build()),
        own_bytes_(Buffers(shape, Carver()).bytes) {}

  std::size_t workspace_bytes(int workers) const override {
    return own_bytes_ + std::max(sum_->workspace_bytes(workers), count_->workspace_bytes(workers));
  }

  std::size_t prepared_bytes() const override { return sum_->prepared_bytes(); }
  void prepare(const Operands& operands, const Context& context, std::byte* to) const override {
    sum_->prepare(operands, context, to);
  }

  void run(const Operands& operands, const Context& context) const override {
    const Problem& problem = shape_.sum;
    const ConstView input = view_of(operands.input, problem.dtype, problem.input_shape());
    if (cpu::is_finite(input, context.team)) return sum_->run(operands, context);

    const Buffers buffers(shape_, Carver(context.workspace));
    const ConstView weight = view_of(operands.weight, problem.dtype, problem.weight_shape());
    bool infinite = false;
    map_elements<T, T>(input, buffers.finite, [&](T value) {
      infinite = infinite || std::isinf(value);
      return std::isfinite(value) ? value : 0;
    });
    Operands finite = operands;
    finite.input = tensor_of(ConstView(buffers.finite));
    sum_->run(finite, after(context, own_bytes_, context.prepared));

    const auto count = [&](const auto& mark, const auto& tap, const View& to) {
      map_elements<T, Count>(input, buffers.marks, mark);
      map_elements<T, Count>(weight, buffers.taps, tap);
      count_->run({.input = tensor_of(ConstView(buffers.marks)),
                   .weight = tensor_of(ConstView(buffers.taps)),
                   .output = tensor_of(to)},
                  after(context, own_bytes_));
    };
    const auto sign = [](T value) { return (value > 0 ? 1 : 0) - (value < 0 ? 1 : 0); };
    count([](T value) { return !std::isfinite(value); }, [](T tap) { return tap != 0; },
          buffers.reached);
    if (infinite)
      count([&](T value) { return std::isinf(value) ? sign(value) : 0; }, sign, buffers.balance);
    put_back(buffers, infinite, static_cast<T*>(operands.output.data));
  }

 private:
  static void put_back(const Buffers& buffers, bool infinite, T* sums) {
    constexpr T kInfinity = std::numeric_limits<T>::infinity();
    const auto* reached = static_cast<const Count*>(buffers.reached.data);
    const auto* balance = static_cast<const Count*>(buffers.balance.data);
    for (Index i = element_count(buffers.reached.shape) - 1; i >= 0; --i) {
      if (reached[i] < 0.5) continue;
      const bool agree = infinite && reached[i] - std::abs(balance[i]) < 0.5;
      sums[i] =
          agree ? (balance[i] > 0 ? kInfinity : -kInfinity) : std::numeric_limits<T>::quiet_NaN();
    }
  }

  Shape shape_;
  std::unique_ptr<const Executable> sum_;
  std::unique_ptr<const Executable> count_;
  std::size_t own_bytes_;
};

}  // namespace

std::vector<Candidate> skipping(const Problem& problem, const Subplanner& plan) {
  if (!problem.skip_zero_taps || !problem.dense || problem.ignores_missing) return {};
  const Shape shape(problem);
  const std::size_t own_bytes = Buffers(shape, Carver()).bytes;
  const std::optional<Candidate> sum = plan(with_less_room(shape.sum, own_bytes));
  const std::optional<Candidate> count = plan(with_less_room(shape.count, own_bytes));
  if (!sum || !count) return {};
  // Most blocks are finite, and cost no more than their sums.
  Candidate whole = *sum;
  whole.workspace_bytes = own_bytes + std::max(sum->workspace_bytes, count->workspace_bytes);
  whole.build = [=] {
    return with_real_type(shape.sum.dtype, [&]<class T>(T) {
      return with_real_type(shape.count.dtype, [&]<class C>(C) -> std::unique_ptr<Executable> {
        return std::make_unique<Skipping<T, C>>(shape, *sum, *count);
      });
    });
  };
  return {whole};
}

}  // namespace faltung::compose
