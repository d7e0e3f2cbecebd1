#include "cpu/kernels/fft/fft_pass.h"

#include <utility>

#include "cpu/simd/isa.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/fft/fft_pass.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/fft/legs-inl.h"

HWY_BEFORE_NAMESPACE();
namespace faltung::cpu::HWY_NAMESPACE {

struct PassKind {
  bool inverse = false;
  bool twiddled = true;
  bool pruned = false;
};

// The inputs of a pruned forward pass. Those that count as zero are the first one again, with a
// twiddle of zero. Branching around them would split the butterfly, and make it spill.
template <class T, int Radix>
struct PrunedLegs {
  HWY_INLINE void set(const T* given, Index step, Index live) {
    FALTUNG_UNROLL
    for (int j = 0; j < Radix; ++j) offsets[j] = j < live ? j * step : 0;
    FALTUNG_UNROLL
    for (int i = 0; i < 2 * (Radix - 1); ++i) twiddles[i] = i / 2 + 1 < live ? given[i] : 0;
  }

  Index offsets[Radix];
  T twiddles[2 * (Radix - 1)];
};

template <class T, int Radix, PassKind Kind>
struct Butterfly {
  Legs<const T, Radix> from;
  Legs<T, Radix> to;
  const T* twiddles;
  const Index* offsets;  // From the first leg, if the pass is forward and pruned.
  Index live_legs;

  HWY_INLINE Complex<Vec<T>> operator()(int j) const {
    if constexpr (Kind.inverse) {
      return swapped(load_once(from[j]));
    } else {
      const Complex<Vec<T>> x = load_once(Kind.pruned && j > 0 ? from[0] + offsets[j] : from[j]);
      return Kind.twiddled ? twiddled(x, twiddles, j) : x;
    }
  }

  HWY_INLINE void operator()(int k, Complex<Vec<T>> x) const {
    if constexpr (Kind.inverse) {
      if (Kind.pruned && k >= live_legs) return;
      // With the parts still swapped, the twiddle acts as its conjugate.
      store_complex(swapped(Kind.twiddled ? twiddled(x, twiddles, k) : x), to[k]);
    } else {
      store_complex(x, to[k]);
    }
  }
};

// One of the three loops around a butterfly, with what a turn adds to each pointer.
struct Loop {
  Index count;
  Index from;
  Index to;
  Index twiddles;
};

// Points `first` to `end` of each span.
template <class T, int Radix, PassKind Kind>
HWY_NOINLINE void pass_part(const PassArgs<T>& args, Index first, Index end, Index live_legs) {
  const Index from_step = args.span * args.from.point_stride;
  const Index to_step = args.span * args.to.point_stride;
  Loop outer{args.blocks, Radix * from_step, Radix * to_step, Kind.twiddled ? 2 * (Radix - 1) : 0};
  Loop middle{end - first, args.from.point_stride, args.to.point_stride, 0};
  Loop inner{args.lines, args.from.line_stride, args.to.line_stride, 0};
  // A short inner loop would spend more on starting than on butterflies.
  constexpr Index kLongEnough = 16;
  if (middle.count < kLongEnough && outer.count > middle.count) std::swap(outer, middle);
  if (inner.count < kLongEnough && middle.count > inner.count) std::swap(middle, inner);
  const T* const source = args.from.at(0, first).data;
  T* const target = args.to.at(0, first).data;
  const T* factors = args.twiddles;
  PrunedLegs<T, Radix> pruned;
  if constexpr (Kind.pruned && !Kind.inverse) {
    pruned.set(factors, from_step, live_legs);
    factors = pruned.twiddles;
  }
  Upcoming* const upcoming = args.upcoming;
  for (Index i = 0; i < outer.count; ++i) {
    for (Index j = 0; j < middle.count; ++j) {
      if (upcoming != nullptr) upcoming->advance(Radix * inner.count);
      const T* from = source + i * outer.from + j * middle.from;
      T* to = target + i * outer.to + j * middle.to;
      const T* twiddles = factors + i * outer.twiddles + j * middle.twiddles;
      for (Index k = inner.count; k > 0; --k) {
        const Butterfly<T, Radix, Kind> butterfly{
            {from, from_step}, {to, to_step}, twiddles, opaque(+pruned.offsets), live_legs};
        dft<Radix, Vec<T>>(butterfly, butterfly);
        from += inner.from;
        to += inner.to;
        if (Kind.twiddled) twiddles += inner.twiddles;
      }
    }
  }
}

// The butterflies from point `first` on, which have no live input.
template <class T>
HWY_NOINLINE void clear_part(const PassArgs<T>& args, Index first, Index radix) {
  const Vec<T> zero = hn::Zero(Tag<T>());
  for (Index line = 0; line < args.lines; ++line) {
    for (Index leg = 0; leg < radix; ++leg) {
      for (Index point = first; point < args.span; ++point)
        store_complex(Complex<Vec<T>>{zero, zero}, args.to.at(line, leg * args.span + point).data);
    }
  }
}

template <class T, int Radix, PassKind Kind>
void pass(const PassArgs<T>& args) {
  const Index legs = Kind.pruned ? args.live / args.span : Radix;
  const Index longer = Kind.pruned ? args.live % args.span : 0;  // Butterflies with one leg more.
  if (longer > 0) pass_part<T, Radix, Kind>(args, 0, longer, legs + 1);
  if (legs == 0 && !Kind.inverse) return clear_part(args, longer, Radix);
  pass_part<T, Radix, Kind>(args, longer, args.span, legs);
}

template <class T, int Radix>
PassKernels<T> kernels_of_radix() {
  return {
      .forward = pass<T, Radix, PassKind{}>,
      .forward_pruned = pass<T, Radix, PassKind{.pruned = true}>,
      .forward_untwiddled = pass<T, Radix, PassKind{.twiddled = false}>,
      .inverse = pass<T, Radix, PassKind{.inverse = true}>,
      .inverse_untwiddled_pruned =
          pass<T, Radix, PassKind{.inverse = true, .twiddled = false, .pruned = true}>,
  };
}

template <class T, std::size_t... Position>
PassTable<T> kernels_of_radices(std::index_sequence<Position...> /*positions*/) {
  return {kernels_of_radix<T, kRadices[Position]>()...};
}

template <class T>
void get_pass_kernels(PassTable<T>& table) {
  table = kernels_of_radices<T>(std::make_index_sequence<kRadices.size()>());
}

}  // namespace faltung::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace faltung::cpu {

template <class T>
PassTable<T> pass_kernels() {
  return FALTUNG_KERNELS(get_pass_kernels, PassTable<T>);
}

template PassTable<float> pass_kernels();
template PassTable<double> pass_kernels();

}  // namespace faltung::cpu
#endif
