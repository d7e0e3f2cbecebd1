#include "cpu/kernels/fft/fused_pass.h"

#include <utility>

#include "cpu/simd/isa.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/fft/fused_pass.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/fft/legs-inl.h"
#include "cpu/simd/extremes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace faltung::cpu::HWY_NAMESPACE {

// The rows that one butterfly reads or writes.
template <class T, int Radix>
struct RowLegs {
  HWY_INLINE RowLegs(T* const* rows, Index span) {
    for (Index leg = 0; leg < Radix; ++leg) {
      re[leg] = rows[leg * span];
      im[leg] = rows[(Radix + leg) * span];
    }
  }

  T* re[Radix];
  T* im[Radix];
};

template <class T, int Radix>
struct EntryButterfly {
  const RowLegs<const T, Radix>& from;
  Index offset;
  Legs<T, Radix> to;
  const T* twiddles;
  RunningExtremes<T>& seen;

  HWY_INLINE Vec<T> read(const T* row) const {
    return in_register(HWY_LIKELY(row != nullptr) ? hn::LoadU(Tag<T>(), row + offset)
                                                  : hn::Zero(Tag<T>()));
  }
  HWY_INLINE Complex<Vec<T>> operator()(int j) const {
    const Complex<Vec<T>> x = {read(from.re[j]), read(from.im[j])};
    seen.add(x.re, x.im);
    return twiddled(x, twiddles, j);
  }
  HWY_INLINE void operator()(int k, Complex<Vec<T>> x) const { store_complex(x, to[k]); }
};

// What one butterfly will read and write. These are more streams than the hardware follows. It
// must be inlined: GCC drops calls to a function that only prefetches.
template <class T>
HWY_INLINE void prefetch_entry(const EntryArgs<T>& args, Index radix, Index line, Index point) {
  const Index offset = line * args.from.line_stride;
  const Index half = radix * args.span;
  for (; point < half; point += args.span) {
    if (const T* re = args.from.rows[point])
      prefetch<1>(reinterpret_cast<std::uintptr_t>(re + offset));
    if (const T* im = args.from.rows[half + point])
      prefetch<1>(reinterpret_cast<std::uintptr_t>(im + offset));
    const T* const to = args.to.at(line, point).data;
    prefetch<1>(reinterpret_cast<std::uintptr_t>(to));
    if (sizeof(Vec<T>) >= kCacheLine) prefetch<1>(reinterpret_cast<std::uintptr_t>(to + kLanes<T>));
  }
}

template <class T, int Radix>
void entry_pass(const EntryArgs<T>& given) {
  const EntryArgs<T> args = given;  // Vector stores may alias anything that has an address.
  RunningExtremes<T> seen(*args.seen);
  for (Index point = 0; point < args.span; ++point) {
    if (args.upcoming != nullptr) args.upcoming->advance(Radix * args.lines);
    const RowLegs<const T, Radix> rows(args.from.rows + point, args.span);
    for (Index line = 0; line < args.lines; ++line) {
      if (args.distant && point + 1 < args.span) prefetch_entry(args, Radix, line, point + 1);
      const EntryButterfly<T, Radix> butterfly{
          *opaque(&rows),
          opaque(line * args.from.line_stride),
          {args.to.at(line, point).data, args.span * args.to.point_stride},
          opaque(args.twiddles),
          seen};
      dft<Radix, Vec<T>>(butterfly, butterfly);
    }
  }
  seen.save(*args.seen);
}

// Values in the inverse transform have their parts swapped, which makes twiddles and filters act as
// their conjugates.
template <class T, int Radix>
struct TurnIn {
  Legs<const T, Radix> from;
  const T* twiddles;
  const T* filters;
  Complex<Vec<T>>* products;

  HWY_INLINE Complex<Vec<T>> operator()(int j) const {
    return twiddled(load_once(from[j]), twiddles, j);
  }
  HWY_INLINE void operator()(int k, Complex<Vec<T>> x) const {
    products[k] = times(swapped(x), load_once(filters + 2 * kLanes<T> * k));
  }
};

template <class T, int Radix>
struct TurnOut {
  Legs<T, Radix> to;
  const T* twiddles;

  HWY_INLINE void operator()(int k, Complex<Vec<T>> x) const {
    store_complex(swapped(twiddled(x, twiddles, k)), to[k]);
  }
};

template <class T, int Radix>
void turn_pass(const TurnArgs<T>& given) {
  const TurnArgs<T> args = given;
  for (Index line = 0; line < args.lines; ++line) {
    if (args.upcoming != nullptr) args.upcoming->advance(Radix * args.blocks);
    const T* from = args.from.at(line).data;
    T* to = args.to.at(line).data;
    const T* filters = args.filters.at(line).data;
    const T* twiddles = args.twiddles;
    for (Index left = args.blocks; left > 0; --left) {
      Complex<Vec<T>> products[Radix];
      const TurnIn<T, Radix> in{{from, args.from.point_stride}, twiddles, filters, products};
      dft<Radix, Vec<T>>(in, in);
      // Twiddles are loaded again, rather than spilled.
      dft<Radix, Vec<T>>(
          InArray<Vec<T>>{products, 1},
          TurnOut<T, Radix>{{to, args.to.point_stride}, Radix > 4 ? opaque(twiddles) : twiddles});
      from += Radix * args.from.point_stride;
      to += Radix * args.to.point_stride;
      filters += 2 * kLanes<T> * Radix;
      twiddles += 2 * Index{Radix - 1};
    }
  }
}

template <class T, int Radix>
struct ExitButterfly {
  Legs<const T, Radix> from;
  const RowLegs<T, Radix>& to;
  Index offset;
  const T* twiddles;
  const T* bias;
  bool uncached;

  HWY_INLINE void write(Vec<T> value, T* row) const {
    const Tag<T> d;
    if (HWY_UNLIKELY(row == nullptr)) return;
    if (bias != nullptr) value += hn::LoadU(d, bias);
    uncached ? hn::Stream(value, d, row + offset) : hn::StoreU(value, d, row + offset);
  }
  HWY_INLINE Complex<Vec<T>> operator()(int j) const { return swapped(load_once(from[j])); }
  HWY_INLINE void operator()(int k, Complex<Vec<T>> x) const {
    x = swapped(twiddled(x, twiddles, k));
    write(x.re, to.re[k]);
    write(x.im, to.im[k]);
  }
};

template <class T, int Radix>
void exit_pass(const ExitArgs<T>& given) {
  const ExitArgs<T> args = given;
  for (Index point = 0; point < args.span; ++point) {
    if (args.upcoming != nullptr) args.upcoming->advance(Radix * args.lines);
    const RowLegs<T, Radix> rows(args.to.rows + point, args.span);
    for (Index line = 0; line < args.lines; ++line) {
      const ExitButterfly<T, Radix> butterfly{
          {args.from.at(line, point).data, args.span * args.from.point_stride},
          *opaque(&rows),
          opaque(line * args.to.line_stride),
          opaque(args.twiddles),
          args.bias,
          args.uncached};
      dft<Radix, Vec<T>>(butterfly, butterfly);
    }
  }
  if (args.uncached) hwy::FlushStream();
}

template <class T, int Radix>
struct GatherButterfly {
  Legs<const T, Radix> from;
  Legs<T, 2 * Radix> to;
  const T* twiddles;

  HWY_INLINE Complex<Vec<T>> operator()(int j) const { return swapped(load_once(from[j])); }
  HWY_INLINE void operator()(int k, Complex<Vec<T>> x) const {
    x = swapped(twiddled(x, twiddles, k));
    hn::Store(x.re, Tag<T>(), to[k]);
    hn::Store(x.im, Tag<T>(), to[Radix + k]);
  }
};

template <class T, int Radix>
void gather_pass(const GatherArgs<T>& given) {
  const GatherArgs<T> args = given;
  for (Index line = 0; line < args.lines; ++line) {
    const GatherButterfly<T, Radix> butterfly{{args.from.at(line).data, args.from.point_stride},
                                              {args.to + line * kLanes<T>, args.to_pitch},
                                              args.twiddles};
    dft<Radix, Vec<T>>(butterfly, butterfly);
  }
}

template <class T, std::size_t... Position>
FusedTable<T> fused_radices(std::index_sequence<Position...> /*positions*/) {
  return {FusedKernels<T>{entry_pass<T, kRadices[Position]>, turn_pass<T, kRadices[Position]>,
                          exit_pass<T, kRadices[Position]>, gather_pass<T, kRadices[Position]>}...};
}

template <class T>
void get_fused_kernels(FusedTable<T>& table) {
  table = fused_radices<T>(std::make_index_sequence<kRadices.size()>());
}

}  // namespace faltung::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace faltung::cpu {

template <class T>
FusedTable<T> fused_kernels() {
  return FALTUNG_KERNELS(get_fused_kernels, FusedTable<T>);
}

template FusedTable<float> fused_kernels();
template FusedTable<double> fused_kernels();

}  // namespace faltung::cpu
#endif
