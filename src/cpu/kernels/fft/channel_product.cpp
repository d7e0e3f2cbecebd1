#include "cpu/kernels/fft/channel_product.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#include "cpu/simd/isa.h"
#include "runtime/host.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/fft/channel_product.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/fft/legs-inl.h"

HWY_BEFORE_NAMESPACE();
namespace faltung::cpu::HWY_NAMESPACE {

// Three accumulators a tile; the other registers hold the filter and the input. With the most
// tiles, none may be left for the filter's difference.
constexpr int kMostTiles = (kRegisters - 4) / 3;
constexpr int kRoomyTiles = (kRegisters - 5) / 3;

Index groups_of(Index tiles) { return std::max(ceil_div(tiles, kMostTiles), tiles / kRoomyTiles); }

// Channels in a turn of the inner loop, whose upkeep would otherwise crowd out the arithmetic of
// few tiles. With 32 registers one is enough, and more would spill.
template <class T>
constexpr int kStep = kRegisters >= 32 ? 1 : std::min<Index>(kLanes<T>, 4);

// Bytes by which prefetching leads the inputs: a memory latency's worth, with room to spare.
constexpr Index kInputLead = 4096;

// A prefetch address that creeps forward with each step.
struct Creeper {
  std::uintptr_t address;
  Index step;

  template <int Level, int Lines>
  HWY_INLINE void advance() {
    FALTUNG_UNROLL
    for (int line = 0; line < Lines; ++line) prefetch<Level>(address + line * kCacheLine);
    address += step;
  }
};

struct Creepers {
  Creeper inputs;
  Creeper upcoming;
};

// (a + ib)(c - id) = ac + bd + i((a + b)(c - d) - ac + bd), so three sums of products serve for
// four. Forming a + b again each time costs less than loading it: Ice Lake broadcasts only one
// 512-bit vector a cycle.
template <class T, int Tiles>
class TileSums {
 public:
  HWY_INLINE TileSums() {
    FALTUNG_UNROLL
    for (int tile = 0; tile < Tiles; ++tile)
      reals_[tile] = imaginaries_[tile] = mixed_[tile] = hn::Zero(Tag<T>());
  }

  HWY_INLINE void add(const Legs<const T, Tiles>& inputs, int lane, const T* filters) {
    const Tag<T> d;
    Complex<Vec<T>> filter = load_once(filters);
    Vec<T> difference = filter.re - filter.im;
    FALTUNG_UNROLL
    for (int tile = 0; tile < Tiles; ++tile) {
      const Vec<T> re = in_register(hn::Set(d, inputs[tile][lane]));
      const Vec<T> im = in_register(hn::Set(d, inputs[tile][lane + kLanes<T>]));
      reals_[tile] = in_register(mul_add(re, filter.re, reals_[tile]));
      imaginaries_[tile] = in_register(mul_add(im, filter.im, imaginaries_[tile]));
      const Vec<T> sum = in_register(re + im);
      // Forming it again is cheaper than a load.
      if constexpr (Tiles > kRoomyTiles) {
        filter.re = in_register(filter.re);
        difference = filter.re - filter.im;
      }
      mixed_[tile] = in_register(mul_add(sum, difference, mixed_[tile]));
    }
  }

  HWY_INLINE void store(T* sums, bool accumulate) const {
    FALTUNG_UNROLL
    for (int tile = 0; tile < Tiles; ++tile) {
      T* const to = sums + tile * 2 * kLanes<T>;
      const Complex<Vec<T>> sum = {reals_[tile] + imaginaries_[tile],
                                   mixed_[tile] - (reals_[tile] - imaginaries_[tile])};
      store_complex(accumulate ? plus(sum, load_complex(to)) : sum, to);
    }
  }

 private:
  Vec<T> reals_[Tiles];
  Vec<T> imaginaries_[Tiles];
  Vec<T> mixed_[Tiles];
};

// `groups` groups of tiles, for one frequency and one vector of outputs.
template <class T, int Tiles>
void multiply_groups(const ProductArgs<T>& args, const T* inputs, const T* filters, T* sums,
                     Index groups, Creepers& creepers) {
  constexpr Index kComplex = 2 * kLanes<T>;
  constexpr int kInputLines = ceil_div(Index{2} * Tiles * kStep<T> * sizeof(T), kCacheLine);
  const Index tile_stride = args.run_length * kComplex;
  const Index vector_stride = args.tiles * tile_stride;
  const T* const stepped = filters + args.channels / kStep<T> * kStep<T> * kComplex;
  const T* const end = filters + args.channels * kComplex;
  Creepers ahead = creepers;
  for (; groups > 0; --groups, inputs += Tiles * tile_stride, sums += Tiles * kComplex) {
    TileSums<T, Tiles> running;
    const T* input = inputs;
    const T* filter = filters;
    for (; filter != stepped; filter += kStep<T> * kComplex) {
      ahead.inputs.advance<1, kInputLines>();
      ahead.upcoming.advance<2, kStep<T>>();
      const Legs<const T, Tiles> legs(input, tile_stride);
      FALTUNG_UNROLL
      for (int lane = 0; lane < kStep<T>; ++lane) running.add(legs, lane, filter + lane * kComplex);
      input += kStep<T>;
      // Vectors are aligned, so this is the end of one.
      if (reinterpret_cast<std::uintptr_t>(input) % sizeof(Vec<T>) == 0)
        input += vector_stride - kLanes<T>;
    }
    for (; filter != end; filter += kComplex) running.add({input++, tile_stride}, 0, filter);
    running.store(sums, args.accumulate);
  }
  creepers = ahead;
}

template <class T, std::size_t... Less>
constexpr auto multipliers(std::index_sequence<Less...> /*counts*/) {
  return std::array{multiply_groups<T, Less + 1>...};
}

template <class T>
void multiply(const ProductArgs<T>& args) {
  static constexpr auto kMultipliers = multipliers<T>(std::make_index_sequence<kMostTiles>());
  constexpr Index kComplex = 2 * kLanes<T>;
  constexpr Index kBytes = sizeof(T);
  const Index groups = groups_of(args.tiles);
  const Index small = args.tiles / groups;
  const Index large_groups = args.tiles % groups;
  const Index large_tiles = large_groups * (small + 1);
  const Index input_pitch = ceil_div(args.channels, kLanes<T>) * args.tiles * kComplex;
  // For each frequency.
  const Index steps = std::max<Index>(1, args.out_vectors * groups * (args.channels / kStep<T>));
  const auto address = [](const void* at) { return reinterpret_cast<std::uintptr_t>(at); };

  Creepers ahead{
      {0, ceil_div(input_pitch * kBytes, steps)},
      {address(args.upcoming),
       std::min(kStep<T> * kCacheLine, ceil_div(args.upcoming_bytes, steps * args.frequencies))}};
  const Index lead = std::max(args.run_length * input_pitch * kBytes, kInputLead);
  for (Index run = 0; run < args.frequencies; run += args.run_length) {
    for (Index frequency = run; frequency < run + args.run_length; ++frequency) {
      const T* const inputs = args.inputs + run * input_pitch + (frequency - run) * kComplex;
      const T* filters = args.filters + frequency * args.filter_pitch;
      T* sums = args.sums + frequency * args.sum_pitch;
      ahead.inputs.address = address(args.inputs + frequency * input_pitch) + lead;
      for (Index out = 0; out < args.out_vectors; ++out) {
        if (large_groups > 0) kMultipliers[small](args, inputs, filters, sums, large_groups, ahead);
        kMultipliers[small - 1](args, inputs + large_tiles * args.run_length * kComplex, filters,
                                sums + large_tiles * kComplex, groups - large_groups, ahead);
        filters += args.channels * kComplex;
        sums += args.tiles * kComplex;
      }
    }
  }
}

template <class T>
void get_product_kernels(ProductKernels<T>& kernels) {
  kernels = {groups_of, multiply<T>};
}

}  // namespace faltung::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace faltung::cpu {

template <class T>
ProductKernels<T> product_kernels() {
  return FALTUNG_KERNELS(get_product_kernels, ProductKernels<T>);
}

template ProductKernels<float> product_kernels();
template ProductKernels<double> product_kernels();

}  // namespace faltung::cpu
#endif
