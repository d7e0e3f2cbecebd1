// The inner loop of the direct sum. SIMD lanes run along the rows of the output.
#pragma once

#include <cstdint>

#include "core/arithmetic.h"
#include "cpu/kernels/io/upcoming.h"

namespace faltung::cpu {

// For each output channel and each spot, which is one vector of adjacent outputs:
// sums[channel][spot] (+)= the sum over taps of weights[channel][tap] * input[spots[spot] +
// taps[tap]].
template <class T>
struct DirectArgs {
  const T* input;
  const std::int32_t* spots;
  const std::int32_t* taps;
  const T* weights;
  T* sums;
  Index spot_count;
  Index tap_count;
  Index channels;
  Index sum_pitch;  // Scalars from one channel to the next.
  bool accumulate;
  const T* bias;       // [channel], added last; or null.
  Lookahead upcoming;  // Told of each sum.
};

template <class T>
struct DirectKernels {
  Index lanes;
  Index channel_group;  // Output channels that share each load of the input.
  void (*sum)(const DirectArgs<T>& args);
};

// For float and double.
template <class T>
DirectKernels<T> direct_kernels();

}  // namespace faltung::cpu
