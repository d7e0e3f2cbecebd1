// From convolve()'s modes and conventions to a part of the full convolution.
#pragma once

#include "api/arrays.h"
#include "faltung/convolve.h"

namespace faltung {

inline constexpr std::string_view kConvolve = "convolve";

// Counted from the first. Throws ValueError.
Dims chosen_axes(const Dims& input, const Dims& kernel, Dims axes);

// All of these have the input's rank.
struct Slides {
  // Throws ValueError.
  Slides(const Dims& input, const Dims& kernel, const ConvolveOptions& options);

  // With the input's axes, and in the order of a true convolution.
  ConstView placed(const ConstView& kernel, bool flip) const;

  Dims source;   // The kernel's axis that lies along each, or -1.
  Dims named;    // 1 for the options' axes. The others broadcast.
  Dims sliding;  // 1 where outputs are sums over the kernel's axis. At most three are.
  Dims start;    // Of the outputs, within the full convolution.
  Dims outputs;
};

}  // namespace faltung
