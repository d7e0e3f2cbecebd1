// The plans of a call, given what is known of its weight.
#pragma once

#include <memory>
#include <optional>

#include "api/call.h"
#include "api/taps.h"
#include "faltung/plan.h"
#include "planner/solution.h"

namespace faltung {

// A plan for one rectangle of the kernel, and its share of the threads.
class Route {
 public:
  Route(const Call& call, const Crop& crop, bool separable, bool skipping = false,
        bool tune = false);

  const Solution& solution() const { return *solution_; }
  int workers() const { return workers_; }
  std::size_t workspace_bytes() const { return solution_->workspace_bytes(workers_); }
  Explanation explain() const;

  // Each takes the whole weight, and uses a lent workspace if that is large enough.
  void run(const Operands& operands, const Site& site, const Resources& resources,
           const std::byte* prepared = nullptr) const;
  void prepare(const Operands& operands, const Site& site, const Resources& resources,
               std::byte* to) const;

 private:
  template <class Work>
  void in_context(const Site& site, const Resources& resources, const Work& work) const;

  Crop crop_;
  Problem problem_;
  std::shared_ptr<const Solution> solution_;
  int workers_;
};

// Zero times a NaN is a NaN. So unless the precision is "fast", a kernel's frame of zeros is left
// out only for a finite input, and taps that meet only a border of zeros only for a finite weight.
class Routes {
 public:
  Routes(const Call& call, const TapFacts& facts);

  const Route& usual() const { return usual_; }

  // `prepared` is for the usual route.
  void run(const Call& call, const Operands& operands, const Site& site, const Resources& resources,
           const std::byte* prepared = nullptr) const;

 private:
  Crop whole_;
  Crop crop_;
  bool separable_;
  bool frame_counts_;  // For an input that is not finite.
  bool skips_;
  Route usual_;
};

}  // namespace faltung
