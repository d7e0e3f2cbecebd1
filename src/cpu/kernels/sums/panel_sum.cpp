#include "cpu/kernels/sums/panel_sum.h"

#include <array>
#include <utility>

#include "cpu/simd/isa.h"
#include "runtime/host.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/sums/panel_sum.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace faltung::cpu::HWY_NAMESPACE {

constexpr int kPanelVectors = kRegisters / 8;
constexpr int kPanelPixels = 6;

// The weights that follow this call's are the next call's. Each group of pixels fetches a share.
template <class T, int Vectors, int Pixels>
void sum_pixels(const PanelArgs<T>& args, Index first, Index groups, std::uintptr_t& next,
                Index next_step) {
  const Tag<T> d;
  constexpr Index kPanel = Vectors * kLanes<T>;
  for (; groups > 0; --groups, first += Pixels) {
    args.upcoming.advance(Pixels);
    Vec<T> sums[Pixels][Vectors];
    const T* inputs[Pixels];
    FALTUNG_UNROLL
    for (int pixel = 0; pixel < Pixels; ++pixel) {
      inputs[pixel] = opaque(args.input + args.pixels[first + pixel]);
      FALTUNG_UNROLL
      for (int vector = 0; vector < Vectors; ++vector) sums[pixel][vector] = hn::Zero(d);
    }

    const T* weights = args.weights;
    const std::int32_t* tap = args.taps;
    const std::int32_t* const end = tap + args.tap_count;
    std::uintptr_t ahead = next;
    do {
      const Index offset = *tap;
      Vec<T> factors[Vectors];
      FALTUNG_UNROLL
      for (int vector = 0; vector < Vectors; ++vector) {
        factors[vector] = hn::Load(d, weights + vector * kLanes<T>);
      }
      prefetch<2>(ahead);
      FALTUNG_UNROLL
      for (int pixel = 0; pixel < Pixels; ++pixel) {
        const Vec<T> value = hn::Set(d, inputs[pixel][offset]);
        FALTUNG_UNROLL
        for (int vector = 0; vector < Vectors; ++vector) {
          sums[pixel][vector] = hn::MulAdd(value, factors[vector], sums[pixel][vector]);
        }
      }
      weights += kPanel;
      ahead += next_step;
    } while (++tap != end);
    next = ahead;

    T* const to = args.sums + first * kPanel;
    const T* const bias = args.bias;
    if (args.accumulate) {
      FALTUNG_UNROLL
      for (int i = 0; i < Pixels * Vectors; ++i) {
        sums[i / Vectors][i % Vectors] += hn::Load(d, to + i * kLanes<T>);
      }
    }
    if (bias != nullptr) {
      FALTUNG_UNROLL
      for (int i = 0; i < Pixels * Vectors; ++i) {
        sums[i / Vectors][i % Vectors] += hn::LoadU(d, bias + i % Vectors * kLanes<T>);
      }
    }
    if (args.plain_nans) {
      FALTUNG_UNROLL
      for (int i = 0; i < Pixels * Vectors; ++i) {
        sums[i / Vectors][i % Vectors] = with_plain_nans(d, sums[i / Vectors][i % Vectors]);
      }
    }
    FALTUNG_UNROLL
    for (int i = 0; i < Pixels * Vectors; ++i) {
      hn::Store(sums[i / Vectors][i % Vectors], d, to + i * kLanes<T>);
    }
  }
}

// [vectors - 1][pixels - 1]
template <class T, std::size_t... Place>
constexpr auto summers(std::index_sequence<Place...> /*places*/) {
  return std::array{sum_pixels<T, Place / kPanelPixels + 1, Place % kPanelPixels + 1>...};
}

template <class T>
void sum_panel(const PanelArgs<T>& args) {
  static constexpr auto kSummers =
      summers<T>(std::make_index_sequence<std::size_t{kPanelVectors} * kPanelPixels>());
  const auto* of_size = kSummers.data() + (args.vectors - 1) * kPanelPixels;
  const Index groups = ceil_div(args.pixel_count, kPanelPixels);
  const Index small = args.pixel_count / groups;
  const Index large_groups = args.pixel_count % groups;
  const Index tap_bytes = args.vectors * static_cast<Index>(sizeof(Vec<T>));
  std::uintptr_t next = reinterpret_cast<std::uintptr_t>(args.weights) + args.tap_count * tap_bytes;
  const Index step = ceil_div(tap_bytes, groups);
  if (large_groups > 0) of_size[small](args, 0, large_groups, next, step);
  of_size[small - 1](args, large_groups * (small + 1), groups - large_groups, next, step);
}

template <class T>
void get_panel_kernels(PanelKernels<T>& kernels) {
  kernels = {kPanelVectors, kPanelPixels, sum_panel<T>};
}

}  // namespace faltung::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace faltung::cpu {

template <class T>
PanelKernels<T> panel_kernels() {
  return FALTUNG_KERNELS(get_panel_kernels, PanelKernels<T>);
}

template PanelKernels<float> panel_kernels();
template PanelKernels<double> panel_kernels();

}  // namespace faltung::cpu
#endif
