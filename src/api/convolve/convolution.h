// One call of convolve(), with all arrays at one rank and the kernel in the order of a true
// convolution.
#pragma once

#include <vector>

#include "api/convolve/arrangement.h"
#include "api/convolve/slides.h"
#include "api/convolve/sum_type.h"
#include "api/site.h"

namespace faltung {

void check_array(std::string_view name, const ConstView& view);

// Throws ValueError unless they are vectors, and as many as the options' axes.
Dims lengths_of(std::span<const ConstView> factors, const ConvolveOptions& options);

std::vector<double> values_of(const ConstView& array);

// Whether a vector's taps are equal, and far from the ends of float32's range.
bool is_flat(const ConstView& factor);

class Convolution {
 public:
  Convolution(const ConstView& input, const Dims& kernel, const View& output,
              const ConvolveOptions& options, const Resources& resources);

  void with_kernel(const ConstView& given);

  // They are finite, and one at least has several taps. `in_turn` is for two at most, which both
  // do.
  void with_factors(std::span<const ConstView> factors, const Dims& shape, bool in_turn = false);

 private:
  KernelFacts facts_of(const ConstView& kernel) const;
  KernelFacts choose_roles(ConstView& kernel);

  // fill_weight(arrangement, problem) comes before any sum.
  template <class FillWeight>
  void run(Problem problem, const ConstView& weight, const FillWeight& fill_weight);
  void run_one(Problem problem, Operands operands) const;

  const ConvolveOptions& options_;
  const Resources& resources_;
  const StandardFloatMode mode_;
  const Site site_{Device(), nullptr};
  Slides slides_;
  int threads_;
  ConstView input_;
  View output_;
};

}  // namespace faltung
