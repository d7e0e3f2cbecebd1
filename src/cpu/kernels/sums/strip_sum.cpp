#include "cpu/kernels/sums/strip_sum.h"

#include <algorithm>
#include <array>
#include <utility>

#include "cpu/simd/isa.h"
#include "runtime/host.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/sums/strip_sum.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace faltung::cpu::HWY_NAMESPACE {

constexpr int kStripVectors = kRegisters / 8;

constexpr int kUnrolled = kRegisters == 16 ? 4 : 1;  // Wider strips have enough work in each step.
constexpr Index kMostTurns = 8;

// The next strip but one, at this offset.
template <class T>
HWY_INLINE void prefetch_strip(const T* strip, Index offset) {
  constexpr Index kBytes = kStripVectors * sizeof(Vec<T>);
  const auto address = reinterpret_cast<std::uintptr_t>(strip) + offset * sizeof(T) + 2 * kBytes;
  FALTUNG_UNROLL
  for (Index at = 0; at < kBytes; at += kCacheLine) prefetch<2>(address + at);
}

// Packing as it sums hides the wait for the array's lines behind the multiply-adds.
template <class T, int Vectors, int Outputs, bool Packs>
void sum_bundle(const StripArgs<T>& args, Index bundle) {
  const Tag<T> d;
  constexpr Index kWidth = Vectors * kLanes<T>;
  Vec<T> sums[Outputs][Vectors];
  FALTUNG_UNROLL
  for (int i = 0; i < Outputs * Vectors; ++i) sums[i / Vectors][i % Vectors] = hn::Zero(d);

  const T* from = args.from;
  const Index from_pitch = args.from_pitch;
  const T* weights = args.weights + bundle * args.bundle_pitch;
  T* packed = args.packed;
  const auto add_channel = [&]() HWY_ATTR {
    Vec<T> pixels[Vectors];
    FALTUNG_UNROLL
    for (int vector = 0; vector < Vectors; ++vector) {
      const Index at = vector * kLanes<T>;
      pixels[vector] = Packs ? hn::LoadU(d, from + at) : hn::Load(d, packed + at);
      if constexpr (Packs) hn::Store(pixels[vector], d, packed + at);
    }
    FALTUNG_UNROLL
    for (int output = 0; output < Outputs; ++output) {
      const Vec<T> weight = hn::Set(d, weights[output]);
      FALTUNG_UNROLL
      for (int vector = 0; vector < Vectors; ++vector) {
        sums[output][vector] = hn::MulAdd(weight, pixels[vector], sums[output][vector]);
      }
    }
    weights += kStripOutputs;
    packed += kWidth;
    if constexpr (Packs) from += from_pitch;
  };
  // The first few bundles take turns with the channels to prefetch, which spreads those evenly.
  const Index turns = std::min(kMostTurns, ceil_div(args.outputs, kStripOutputs));
  const Index run = bundle < turns ? turns : args.channels;
  for (Index done = 0; done < args.channels; done += run) {
    if (bundle < turns) prefetch_strip(args.from, (done + bundle) * from_pitch);
    const T* const stop = packed + std::min(run, args.channels - done) * kWidth;
#pragma GCC unroll kUnrolled
    do {
      add_channel();
    } while (packed != stop);
  }

  const Index first = bundle * kStripOutputs;
  if (args.earlier != nullptr) {
    FALTUNG_UNROLL
    for (int i = 0; i < Outputs * Vectors; ++i) {
      sums[i / Vectors][i % Vectors] += hn::Load(d, args.earlier + first * kWidth + i * kLanes<T>);
    }
  }
  if (args.bias != nullptr) {
    FALTUNG_UNROLL
    for (int i = 0; i < Outputs * Vectors; ++i) {
      sums[i / Vectors][i % Vectors] += hn::Set(d, args.bias[first + i / Vectors]);
    }
  }
  const Index to_pitch = args.to_pitch;
  T* const to = args.to + first * to_pitch;
  FALTUNG_UNROLL
  for (int output = 0; output < Outputs; ++output) prefetch_strip(to, output * to_pitch);
  FALTUNG_UNROLL
  for (int i = 0; i < Outputs * Vectors; ++i) {
    hn::StoreU(with_plain_nans(d, sums[i / Vectors][i % Vectors]), d,
               to + i / Vectors * to_pitch + i % Vectors * kLanes<T>);
  }
}

// [vectors - 1][outputs - 1]
template <class T, bool Packs, std::size_t... Place>
constexpr auto bundle_summers(std::index_sequence<Place...> /*places*/) {
  return std::array{sum_bundle<T, Place / kStripOutputs + 1, Place % kStripOutputs + 1, Packs>...};
}

template <class T>
void sum_strip(const StripArgs<T>& args) {
  using Places = std::make_index_sequence<kStripVectors * kStripOutputs>;
  static constexpr auto kFirst = bundle_summers<T, true>(Places());
  static constexpr auto kLater = bundle_summers<T, false>(Places());
  for (Index bundle = 0; bundle * kStripOutputs < args.outputs; ++bundle) {
    const Index outputs = std::min(kStripOutputs, args.outputs - bundle * kStripOutputs);
    (bundle == 0 ? kFirst : kLater)[(args.vectors - 1) * kStripOutputs + outputs - 1](args, bundle);
  }
}

template <class T>
void get_strip_kernels(StripKernels<T>& kernels) {
  kernels = {kStripVectors, sum_strip<T>};
}

}  // namespace faltung::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace faltung::cpu {

template <class T>
StripKernels<T> strip_kernels() {
  return FALTUNG_KERNELS(get_strip_kernels, StripKernels<T>);
}

template StripKernels<float> strip_kernels();
template StripKernels<double> strip_kernels();

}  // namespace faltung::cpu
#endif
