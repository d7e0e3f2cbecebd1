// A kernel that is given as a vector for each axis: one pass for each, over a staged block.
#include "compose/compositions.h"

namespace faltung::compose {
namespace {

struct Pass {
  Index taps;
  Layout result;  // Of all but the last, in the workspace.
  Candidate sum;
};

std::size_t bytes_between(const std::vector<Pass>& passes) {
  std::size_t bytes = 0;
  for (const Pass& pass : std::span(passes).first(passes.size() - 1))
    bytes += bytes_of(pass.result);
  return bytes;
}

class Factored final : public Executable {
 public:
  explicit Factored(std::vector<Pass> passes)
      : passes_(std::move(passes)), own_bytes_(bytes_between(passes_)) {
    for (const Pass& pass : passes_) sums_.push_back(pass.sum.build());
  }

  std::size_t workspace_bytes(int workers) const override {
    std::size_t most = 0;
    for (const auto& sum : sums_) most = std::max(most, sum->workspace_bytes(workers));
    return own_bytes_ + most;
  }

  void run(const Operands& operands, const Context& context) const override {
    Carver carver(context.workspace);
    Tensor<const void> input = operands.input;
    const void* taps = operands.weight.data;
    for (std::size_t i = 0; i < passes_.size(); ++i) {
      const Pass& pass = passes_[i];
      Operands own = operands;
      if (i + 1 < passes_.size())
        own = {.input = {}, .weight = {}, .output = tensor_of(carve(carver, pass.result))};
      own.input = input;
      own.weight = {taps, 0, {0, 1, 1}, 1};
      sums_[i]->run(own, after(context, own_bytes_));
      input = own.output.as<const void>();
      taps = advanced(taps, pass.result.dtype, pass.taps);
    }
  }

 private:
  std::vector<Pass> passes_;
  std::size_t own_bytes_;
  std::vector<std::unique_ptr<const Executable>> sums_;
};

}  // namespace

std::vector<Candidate> factored(const Problem& problem, const Subplanner& plan) {
  if (problem.form != Form::factored || !problem.dense || problem.skip_zero_taps ||
      problem.ignores_missing)
    return {};
  std::vector<Axis Problem::*> axes;
  for (const auto axis : problem.axes()) {
    if ((problem.*axis).kernel > 1) axes.push_back(axis);
  }
  Problem child = problem;
  child.form = Form::plain;
  child.factoring = {};
  child.share_of_error /= static_cast<double>(axes.size());
  for (const auto axis : axes) child.*axis = {(problem.*axis).input};
  std::vector<Problem> children;
  std::vector<Pass> passes;
  for (const auto axis : axes) {
    child.*axis = problem.*axis;
    child.output_packing = axis == axes.back() ? problem.output_packing : problem.input_packing;
    children.push_back(child);
    passes.push_back({(child.*axis).kernel, sums_of(child), {}});
    child.*axis = {(child.*axis).output()};
  }
  Candidate whole{.detail = "", .build = {}, .algorithm = Algorithm::separable};
  for (std::size_t i = 0; i < passes.size(); ++i) {
    const std::optional<Candidate> sum = plan(with_less_room(children[i], bytes_between(passes)));
    if (!sum) return {};
    passes[i].sum = *sum;
    whole.detail += (i > 0 ? ", then " : "") + sum->detail;
    whole.cycles += sum->cycles;
    whole.flops += sum->flops;
    whole.workspace_bytes = std::max(whole.workspace_bytes, sum->workspace_bytes);
  }
  whole.workspace_bytes += bytes_between(passes);
  whole.build = [=] { return std::make_unique<Factored>(passes); };
  return {whole};
}

}  // namespace faltung::compose
