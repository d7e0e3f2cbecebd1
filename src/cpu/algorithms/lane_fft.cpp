#include "cpu/algorithms/lane_fft.h"

#include <algorithm>
#include <utility>

#include "codelets/roots.h"

namespace faltung::cpu {

template <class T>
LaneFft<T>::LaneFft(const FftRecipe& recipe, Modulus modulus)
    : length_(recipe.length), bands_(recipe.bands), skipped_(recipe.skipped), modulus_(modulus) {
  const PassTable<T> table = pass_kernels<T>();
  // Each block's c is root_of_unity(exponent, turn); whole exponents keep twiddles exact.
  const Index turn = 4 * length_;
  std::vector<Index> exponents = {modulus == Modulus::cyclic ? 0 : 3 * length_};
  for (int index = 0; index < recipe.passes; ++index) {
    const int radix = recipe.radices.at(index);
    const auto blocks = static_cast<Index>(exponents.size());
    Pass pass{table.at(std::find(kRadices.begin(), kRadices.end(), radix) - kRadices.begin()),
              radix,
              blocks,
              length_ / (blocks * radix),
              {}};
    std::vector<Index> next;
    for (const Index exponent : exponents) {
      const Index root = exponent / radix;
      for (int j = 0; j < radix; ++j) {
        next.push_back(root + j * (turn / radix));
        if (j == 0) continue;
        const codelets::Root twiddle = codelets::root_of_unity(root * j, turn);
        pass.twiddles.push_back(static_cast<T>(twiddle.re));
        pass.twiddles.push_back(static_cast<T>(twiddle.im));
      }
    }
    exponents = std::move(next);
    passes_.push_back(std::move(pass));
  }
}

template <class T>
void LaneFft<T>::forward(Lines<const T> from, Lines<T> work, Lines<T> to, Index lines, Index live,
                         Upcoming* upcoming) const {
  forward_from(0, 0, from, work, to, lines, live, upcoming);
}

template <class T>
void LaneFft<T>::forward_band(Index band, Lines<const T> from, Lines<T> work, Lines<T> to,
                              Index lines, Index live, Upcoming* upcoming) const {
  forward_from(skipped_, band, from, work, to, lines, live, upcoming);
}

// Follows block `band` of pass `first` through that pass and the later ones.
template <class T>
void LaneFft<T>::forward_from(std::size_t first, Index band, Lines<const T> from, Lines<T> work,
                              Lines<T> to, Index lines, Index live, Upcoming* upcoming) const {
  Index blocks = 1;
  for (std::size_t index = first; index < passes_.size(); ++index) {
    const Pass& pass = passes_[index];
    auto kernel = pass.kernels.forward;
    if (index == first && live < pass.radix * pass.span) {
      kernel = pass.kernels.forward_pruned;
    } else if (index == first && band == 0 && modulus_ == Modulus::cyclic) {
      kernel = pass.kernels.forward_untwiddled;
    }
    kernel({.from = index == first ? from : work.read_only(),
            .to = index + 1 == passes_.size() ? to : work,
            .lines = lines,
            .blocks = blocks,
            .span = pass.span,
            .twiddles = pass.twiddles.data() + band * blocks * 2 * (pass.radix - 1),
            .live = live,
            .upcoming = upcoming});
    blocks *= pass.radix;
  }
}

template <class T>
void LaneFft<T>::inverse(Lines<const T> from, Lines<T> work, Lines<T> to, Index lines, Index live,
                         Upcoming* upcoming) const {
  for (std::size_t index = passes_.size(); index-- > 0;) {
    const Pass& pass = passes_[index];
    const bool plain = index == 0 && modulus_ == Modulus::cyclic;
    const auto kernel = plain ? pass.kernels.inverse_untwiddled_pruned : pass.kernels.inverse;
    kernel({.from = index + 1 == passes_.size() ? from : work.read_only(),
            .to = index == 0 ? to : work,
            .lines = lines,
            .blocks = pass.blocks,
            .span = pass.span,
            .twiddles = pass.twiddles.data(),
            .live = live,
            .upcoming = upcoming});
  }
}

template class LaneFft<float>;
template class LaneFft<double>;

}  // namespace faltung::cpu
