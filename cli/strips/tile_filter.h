// Cross-correlates one channel of a tile, as real numbers, by the command's rule for alpha.
#pragma once

#include <faltung/convolve.h>
#include <faltung/filter.h>

#include <mutex>

#include "formats/array.h"
#include "kernel/kernel.h"

namespace faltung::cli {

// Of a tile. A page's has one plane.
struct Size {
  Index planes = 1;
  Index rows = 0;
  Index cols = 0;

  Index count() const { return planes * rows * cols; }
  Size operator+(const Size& other) const {
    return {planes + other.planes, rows + other.rows, cols + other.cols};
  }
};

// A kernel as the library takes it. All pages and threads share one.
class Taps {
 public:
  // The tap at `anchor` lies on the pixel that is computed.
  Taps(Kernel kernel, Size anchor, Precision precision, Missing missing, bool keeps_holes)
      : kernel_(std::move(kernel)),
        anchor_(anchor),
        precision_(precision),
        missing_(missing),
        keeps_holes_(keeps_holes) {}

  Size anchor() const { return anchor_; }
  bool keeps_holes() const { return keeps_holes_; }
  double gain() const { return gain_; }
  bool ignores_missing() const { return missing_ == Missing::ignore; }
  Size halo() const { return {kernel_.planes - 1, kernel_.rows - 1, kernel_.cols - 1}; }

  // In which such pages are summed.
  DType real_type(const Page& from, const Page& to) const;

  // From a tile with its halo. Only a volume's takes more than one thread.
  template <class Real>
  void sum(Size size, const Real* from, Real* to, int threads) const;

 private:
  const Filter& filter(DType real) const;
  Precision library_precision() const;

  Kernel kernel_;
  Size anchor_;
  Precision precision_;
  Missing missing_;
  bool keeps_holes_;
  double gain_ = kernel_.sum();
  mutable std::mutex mutex_;
  mutable std::optional<Filter> narrow_;  // Each is made when it is first needed.
  mutable std::optional<Filter> wide_;
};

// Decodes one channel of `count` pixels of a row, from column `left` on, which may lie outside it.
// A row of zeros has no pixels.
template <class Real>
void gather_row(const Page& page, const std::byte* pixels, Index channel, Index left, Index count,
                Border border, Real* to);

// One worker's.
template <class Real>
class TileFilter {
 public:
  // For tiles of up to this many outputs.
  TileFilter(const Taps& taps, Size most, int threads = 1);

  // Each call begins with the caller's filling this with a tile and its halo, row after row.
  Real* input() const { return input_.data<Real>(); }

  // Takes the input as alpha, from 0 to 1, for the calls that follow with tiles of this size.
  void set_alpha(Size size, double opaque);

  // A NaN is missing. The input is overwritten.
  Real* run(Size size);

 private:
  void keep_centres(Size size);
  void weigh_by_alpha(Size size);
  void add_hidden(Real* sums) const;

  const Taps& taps_;
  int threads_;
  Array input_;
  Array output_;
  std::vector<Real> alpha_;   // Empty if all is opaque.
  std::vector<Real> hidden_;  // For each output, the sum of the taps on what is clear.
  std::vector<Real> own_;
  std::vector<Real> clear_;  // Where missing values are ignored, each channel has its own.
};

}  // namespace faltung::cli
