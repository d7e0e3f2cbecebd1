// The bound by each pixel's brightest channels, beside each output's true sum of magnitudes.
#include "cpu/kernels/guard/bright_terms.h"

#include <gtest/gtest.h>

#include "cpu/kernels/guard/scan.h"
#include "cpu/kernels/sums/panel_sum.h"
#include "runtime/arena.h"
#include "support/hostile.h"

namespace faltung::test {
namespace {

// A block of a 3x3 layer on rectified noise, whose outputs are too small to vouch for themselves.
template <class T>
class Block {
 public:
  Block(Index channels, Random& random)
      : channels_(channels),
        vectors_(random.between(1, cpu::panel_kernels<T>().most_vectors)),
        rows_(random.between(1, 12)),
        cols_(random.between(1, 12)),
        step_(random.between(1, 2)),
        inputs_(channels * pixels()),
        memory_(sizeof(T) *
                (9 * channels * width() + pixels() * (sets() * lanes_ + 32 + width()))) {
    for (T& value : inputs_) value = static_cast<T>(std::max(0.0, random.normal() - 0.5));
    for (Index i = 0; i < 9 * channels * width(); ++i)
      taps()[i] = static_cast<T>(std::abs(random.normal()));
  }

  Index width() const { return vectors_ * lanes_; }

  // Its brightest inputs then count for nothing.
  void blind(Index filter, Index channel) {
    for (Index tap = 0; tap < 9; ++tap) taps()[(channel * 9 + tap) * width() + filter] = 0;
    for (Index pixel = 0; pixel < pixels(); ++pixel) inputs_[channel * pixels() + pixel] = 1e6;
  }

  double least_sum(Index filter) const {
    double least = HUGE_VAL;
    for (Index output = 0; output < rows_ * cols_; ++output) {
      const Index first = (output / cols_ * across() + output % cols_) * step_;
      double sum = 0;
      for (Index tap = 0; tap < 9 * channels_; ++tap) {
        sum += double{taps()[tap * width() + filter]} *
               inputs_[tap / 9 * pixels() + first + tap % 9 / 3 * across() + tap % 3];
      }
      least = std::min(least, sum);
    }
    return least;
  }

  std::uint64_t unproven(const std::vector<T>& least) const {
    const auto kernels = cpu::bright_kernels<T>();
    const Index pitch = sets() * lanes_;
    T* const marks = taps() + 9 * channels_ * width();
    T* const stage = marks + pixels() * pitch;
    T* const zeros = stage + pixels() * 32;
    const Index in_set = cpu::channels_in_set(lanes_);
    for_each_part(channels_, 32, [&](Range some) {
      const Index depth = round_up(some.count, lanes_);
      for (Index at = 0; at < pixels() * depth; ++at)
        stage[at] = at % depth < some.count
                        ? inputs_[(some.first + at % depth) * pixels() + at / depth]
                        : 0;
      kernels.mark({stage, pixels(), some.first % in_set, some.count,
                    marks + some.first / in_set * lanes_, pitch});
    });
    return kernels.unproven({{zeros, {1, cols_ * width(), width()}},
                             rows_,
                             cols_,
                             vectors_,
                             zeros,
                             least.data(),
                             taps(),
                             {marks, {lanes_, across() * pitch, pitch}},
                             sets(),
                             step_,
                             step_});
  }

 private:
  Index across() const { return (cols_ - 1) * step_ + 3; }
  Index pixels() const { return ((rows_ - 1) * step_ + 3) * across(); }
  Index sets() const { return ceil_div(channels_, cpu::channels_in_set(lanes_)); }
  T* taps() const { return reinterpret_cast<T*>(memory_.data()); }

  Index lanes_ = cpu::scan_kernels<T>().lanes;
  Index channels_;
  Index vectors_;
  Index rows_;
  Index cols_;
  Index step_;
  std::vector<T> inputs_;  // [channel][pixel]
  Pages memory_;
};

template <class T>
void check_verdicts() {
  for (unsigned seed = 0; seed < 40 * thoroughness(); ++seed) {
    Random random(seed);
    const Index channels = random.between(1, seed % 4 == 0 ? 300 : 40);
    Block<T> block(channels, random);
    if (seed % 3 == 0)
      block.blind(random.between(0, block.width() - 1), random.between(0, channels - 1));
    const bool plain = seed % 3 != 0 && channels >= 16;
    std::vector<T> least(block.width());
    std::uint64_t short_of = 0;
    for (Index filter = 0; filter < block.width(); ++filter) {
      const bool enough = plain && random.one_in(2);
      least[filter] = static_cast<T>(block.least_sum(filter) * (enough ? 0.02 : 1.0001) + 1e-20);
      short_of |= std::uint64_t{!enough} << filter;
    }
    EXPECT_EQ(block.unproven(least), short_of) << "seed " << seed;
  }
}

TEST(BrightTerms, ShowAFiftiethOfASumOfMagnitudesAndNeverMoreThanAll) {
  check_verdicts<float>();
  check_verdicts<double>();
}

}  // namespace
}  // namespace faltung::test
