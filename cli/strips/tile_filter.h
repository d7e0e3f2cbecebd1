// Cross-correlates one channel of a tile, as real numbers, by the command's rule for alpha.
#pragma once

#include <faltung/filter.h>

#include <mutex>

#include "formats/array.h"
#include "kernel/kernel.h"

namespace faltung::cli {

// A kernel as the library takes it. All pages and threads share one.
class Taps {
 public:
  // The tap at `anchor` lies on the pixel that is computed.
  Taps(Kernel kernel, Pair anchor, Precision precision)
      : kernel_(std::move(kernel)), anchor_(anchor), precision_(precision) {}

  Pair anchor() const { return anchor_; }
  Pair halo() const { return {kernel_.rows - 1, kernel_.cols - 1}; }

  // In which such pages are summed.
  DType real_type(const Page& from, const Page& to) const;

  const Filter& filter(DType real) const;

 private:
  Kernel kernel_;
  Pair anchor_;
  Precision precision_;
  mutable std::mutex mutex_;
  mutable std::optional<Filter> narrow_;  // Each is made when it is first needed.
  mutable std::optional<Filter> wide_;
};

// One thread's.
template <class Real>
class TileFilter {
 public:
  // For tiles of up to this many outputs.
  TileFilter(const Taps& taps, Pair most);

  // Each call begins with the caller's filling this with a tile and its halo, row after row.
  Real* input() const { return input_.data<Real>(); }

  // Takes the input as alpha, from 0 to 1, for the calls that follow with tiles of this size.
  void set_alpha(Pair size, double opaque);

  // An output that reads a NaN through a tap other than zero is NaN. The input is overwritten.
  Real* run(Pair size);

 private:
  Pair with_halo(Pair size) const;
  void sum(Pair size, const Real* from, Real* to);

  const Taps& taps_;
  const Filter& filter_;
  Array input_;
  Array output_;
  std::vector<Real> alpha_;   // Empty if all is opaque.
  std::vector<Real> hidden_;  // For each output, the sum of the taps on what is clear.
  std::vector<Real> own_;
};

}  // namespace faltung::cli
