#include "api/convolve/magnitudes.h"

#include <cmath>
#include <limits>

#include "core/dispatch.h"
#include "core/walk.h"

namespace faltung {
namespace {

// Long enough for vectors, and short enough to stop soon.
constexpr Index kBatch = 4096;

template <class T, class Step>
bool batch_below(const T* values, Step step, Index count, double limit) {
  if constexpr (std::is_integral_v<T>) {
    T least = 0;
    T most = 0;
    for (Index i = 0; i < count; ++i) {
      least = std::min(least, values[i * step]);
      most = std::max(most, values[i * step]);
    }
    return static_cast<double>(most) < limit && -static_cast<double>(least) < limit;
  } else {
    int beyond = 0;
    for (Index i = 0; i < count; ++i)
      beyond |= std::abs(static_cast<double>(values[i * step])) < limit ? 0 : 1;
    return beyond == 0;
  }
}

}  // namespace

TapSizes measure_sizes(const ConstView& kernel) {
  TapSizes sizes;
  with_type(kernel.dtype, [&]<class T>(T) {
    walk(kernel, kernel, [&](Index at, Index /*again*/, Steps steps) {
      const T* taps = static_cast<const T*>(kernel.data) + at;
      for (Index i = 0; i < steps.count; ++i) {
        const auto tap = static_cast<double>(taps[i * steps.from]);
        sizes.total += std::abs(tap);
        sizes.whole = sizes.whole && tap == std::floor(tap);
        sizes.positive = sizes.positive || tap > 0;
        sizes.negative = sizes.negative || tap < 0;
        sizes.least = tap != 0 ? std::min(sizes.least, std::abs(tap)) : sizes.least;
      }
      return true;
    });
  });
  return sizes;
}

bool all_below(const ConstView& array, double limit) {
  return with_type(array.dtype, [&]<class T>(T) {
    if constexpr (std::is_integral_v<T>) {
      if (std::ldexp(1, std::numeric_limits<T>::digits) < limit) return true;
    }
    return walk(array, array, [&](Index at, Index /*again*/, Steps steps) {
      for (Index done = 0; done < steps.count; done += kBatch) {
        const T* values = static_cast<const T*>(array.data) + at + done * steps.from;
        const Index count = std::min(kBatch, steps.count - done);
        if (!(steps.from == 1
                  ? batch_below(values, std::integral_constant<Index, 1>(), count, limit)
                  : batch_below(values, steps.from, count, limit)))
          return false;
      }
      return true;
    });
  });
}

}  // namespace faltung
