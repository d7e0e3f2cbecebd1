#include "faltung/plan.h"

#include <algorithm>

#include "api/describe.h"
#include "api/site.h"
#include "planner/plan_cache.h"
#include "planner/ranking.h"
#include "runtime/host.h"

namespace faltung {
namespace {

constexpr std::string_view kOperation = "conv2d";
constexpr Argument kInput{kOperation, "input"};
constexpr Argument kWeight{kOperation, "weight"};
constexpr Argument kBias{kOperation, "bias"};
constexpr Argument kOutput{kOperation, "out"};
constexpr Argument kWorkspace{kOperation, "workspace"};

}  // namespace

struct Plan::State {
  State(const Layout& input, const Layout& weight, const Layout* output,
        const Conv2dOptions& options)
      : problem(describe(input, weight, options)),
        input_shape(input.shape),
        weight_shape(weight.shape),
        output_shape(output_layout(problem, input.shape.size()).shape) {
    if (output != nullptr) {
      check_matches(kOutput, *output, problem.dtype, output_shape);
      check_device(kOutput, *output, problem.device);
      problem.output_packing = packing_of(*output);
    }
    const int threads = resolve_threads(kOperation, options.threads);
    solution = on_behalf_of(kOperation, [&] { return solve(problem); });
    if (problem.device.kind == Device::Kind::cpu)
      workers = useful_workers(solution->cycles, threads);
    while (workers > 1 && workspace_bytes() > problem.max_workspace) --workers;
  }

  std::size_t workspace_bytes() const {
    return with_alignment(solution->executable->workspace_bytes(workers));
  }

  void execute(const Operands& operands, const Site& site, const Resources& resources) const {
    const Team team(workers, resources.pool);
    const std::size_t bytes = solution->executable->workspace_bytes(team.size());
    std::optional<Site::Scratch> own;
    void* start = resources.workspace.data();
    std::size_t room = resources.workspace.size();
    start = start == nullptr ? own.emplace(site, bytes).data()
                             : std::align(kCacheLine, bytes, start, room);
    solution->executable->run(operands, {static_cast<std::byte*>(start), team, resources.stream});
  }

  Problem problem;
  Dims input_shape;
  Dims weight_shape;
  Dims output_shape;
  std::shared_ptr<const Solution> solution;
  int workers = 1;
};

Plan::Plan(const Layout& input, const Layout& weight, const Layout& output,
           const Conv2dOptions& options)
    : state_(std::make_shared<State>(input, weight, &output, options)) {}

Plan::Plan(const Layout& input, const Layout& weight, const Conv2dOptions& options)
    : state_(std::make_shared<State>(input, weight, nullptr, options)) {}

void Plan::run(const ConstView& input, const ConstView& weight, const View& output,
               const Resources& resources) const {
  run(input, weight, std::nullopt, output, resources);
}

void Plan::run(const ConstView& input, const ConstView& weight,
               const std::optional<ConstView>& bias, const View& output,
               const Resources& resources) const {
  const Problem& problem = state_->problem;
  check_view(kInput, input, problem.dtype, state_->input_shape);
  check_view(kWeight, weight, problem.dtype, state_->weight_shape);
  if (bias) check_view(kBias, *bias, problem.dtype, {problem.groups * problem.out_channels});
  check_output(kOutput, output, problem.dtype, state_->output_shape);
  if (resources.workspace.data() != nullptr && resources.workspace.size() < workspace_bytes()) {
    kWorkspace.refuse("has ", resources.workspace.size(), " bytes but the plan needs ",
                      workspace_bytes());
  }
  if (problem.batch == 0) return;

  const bool overlaps = may_overlap(output, input) || may_overlap(output, weight) ||
                        (bias && may_overlap(output, *bias));
  on_behalf_of(kOperation, [&] {
    const Site site(problem.device, resources.stream);
    site.check(kInput, input);
    site.check(kWeight, weight);
    if (bias) site.check(kBias, *bias);
    site.check(kOutput, output);
    if (!resources.workspace.empty()) site.check(kWorkspace, resources.workspace.data());
    site.fill_output(output, overlaps, [&](const View& target) {
      state_->execute({as_tensor(input), as_tensor(weight), bias ? bias->data : nullptr,
                       bias ? bias->strides[0] : 0, as_tensor(target)},
                      site, resources);
    });
  });
}

Algorithm Plan::algorithm() const { return state_->solution->algorithm; }

std::size_t Plan::workspace_bytes() const { return state_->workspace_bytes(); }

Explanation Plan::explain() const {
  Ranking ranking = rank(state_->problem);
  Explanation explanation{.problem = to_string(state_->problem),
                          .algorithm = algorithm(),
                          .workspace_bytes = workspace_bytes(),
                          .threads = state_->workers,
                          .candidates = {},
                          .refusals = std::move(ranking.refusals)};
  for (const auto& [algorithm, candidate] : ranking.entries) {
    explanation.candidates.push_back({algorithm, candidate.detail, candidate.cycles,
                                      candidate.flops, candidate.workspace_bytes});
  }
  return explanation;
}

}  // namespace faltung
