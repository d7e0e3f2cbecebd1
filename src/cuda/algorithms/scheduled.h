// Presents a schedule to the planner.
#pragma once

#include <memory>
#include <string>

#include "core/algorithm.h"
#include "cuda/algorithms/launch.h"
#include "cuda/schedules/ranked.h"

namespace faltung::cuda {

template <class Schedule>
class Scheduled final : public Executable {
 public:
  explicit Scheduled(const Schedule& schedule) : schedule_(schedule) {}

  std::size_t workspace_bytes(int /*workers*/) const override {
    return schedule_.workspace_bytes();
  }

  void run(const Operands& operands, const Context& context) const override {
    const Launcher launch{context.stream};
    schedule_.enqueue(operands, context.workspace, launch);
  }

 private:
  Schedule schedule_;
};

template <class Schedule>
Offer offer_schedules(const Problem& problem) {
  Offer offer;
  for (const Priced<Schedule>& priced : ranked<Schedule>(problem)) {
    offer.candidates.push_back({
        .detail = priced.schedule.detail(),
        .cycles = priced.tally.seconds * kClock,
        .flops = 2 * priced.tally.instructions,
        .workspace_bytes = priced.schedule.workspace_bytes(),
        .build = [schedule =
                      priced.schedule] { return std::make_unique<Scheduled<Schedule>>(schedule); },
    });
  }
  return offer;
}

}  // namespace faltung::cuda
