#include "cpu/fft/lane_fft.h"

namespace faltung::cpu {

template <class T>
LaneFft<T>::LaneFft(const FftRecipe& recipe, Modulus modulus, Index spread)
    : length_(recipe.length * spread),
      bands_(recipe.bands),
      skipped_(recipe.skipped),
      modulus_(modulus),
      twiddles_(recipe.length, modulus) {
  const PassTable<T> table = pass_kernels<T>();
  const FusedTable<T> fused = fused_kernels<T>();
  for (int index = 0; index < recipe.passes; ++index) {
    const int radix = recipe.radices.at(index);
    const Index blocks = twiddles_.blocks();
    const std::size_t place = place_of_radix(radix);
    passes_.push_back({table.at(place), fused.at(place), radix, blocks, length_ / (blocks * radix),
                       twiddles_.of_next(radix)});
    twiddles_.add_pass(radix);
  }
}

template <class T>
void LaneFft<T>::forward(Lines<const T> from, Lines<T> work, Lines<T> to, Index lines, Index live,
                         Upcoming* upcoming) const {
  forward_passes({0, pass_count()}, 0, 1, from, work, to, lines, live, upcoming);
}

template <class T>
void LaneFft<T>::forward_band(Index band, Lines<const T> from, Lines<T> work, Lines<T> to,
                              Index lines, Index live, Upcoming* upcoming) const {
  forward_passes({skipped_, pass_count() - skipped_}, band, 1, from, work, to, lines, live,
                 upcoming);
}

template <class T>
void LaneFft<T>::inverse(Lines<const T> from, Lines<T> work, Lines<T> to, Index lines, Index live,
                         Upcoming* upcoming) const {
  inverse_passes({0, pass_count()}, 0, 1, from, work, to, lines, live, upcoming);
}

template <class T>
void LaneFft<T>::correlate(Lines<const T> from, Lines<T> work, Lines<T> to, Lines<const T> filters,
                           Index lines, Index live_inputs, Index live_outputs,
                           Lookahead upcoming) const {
  const Range outer{0, pass_count() - 1};
  const Pass& last = passes_.back();
  forward_passes(outer, 0, 1, from, work, work, lines, live_inputs, upcoming.first);
  last.fused.turn({.from = outer.count == 0 ? from : work.read_only(),
                   .to = outer.count == 0 ? to : work,
                   .filters = filters,
                   .lines = lines,
                   .blocks = last.blocks,
                   .twiddles = last.twiddles.data(),
                   .upcoming = upcoming.second});
  inverse_passes(outer, 0, 1, work.read_only(), work, to, lines, live_outputs, upcoming.second);
}

template <class T>
void LaneFft<T>::forward(ArrayLines<const T> from, Lines<T> to, Index lines, Index together,
                         Extremes<T>& seen, bool distant, Upcoming* upcoming) const {
  const Pass& first = passes_.front();
  first.fused.entry({from, to, lines, first.span, first.twiddles.data(), &seen, distant, upcoming});
  for_each_part(lines, together, [&](Range part) {
    const Lines<T> some = to.at(part.first);
    forward_passes({1, pass_count() - 1}, 0, first.radix, some.read_only(), some, some, part.count,
                   length_, upcoming);
  });
}

template <class T>
void LaneFft<T>::inverse(Lines<T> from, ArrayLines<T> to, Index lines, Index together,
                         const T* bias, bool uncached, Upcoming* upcoming) const {
  inverse_later_passes(from, lines, together, upcoming);
  const Pass& first = passes_.front();
  first.fused.exit(
      {from.read_only(), to, lines, first.span, first.twiddles.data(), bias, uncached, upcoming});
}

template <class T>
void LaneFft<T>::inverse_by_runs(Lines<T> from, ArrayLines<T> to, Index lines, Index together,
                                 const T* bias, std::span<T> room, Upcoming* upcoming) const {
  inverse_later_passes(from, lines, together, upcoming);
  const Pass& first = passes_.front();
  const Index legs = 2 * first.radix;
  const Index most = static_cast<Index>(room.size()) / (legs * to.line_stride);
  RowsOut<T> out{.from = nullptr, .to = nullptr, .count = 0, .uncached = true};
  if (bias != nullptr) out.bias = *bias;
  for (Index point = 0; point < first.span; ++point) {
    for_each_part(lines, most, [&](Range run) {
      if (upcoming != nullptr) upcoming->advance(first.radix * run.count);
      out.count = run.count * to.line_stride;
      const Lines<const T> butterfly{from.at(run.first, point).data, from.line_stride,
                                     first.span * from.point_stride};
      first.fused.gather({butterfly, room.data(), out.count, run.count, first.twiddles.data()});
      for (Index leg = 0; leg < legs && to.rows[point + leg * first.span] != nullptr; ++leg) {
        out.from = room.data() + leg * out.count;
        out.to = to.rows[point + leg * first.span] + run.first * to.line_stride;
        copy_.out(out);
      }
    });
  }
  copy_.fence();
}

template <class T>
void LaneFft<T>::inverse_later_passes(Lines<T> from, Index lines, Index together,
                                      Upcoming* upcoming) const {
  for_each_part(lines, together, [&](Range part) {
    const Lines<T> some = from.at(part.first);
    inverse_passes({1, pass_count() - 1}, 0, passes_.front().radix, some.read_only(), some, some,
                   part.count, length_, upcoming);
  });
}

template <class T>
void LaneFft<T>::forward_passes(Range passes, Index band, Index blocks, Lines<const T> from,
                                Lines<T> work, Lines<T> to, Index lines, Index live,
                                Upcoming* upcoming) const {
  for (Index index = passes.first; index < passes.end(); ++index) {
    const Pass& pass = passes_[index];
    const bool first = index == passes.first;
    auto kernel = pass.kernels.forward;
    if (first && live < pass.radix * pass.span) {
      kernel = pass.kernels.forward_pruned;
    } else if (blocks == 1 && band == 0 && modulus_ == Modulus::cyclic) {
      kernel = pass.kernels.forward_untwiddled;
    }
    kernel({.from = first ? from : work.read_only(),
            .to = index + 1 == passes.end() ? to : work,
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
void LaneFft<T>::inverse_passes(Range passes, Index band, Index blocks, Lines<const T> from,
                                Lines<T> work, Lines<T> to, Index lines, Index live,
                                Upcoming* upcoming) const {
  for (Index index = passes.end() - 1; index >= passes.first; --index) {
    const Pass& pass = passes_[index];
    const Index own = blocks * (pass.blocks / passes_[passes.first].blocks);
    const bool plain = index == 0 && modulus_ == Modulus::cyclic;
    const auto kernel = plain ? pass.kernels.inverse_untwiddled_pruned : pass.kernels.inverse;
    kernel({.from = index + 1 == passes.end() ? from : work.read_only(),
            .to = index == passes.first ? to : work,
            .lines = lines,
            .blocks = own,
            .span = pass.span,
            .twiddles = pass.twiddles.data() + band * own * 2 * (pass.radix - 1),
            .live = live,
            .upcoming = upcoming});
  }
}

template class LaneFft<float>;
template class LaneFft<double>;

}  // namespace faltung::cpu
