// A kernel that is given as a column and a row: one pass for each, over a staged block.
#include "compose/compositions.h"

namespace faltung::compose {
namespace {

class Factored final : public Executable {
 public:
  Factored(const Problem& problem, const Layout& between, const Candidate& down,
           const Candidate& across)
      : column_taps_(problem.rows.kernel),
        between_(between),
        down_(down.build()),
        across_(across.build()) {}

  std::size_t workspace_bytes(int workers) const override {
    return bytes_of(between_) +
           std::max(down_->workspace_bytes(workers), across_->workspace_bytes(workers));
  }

  void run(const Operands& operands, const Context& context) const override {
    Carver carver(context.workspace);
    const View between = carve(carver, between_);
    const Context inner = after(context, carver.used());
    const void* taps = operands.weight.data;
    down_->run(
        {.input = operands.input, .weight = {taps, 0, {0, 1, 1}}, .output = tensor_of(between)},
        inner);
    Operands second = operands;
    second.input = tensor_of(ConstView(between));
    second.weight = {advanced(taps, between_.dtype, column_taps_), 0, {0, 0, 1}};
    across_->run(second, inner);
  }

 private:
  Index column_taps_;
  Layout between_;
  std::unique_ptr<const Executable> down_;
  std::unique_ptr<const Executable> across_;
};

}  // namespace

std::vector<Candidate> factored(const Problem& problem, const Subplanner& plan) {
  if (problem.form != Form::factored || !problem.dense || problem.skip_zero_taps) return {};
  Problem first = problem;
  first.form = Form::plain;
  first.share_of_error /= 2;
  Problem second = first;
  first.cols = {problem.cols.input};
  first.output_packing = problem.input_packing;
  second.rows = {problem.rows.output()};
  const Layout between = dense(problem.dtype, first.output_shape(), first.output_packing);
  const std::optional<Candidate> down = plan(with_less_room(first, bytes_of(between)));
  const std::optional<Candidate> across = plan(with_less_room(second, bytes_of(between)));
  if (!down || !across) return {};
  return {{.detail = down->detail + ", then " + across->detail,
           .cycles = down->cycles + across->cycles,
           .flops = down->flops + across->flops,
           .workspace_bytes =
               bytes_of(between) + std::max(down->workspace_bytes, across->workspace_bytes),
           .build = [=] { return std::make_unique<Factored>(problem, between, *down, *across); },
           .algorithm = Algorithm::separable}};
}

}  // namespace faltung::compose
