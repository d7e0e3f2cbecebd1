#include "api/route.h"

#include <algorithm>
#include <cmath>

#include "core/dispatch.h"
#include "core/walk.h"
#include "cpu/backend.h"
#include "planner/plan_cache.h"
#include "runtime/host.h"

namespace faltung {
namespace {

Problem problem_of(const Call& call, const Crop& crop, bool separable, bool skipping) {
  Problem problem = cropped(call.problem, crop);
  problem.separable = separable;
  problem.skip_zero_taps = skipping;
  return problem;
}

bool is_surely_finite(const Call& call) {
  return is_integer(call.problem.input_type()) && std::isfinite(call.fill) &&
         !call.problem.staging.masked;
}

bool can_be_checked(const Call& call) {
  return is_real(call.problem.input_type()) && std::isfinite(call.fill) &&
         !call.problem.staging.masked;
}

bool has_finite_input(const Problem& problem, const Operands& operands, const Team& team) {
  return cpu::is_finite(view_of(operands.input, problem.input_type(), problem.input_shape()), team);
}

// The planner does not know which operation it serves.
std::shared_ptr<const Solution> solution_for(const Call& call, const Problem& problem, bool tune) {
  return on_behalf_of(call.operation.name, [&] {
    try {
      return tune ? solve_by_clock(problem, call.threads) : solve(problem);
    } catch (const ValueError& error) {
      throw ValueError(message(call.operation.name, ": ", error.what()));
    }
  });
}

// Whether leaving out taps of zero can change no output.
bool zeros_are_idle(const Call& call, const TapFacts& facts) {
  return call.problem.precision == Precision::fast || is_surely_finite(call) ||
         (call.skip_zero_taps && facts.finite);
}

bool must_skip(const Call& call, const Crop& crop, const TapFacts& facts) {
  const auto within = [](Range part, Range all) {
    return part.first >= all.first && part.end() <= all.end();
  };
  const bool has_zeros = facts.has_zeros || !within(crop.rows, facts.support.rows) ||
                         !within(crop.cols, facts.support.cols);
  return call.skip_zero_taps && facts.finite && has_zeros && !is_surely_finite(call);
}

// A stage is checked while it is in the cache, which spares a pass over the input.
bool checks_stages(const Call& call) { return !call.problem.needs_no_stage(); }

// Winograd wants its nine taps, and CUDA's plans and other forms their own geometry.
Crop useful_part(const Problem& problem, const Crop& crop) {
  const bool whole = problem.form != Form::plain || problem.algorithm == Algorithm::winograd ||
                     problem.device.kind != Device::Kind::cpu;
  return whole ? unknown_taps(problem).support : reaching_part(problem, crop);
}

Crop usual_crop(const Call& call, const Crop& whole, const TapFacts& facts) {
  const Problem& problem = call.problem;
  const Crop support = useful_part(problem, facts.support);
  if (support.taps() >= whole.taps()) return whole;
  if (zeros_are_idle(call, facts)) return support;
  if (!can_be_checked(call)) return whole;
  // A wide frame is always worth the check of the input, and is then never planned for.
  if (whole.taps() > 8 * support.taps() + 64) return support;
  const auto cycles = [&](const Crop& crop) {
    return Route(call, crop, facts.separable).solution().cycles;
  };
  return cycles(support) + cpu::finite_check_cycles(problem) < cycles(whole) ? support : whole;
}

}  // namespace

Route::Route(const Call& call, const Crop& crop, bool separable, bool skipping, bool tune)
    : crop_(crop),
      problem_(problem_of(call, crop, separable, skipping)),
      solution_(solution_for(call, problem_, tune)),
      workers_(solution_->workers(problem_, call.threads)) {}

Explanation Route::explain() const {
  Ranking ranking = rank(problem_);
  Explanation explanation{.problem = to_string(problem_),
                          .algorithm = solution_->algorithm,
                          .workspace_bytes = workspace_bytes(),
                          .threads = workers_,
                          .tuned = !solution_->timings.empty(),
                          .candidates = {},
                          .refusals = std::move(ranking.refusals)};
  for (const Ranking::Entry& entry : ranking.entries) {
    const Candidate& candidate = entry.candidate;
    const auto is_this = [&](const auto& other) {
      return other.algorithm == candidate.algorithm && other.detail == candidate.detail;
    };
    const std::vector<Timing>& timings = solution_->timings;
    const auto timing = std::find_if(timings.begin(), timings.end(), is_this);
    std::vector<Explanation::Choice>& choices = explanation.candidates;
    choices.insert(is_this(*solution_) ? choices.begin() : choices.end(),
                   {candidate.algorithm, candidate.detail, candidate.cycles, candidate.flops,
                    candidate.workspace_bytes, timing == timings.end() ? 0 : timing->seconds});
  }
  return explanation;
}

template <class Work>
void Route::in_context(const Site& site, const Resources& resources, const Work& work) const {
  const Team team(workers_, resources.pool);
  const std::size_t bytes = solution_->executable->workspace_bytes(team.size());
  std::optional<Site::Scratch> own;
  void* start = resources.workspace.data();
  std::size_t room = resources.workspace.size();
  if (start == nullptr || std::align(kCacheLine, bytes, start, room) == nullptr) {
    start = own.emplace(site, bytes).data();
  }
  work(Context{static_cast<std::byte*>(start), team, resources.stream});
}

void Route::run(const Operands& operands, const Site& site, const Resources& resources,
                const std::byte* prepared) const {
  in_context(site, resources, [&](Context context) {
    context.prepared = prepared;
    solution_->executable->run(cropped(operands, crop_, problem_.dtype), context);
  });
}

void Route::prepare(const Operands& operands, const Site& site, const Resources& resources,
                    std::byte* to) const {
  in_context(site, resources, [&](const Context& context) {
    solution_->executable->prepare(cropped(operands, crop_, problem_.dtype), context, to);
  });
}

Routes::Routes(const Call& call, const TapFacts& facts)
    : whole_(useful_part(call.problem, unknown_taps(call.problem).support)),
      crop_(usual_crop(call, whole_, facts)),
      separable_(facts.separable),
      frame_counts_(crop_.taps() < whole_.taps() && !zeros_are_idle(call, facts)),
      skips_(must_skip(call, crop_, facts)),
      usual_(call, crop_, separable_, skips_ && checks_stages(call), call.tune) {}

void Routes::run(const Call& call, const Operands& operands, const Site& site,
                 const Resources& resources, const std::byte* prepared) const {
  const Problem& problem = call.problem;
  const Crop all = unknown_taps(problem).support;
  const Team team(usual_.workers(), resources.pool);
  const bool careful = problem.precision != Precision::fast;
  if (careful && whole_.taps() < all.taps() &&
      !cpu::is_finite(view_of(operands.weight, problem.dtype, problem.weight_shape()), team)) {
    return Route(call, all, false).run(operands, site, resources);
  }
  if (frame_counts_ && !has_finite_input(problem, operands, team))
    return Route(call, whole_, separable_).run(operands, site, resources);
  if (skips_ && !checks_stages(call) && !has_finite_input(problem, operands, team))
    return Route(call, crop_, separable_, true).run(operands, site, resources);
  usual_.run(operands, site, resources, prepared);
}

}  // namespace faltung
