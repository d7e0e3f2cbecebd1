#include "planner/plan_cache.h"

#include <algorithm>
#include <cstdint>
#include <mutex>
#include <unordered_map>

#include "faltung/tuning.h"
#include "planner/tuner.h"
#include "runtime/per_process.h"

namespace faltung {
namespace {

// More than the distinct layers of a large network. A plan takes a few kilobytes.
constexpr std::size_t kCapacity = 256;

struct Key {
  Problem problem;
  int tuned_threads = 0;  // 0 for the model's choice.
  std::string tuning_file = {};

  bool operator==(const Key&) const = default;
};

struct KeyHash {
  std::size_t operator()(const Key& key) const { return ProblemHash()(key.problem); }
};

class PlanCache {
 public:
  std::shared_ptr<const Solution> find(const Key& key) {
    const std::lock_guard lock(mutex_);
    const auto found = entries_.find(key);
    if (found == entries_.end()) return nullptr;
    found->second.last_use = ++uses_;
    return found->second.solution;
  }

  void insert(const Key& key, const std::shared_ptr<const Solution>& solution) {
    const std::lock_guard lock(mutex_);
    if (entries_.size() == kCapacity) {
      entries_.erase(std::min_element(
          entries_.begin(), entries_.end(),
          [](const auto& a, const auto& b) { return a.second.last_use < b.second.last_use; }));
    }
    entries_.insert({key, {solution, ++uses_}});
  }

 private:
  struct Entry {
    std::shared_ptr<const Solution> solution;
    std::uint64_t last_use;
  };

  std::mutex mutex_;
  std::unordered_map<Key, Entry, KeyHash> entries_;
  std::uint64_t uses_ = 0;
};

template <class Choose>
std::shared_ptr<const Solution> cached(const Key& key, const Choose& choose) {
  auto& cache = per_process<PlanCache>();
  if (auto found = cache.find(key)) return found;
  // Outside the lock. Threads that race here each build a plan.
  auto solution = std::make_shared<const Solution>(choose());
  cache.insert(key, solution);
  return solution;
}

}  // namespace

std::shared_ptr<const Solution> solve(const Problem& problem) {
  return cached({problem}, [&] { return Solution(rank(problem).entries.front()); });
}

std::shared_ptr<const Solution> solve_by_clock(const Problem& problem, int threads) {
  const Key key{problem, threads, tuning_file()};
  return cached(key, [&] { return tune(problem, threads, key.tuning_file); });
}

}  // namespace faltung
