// The twiddles of an FFT's passes. lane_fft.h says how passes split a modulus.
#pragma once

#include <utility>
#include <vector>

#include "codelets/roots.h"
#include "core/arithmetic.h"

namespace faltung::cpu {

enum class Modulus { cyclic, right_angle };  // x^n - 1, x^n - i

// The blocks that the passes so far have left, for passes whose radices multiply to `length`.
template <class T>
class Twiddles {
 public:
  Twiddles(Index length, Modulus modulus)
      : turn_(4 * length), exponents_{modulus == Modulus::cyclic ? 0 : 3 * length} {}

  Index blocks() const { return static_cast<Index>(exponents_.size()); }

  // [block][j - 1][re, im], for a further pass.
  std::vector<T> of_next(int radix) const {
    std::vector<T> twiddles;
    for (const Index exponent : exponents_) {
      for (int j = 1; j < radix; ++j) {
        const codelets::Root twiddle = codelets::root_of_unity(exponent * j, turn_ * radix);
        twiddles.push_back(static_cast<T>(twiddle.re));
        twiddles.push_back(static_cast<T>(twiddle.im));
      }
    }
    return twiddles;
  }

  void add_pass(int radix) {
    for (const Index exponent : std::exchange(exponents_, {})) {
      for (int j = 0; j < radix; ++j) exponents_.push_back((exponent + j * turn_) / radix);
    }
  }

 private:
  // Each block's c is root_of_unity(exponent, turn_). Whole exponents keep twiddles exact.
  Index turn_;
  std::vector<Index> exponents_;
};

}  // namespace faltung::cpu
