#include "planner/plan_cache.h"

#include <algorithm>
#include <cstdint>
#include <mutex>
#include <unordered_map>

#include "planner/ranking.h"
#include "runtime/per_process.h"

namespace faltung {
namespace {

// More than the distinct layers of a large network. A plan takes a few kilobytes.
constexpr std::size_t kCapacity = 256;

class PlanCache {
 public:
  std::shared_ptr<const Solution> find(const Problem& problem) {
    const std::lock_guard lock(mutex_);
    const auto found = entries_.find(problem);
    if (found == entries_.end()) return nullptr;
    found->second.last_use = ++uses_;
    return found->second.solution;
  }

  void insert(const Problem& problem, const std::shared_ptr<const Solution>& solution) {
    const std::lock_guard lock(mutex_);
    if (entries_.size() == kCapacity) {
      entries_.erase(std::min_element(
          entries_.begin(), entries_.end(),
          [](const auto& a, const auto& b) { return a.second.last_use < b.second.last_use; }));
    }
    entries_.insert({problem, {solution, ++uses_}});
  }

 private:
  struct Entry {
    std::shared_ptr<const Solution> solution;
    std::uint64_t last_use;
  };

  std::mutex mutex_;
  std::unordered_map<Problem, Entry, ProblemHash> entries_;
  std::uint64_t uses_ = 0;
};

}  // namespace

std::shared_ptr<const Solution> solve(const Problem& problem) {
  auto& cache = per_process<PlanCache>();
  if (auto cached = cache.find(problem)) return cached;
  // Outside the lock. Threads that race here build equal plans.
  const Ranking ranking = rank(problem);
  const Ranking::Entry& best = ranking.entries.front();
  auto solution = std::make_shared<const Solution>(
      Solution{best.algorithm, best.candidate.cycles, best.candidate.build()});
  cache.insert(problem, solution);
  return solution;
}

}  // namespace faltung
