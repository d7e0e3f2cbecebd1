// A convolution that is planned once and run many times.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include <string>
#include <vector>

#include "faltung/options.h"
#include "faltung/resources.h"
#include "faltung/view.h"

namespace faltung {

// Which way of computing a convolution was chosen, and what else was weighed.
struct Explanation {
  struct Choice {
    Algorithm algorithm = Algorithm::automatic;
    std::string detail;  // Such as the tile size.
    double cycles = 0;   // The cost model's estimate: summed over a CPU's threads, or of an A100.
    double flops = 0;    // Floating-point operations that this way performs.
    std::size_t workspace_bytes = 0;  // With one thread.
    double seconds = 0;  // By the clock; 0 if it was not timed, and infinite if it was wrong.
  };
  struct Refusal {
    Algorithm algorithm = Algorithm::automatic;
    std::string reason;
  };

  std::string problem;
  Algorithm algorithm = Algorithm::automatic;
  std::size_t workspace_bytes = 0;  // With `threads` threads.
  int threads = 1;
  bool tuned = false;              // Chosen by the clock, not by the model.
  std::vector<Choice> candidates;  // The chosen one first.
  std::vector<Refusal> refusals;
};

std::string to_string(const Explanation& explanation);

// Immutable and cheap to copy. Several threads may run one plan at once.
//
// A plan serves any weight of its shape. So, unlike conv2d() and Filter, it does not notice a frame
// of zeros, and is separable only if the options ask for that.
class Plan {
 public:
  // Views serve as layouts; their data is not read.
  Plan(const Layout& input, const Layout& weight, const Layout& output,
       const Conv2dOptions& options = {});
  // For an output laid out as conv2d_output() says.
  Plan(const Layout& input, const Layout& weight, const Conv2dOptions& options = {});

  // The arrays must have the planned types, shapes and device. Other strides are fine, if perhaps
  // slower. Lent a workspace, and on the CPU a pool, a run allocates nothing.
  void run(const ConstView& input, const ConstView& weight, const View& output,
           const Resources& resources = {}) const;
  void run(const ConstView& input, const ConstView& weight, const std::optional<ConstView>& bias,
           const View& output, const Resources& resources = {}) const;

  Algorithm algorithm() const;
  std::size_t workspace_bytes() const;
  Explanation explain() const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace faltung
