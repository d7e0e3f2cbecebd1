// The inner loop of the direct sum. SIMD lanes run along the rows of the output.
#pragma once

#include <cstdint>

#include "core/arithmetic.h"
#include "cpu/kernels/io/upcoming.h"

namespace faltung::cpu {

// For each output channel and each spot, which is one vector of adjacent outputs:
// to[channel][places[spot]] = earlier[channel][spot] + bias[channel] + the sum over taps of
// weights[channel][tap] * input[spots[spot] + taps[tap]].
template <class T>
struct DirectArgs {
  const T* input;
  const std::int32_t* spots;
  const std::int32_t* taps;
  const T* weights;
  const T* earlier;  // It may be `to`; or null.
  const T* bias;     // Or null.
  T* to;             // Every NaN is stored as the same one.
  const Index* places;
  Index spot_count;
  Index tap_count;
  Index channels;
  Index earlier_pitch;  // These two are scalars from one channel to the next.
  Index to_pitch;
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
