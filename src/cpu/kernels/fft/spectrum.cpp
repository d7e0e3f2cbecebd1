#include "cpu/kernels/fft/spectrum.h"

#include <algorithm>
#include <array>
#include <utility>

#include "cpu/simd/isa.h"
#include "runtime/host.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/fft/spectrum.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/complex-inl.h"

HWY_BEFORE_NAMESPACE();
namespace faltung::cpu::HWY_NAMESPACE {

// Three accumulators a tile; the other registers hold the filter and the input.
constexpr int kProductTiles = (kRegisters - 4) / 3;

// Bytes by which prefetching leads the inputs: a memory latency's worth, with room to spare.
constexpr Index kInputLead = 4096;

// A prefetch address that creeps forward with each channel that is multiplied.
struct Creeper {
  std::uintptr_t address;
  Index step;
};

template <class T>
struct ProductState {
  Index channels;
  Index input_vector_stride;
  bool accumulate;
  Creeper inputs_ahead;
  Creeper upcoming;
};

// (a + ib)(c - id) = ac + bd + i((a + b)(c - d) - ac + bd), so three sums of products serve for
// four. Forming a + b again each time costs less than loading it: Ice Lake broadcasts only one
// 512-bit vector a cycle.
template <class T, int Tiles>
void multiply_tiles(const T* inputs, const T* filters, T* sums, ProductState<T>& state) {
  const Tag<T> d;
  constexpr Index kComplex = 2 * kLanes<T>;
  constexpr int kPrefetches = ceil_div(Index{2} * Tiles * sizeof(T), kCacheLine);
  Vec<T> reals[Tiles];
  Vec<T> imaginaries[Tiles];
  Vec<T> mixed[Tiles];
  FALTUNG_UNROLL
  for (int tile = 0; tile < Tiles; ++tile)
    reals[tile] = imaginaries[tile] = mixed[tile] = hn::Zero(d);

  std::uintptr_t ahead = state.inputs_ahead.address;
  std::uintptr_t upcoming = state.upcoming.address;
  const Index ahead_step = state.inputs_ahead.step;
  const Index upcoming_step = state.upcoming.step;
  for (Index left = state.channels; left > 0; left -= kLanes<T>) {
    const T* input = inputs;
    const T* const end = inputs + std::min(left, kLanes<T>);
    do {
      const Complex<Vec<T>> filter = load_once(filters);
      const Vec<T> difference = filter.re - filter.im;
      FALTUNG_UNROLL
      for (int line = 0; line < kPrefetches; ++line) prefetch<1>(ahead + line * kCacheLine);
      prefetch<2>(upcoming);
      FALTUNG_UNROLL
      for (int tile = 0; tile < Tiles; ++tile) {
        const Vec<T> re = in_register(hn::Set(d, input[tile * kComplex]));
        const Vec<T> im = in_register(hn::Set(d, input[tile * kComplex + kLanes<T>]));
        reals[tile] = in_register(mul_add(re, filter.re, reals[tile]));
        imaginaries[tile] = in_register(mul_add(im, filter.im, imaginaries[tile]));
        mixed[tile] = in_register(mul_add(re + im, difference, mixed[tile]));
      }
      filters += kComplex;
      ahead += ahead_step;
      upcoming += upcoming_step;
    } while (++input != end);
    inputs += state.input_vector_stride;
  }
  state.inputs_ahead.address = ahead;
  state.upcoming.address = upcoming;

  const bool accumulate = state.accumulate;
  FALTUNG_UNROLL
  for (int tile = 0; tile < Tiles; ++tile) {
    Complex<Vec<T>> sum = {reals[tile] + imaginaries[tile],
                           mixed[tile] - (reals[tile] - imaginaries[tile])};
    if (accumulate) sum = plus(sum, load_complex(sums + tile * kComplex));
    store_complex(sum, sums + tile * kComplex);
  }
}

template <class T, std::size_t... Less>
constexpr auto multipliers(std::index_sequence<Less...> /*counts*/) {
  return std::array{multiply_tiles<T, Less + 1>...};
}

template <class T>
void product(const ProductArgs<T>& args) {
  static constexpr auto kMultipliers = multipliers<T>(std::make_index_sequence<kProductTiles>());
  constexpr Index kComplex = 2 * kLanes<T>;
  const Index groups = ceil_div(args.tiles, kProductTiles);
  const Index small_group = args.tiles / groups;
  const Index large_groups = args.tiles % groups;
  const Index input_pitch = ceil_div(args.channels, kLanes<T>) * args.tiles * kComplex;
  const Index input_bytes = input_pitch * static_cast<Index>(sizeof(T));
  const Index steps = args.out_vectors * groups * args.channels;  // For each frequency.

  ProductState<T> state{
      .channels = args.channels,
      .input_vector_stride = args.tiles * kComplex,
      .accumulate = args.accumulate,
      .inputs_ahead = {0, ceil_div(input_bytes, steps)},
      .upcoming = {reinterpret_cast<std::uintptr_t>(args.upcoming),
                   std::min(kCacheLine, ceil_div(args.upcoming_bytes, steps * args.frequencies))}};
  for (Index frequency = 0; frequency < args.frequencies; ++frequency) {
    const T* inputs = args.inputs + frequency * input_pitch;
    const T* filters = args.filters + frequency * args.filter_pitch;
    T* sums = args.sums + frequency * args.sum_pitch;
    state.inputs_ahead.address =
        reinterpret_cast<std::uintptr_t>(inputs) + std::max(input_bytes, kInputLead);
    for (Index out = 0; out < args.out_vectors; ++out) {
      for (Index group = 0, tile = 0; group < groups; ++group) {
        const Index count = small_group + (group < large_groups ? 1 : 0);
        kMultipliers[count - 1](inputs + tile * kComplex, filters, sums + tile * kComplex, state);
        tile += count;
      }
      filters += args.channels * kComplex;
      sums += args.tiles * kComplex;
    }
  }
}

template <class T, int Points>
HWY_INLINE void multiply_points(const PointwiseArgs<T>& args, Index at, bool accumulate) {
  constexpr Index kComplex = 2 * kLanes<T>;
  const T* inputs = args.inputs + at;
  const T* filters = args.filters + at;
  Complex<Vec<T>> sums[Points];
  FALTUNG_UNROLL
  for (int i = 0; i < Points; ++i) {
    sums[i] = swapped(
        times(swapped(load_complex(inputs + i * kComplex)), load_complex(filters + i * kComplex)));
  }
  for (Index channel = 1; channel < args.channels; ++channel) {
    inputs += args.channel_pitch;
    filters += args.channel_pitch;
    FALTUNG_UNROLL
    for (int i = 0; i < Points; ++i) {
      const Complex<Vec<T>> x = load_complex(inputs + i * kComplex);
      const Complex<Vec<T>> f = load_complex(filters + i * kComplex);
      sums[i] = {mul_add(x.im, f.im, mul_add(x.re, f.re, sums[i].re)),
                 neg_mul_add(x.re, f.im, mul_add(x.im, f.re, sums[i].im))};
    }
  }
  FALTUNG_UNROLL
  for (int i = 0; i < Points; ++i) {
    T* to = args.to + at + i * kComplex;
    store_complex(accumulate ? plus(sums[i], load_complex(to)) : sums[i], to);
  }
}

template <class T>
void pointwise(const PointwiseArgs<T>& given) {
  constexpr Index kComplex = 2 * kLanes<T>;
  for (Index first = 0; first < given.channels; first += kPointwiseChannels) {
    PointwiseArgs<T> args = given;  // Vector stores may alias anything that has an address.
    args.inputs += first * args.channel_pitch;
    args.filters += first * args.channel_pitch;
    args.channels = std::min(kPointwiseChannels, args.channels - first);
    for (Index line = 0; line < args.lines; ++line) {
      Index at = line * args.line_pitch;
      const Index end = at + args.points * kComplex;
      for (; at + 4 * kComplex <= end; at += 4 * kComplex)
        multiply_points<T, 4>(args, at, first > 0);
      for (; at < end; at += kComplex) multiply_points<T, 1>(args, at, first > 0);
    }
  }
}

template <class T, bool Cached>
void scatter(const T* from, T* to, Index to_stride, Index count) {
  const Tag<T> d;
  // A write that bypasses the cache is slow unless it fills its line.
  constexpr bool kStream = !Cached && 2 * sizeof(Vec<T>) >= kCacheLine;
  for (Index i = 0; i < count; ++i) {
    const Complex<Vec<T>> value = load_complex(from + i * 2 * kLanes<T>);
    if constexpr (kStream) {
      hn::Stream(value.re, d, to + i * to_stride);
      hn::Stream(value.im, d, to + i * to_stride + kLanes<T>);
    } else {
      store_complex(value, to + i * to_stride);
    }
  }
}

inline void fence() { hwy::FlushStream(); }

template <class T>
void scale_and_shift(T* vectors, Index count, T scale, const T* shift) {
  const Tag<T> d;
  const Vec<T> factor = hn::Set(d, scale);
  const Vec<T> term = hn::LoadU(d, shift);
  for (Index i = 0; i < count * kLanes<T>; i += kLanes<T>) {
    hn::Store(hn::MulAdd(hn::Load(d, vectors + i), factor, term), d, vectors + i);
  }
}

template <class T>
void get_spectrum_kernels(SpectrumKernels<T>& kernels) {
  kernels = {kLanes<T>,        kProductTiles,     product<T>, pointwise<T>,
             scatter<T, true>, scatter<T, false>, fence,      scale_and_shift<T>};
}

}  // namespace faltung::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace faltung::cpu {

template <class T>
SpectrumKernels<T> spectrum_kernels() {
  return FALTUNG_KERNELS(get_spectrum_kernels, SpectrumKernels<T>);
}

template SpectrumKernels<float> spectrum_kernels();
template SpectrumKernels<double> spectrum_kernels();

}  // namespace faltung::cpu
#endif
