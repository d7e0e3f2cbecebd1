// A few long signals that run down the columns. Methods want them along the rows, so the two axes
// change places.
#include "compose/compositions.h"

namespace faltung::compose {
namespace {

constexpr Index kMostLines = 15;  // More fill the lanes as they are.

class Line final : public Executable {
 public:
  explicit Line(const Candidate& sum) : sum_(sum.build()) {}

  std::size_t workspace_bytes(int workers) const override { return sum_->workspace_bytes(workers); }
  std::size_t prepared_bytes() const override { return sum_->prepared_bytes(); }

  void prepare(const Operands& operands, const Context& context, std::byte* to) const override {
    sum_->prepare(turned(operands), context, to);
  }

  void run(const Operands& operands, const Context& context) const override {
    sum_->run(turned(operands), context);
  }

 private:
  static Operands turned(Operands operands) {
    for (Strides* each : {&operands.input.stride, &operands.weight.stride, &operands.output.stride})
      std::swap(each->row, each->col);
    return operands;
  }

  std::unique_ptr<const Executable> sum_;
};

}  // namespace

std::vector<Candidate> line(const Problem& problem, const Subplanner& plan) {
  if (!problem.is_plain() || problem.device.kind != Device::Kind::cpu || problem.stack_step > 0 ||
      problem.cols != Axis{problem.cols.input} || problem.cols.input > kMostLines ||
      problem.rows.output() <= 4 * kMostLines)
    return {};
  Problem child = problem;
  std::swap(child.rows, child.cols);
  if (problem.cols.input > 1) child.input_packing = child.output_packing = Packing::scattered;
  const std::optional<Candidate> sum = plan(child);
  if (!sum) return {};
  Candidate whole = *sum;
  whole.detail = "columns as rows, " + sum->detail;
  whole.build = [=] { return std::make_unique<Line>(*sum); };
  return {whole};
}

}  // namespace faltung::compose
