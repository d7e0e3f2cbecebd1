#include "cpu/kernels/io/gray_row.h"

#include <algorithm>
#include <cstdint>
#include <limits>

#include "cpu/simd/isa.h"
#include "runtime/host.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/io/gray_row.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace faltung::cpu::HWY_NAMESPACE {

// Bytes. Hardware prefetchers stop at page boundaries; this does not.
constexpr Index kReadAhead = 1024;

// Shorter rows would spend more on aligning their writes, and on fences, than they would save.
constexpr Index kLeastAlignedPixels = 2048;

// The weighted sum for a vector of pixels. float holds 8-bit sums exactly, even with the 16-bit
// fixed-point weights of other libraries; 16-bit pixels need double to round right.
template <class T>
struct Mixer {
  using Real = std::conditional_t<std::is_same_v<T, float> || sizeof(T) == 1, float, double>;
  using Pixels = hn::Rebind<T, Tag<Real>>;
  using Integers = hn::Rebind<std::int32_t, Tag<Real>>;
  using V = hn::Vec<Pixels>;
  static constexpr Index kWidth = kLanes<Real>;

  HWY_INLINE explicit Mixer(const GrayWeights& weights)
      : red(hn::Set(Tag<Real>(), static_cast<Real>(weights.red))),
        green(hn::Set(Tag<Real>(), static_cast<Real>(weights.green))),
        blue(hn::Set(Tag<Real>(), static_cast<Real>(weights.blue))) {}

  HWY_INLINE V operator()(V r, V g, V b) const {
    if constexpr (std::is_floating_point_v<T>) {
      return hn::MulAdd(blue, b, hn::MulAdd(green, g, red * r));
    } else {
      const Tag<Real> d;
      Vec<Real> sum = hn::MulAdd(red, to_real(r), hn::Set(d, Real{0.5}));
      sum = hn::MulAdd(blue, to_real(b), hn::MulAdd(green, to_real(g), sum));
      // Narrowing saturates at both ends; the cap only keeps the sum within 32 bits.
      sum = hn::Min(sum, hn::Set(d, Real{std::numeric_limits<T>::max()}));
      if constexpr (sizeof(T) == 1) {
        return hn::DemoteTo(Pixels(), hn::ConvertTo(Integers(), sum));
      } else {
        return hn::DemoteTo(Pixels(), hn::DemoteTo(Integers(), sum));
      }
    }
  }

  HWY_INLINE static Vec<Real> to_real(V pixels) {
    if constexpr (sizeof(T) == 1) {
      return hn::ConvertTo(Tag<Real>(), hn::PromoteTo(Integers(), pixels));
    } else {
      return hn::PromoteTo(Tag<Real>(), hn::PromoteTo(Integers(), pixels));
    }
  }

  Vec<Real> red;
  Vec<Real> green;
  Vec<Real> blue;
};

// Any strides and any count, through small buffers and the same arithmetic.
template <class T>
void mix_gathering(const GrayRow<T>& row, Index first, Index end) {
  constexpr Index kBatch = 64;
  const Mixer<T> mix(row.weights);
  const typename Mixer<T>::Pixels d;
  T planes[3][kBatch] = {};
  T gray[kBatch] = {};
  for (; first < end; first += kBatch) {
    const Index count = std::min(kBatch, end - first);
    for (Index i = 0; i < count; ++i) {
      const T* pixel = row.red + (first + i) * row.pixel_stride;
      FALTUNG_UNROLL
      for (Index channel = 0; channel < 3; ++channel) {
        planes[channel][i] = pixel[channel * row.channel_stride];
      }
    }
    for (Index i = 0; i < count; i += Mixer<T>::kWidth) {
      hn::StoreU(mix(hn::LoadU(d, planes[0] + i), hn::LoadU(d, planes[1] + i),
                     hn::LoadU(d, planes[2] + i)),
                 d, gray + i);
    }
    for (Index i = 0; i < count; ++i) row.gray[(first + i) * row.gray_stride] = gray[i];
  }
}

// One vector of pixels. `Step` is their stride: 1 for separate planes, 3 or 4 for adjacent
// channels.
template <class T, int Step, bool Reversed>
HWY_INLINE auto mix_vector(const Mixer<T>& mix, const T* from, Index channel_stride) {
  const typename Mixer<T>::Pixels d;
  typename Mixer<T>::V a;
  typename Mixer<T>::V b;
  typename Mixer<T>::V c;
  if constexpr (Step == 1) {
    a = hn::LoadU(d, from);
    b = hn::LoadU(d, from + channel_stride);
    c = hn::LoadU(d, from + 2 * channel_stride);
  } else if constexpr (Step == 3) {
    load_triples(d, from, a, b, c);
  } else {
    typename Mixer<T>::V alpha;
    hn::LoadInterleaved4(d, from, a, b, c, alpha);
  }
  return Reversed ? mix(c, b, a) : mix(a, b, c);
}

// Takes `Pixels` at a time, from `first` until it has passed `end`.
template <class T, int Step, bool Reversed, Index Pixels, bool Uncached = false>
void mix_vectors(const GrayRow<T>& given, Index first, Index end) {
  const GrayRow<T> row = given;  // Vector stores may alias anything that has an address.
  const Mixer<T> mix(row.weights);
  const typename Mixer<T>::Pixels d;
  const T* from = row.red + first * Step - (Reversed ? 2 : 0);
  for (Index i = first; i < end; i += Pixels, from += Step * Pixels) {
    FALTUNG_UNROLL
    for (Index line = 0; line < Step * Pixels * Index{sizeof(T)} / kCacheLine; ++line) {
      prefetch<1>(reinterpret_cast<std::uintptr_t>(from) + kReadAhead + line * kCacheLine);
    }
    if (!Uncached) prefetch<1>(reinterpret_cast<std::uintptr_t>(row.gray + i) + kReadAhead / 2);
    _Pragma("GCC unroll 4") for (Index j = 0; j < Pixels; j += Mixer<T>::kWidth) {
      const auto gray = mix_vector<T, Step, Reversed>(mix, from + Step * j, row.channel_stride);
      if constexpr (Uncached) {
        hn::Stream(gray, d, row.gray + i + j);
      } else {
        hn::StoreU(gray, d, row.gray + i + j);
      }
    }
  }
}

template <class T, int Step, bool Reversed>
void mix_row(const GrayRow<T>& row) {
  constexpr Index kWidth = Mixer<T>::kWidth;
  // The last pixel's fourth channel may not exist: the image can be a slice of three.
  const Index safe = row.pixels - (Step == 4 ? 1 : 0);
  if (safe < kWidth) return mix_gathering(row, 0, row.pixels);

  // Whole cache lines of the output come first, and vectors that overlap them cover the two ends.
  constexpr Index kLine = kCacheLine / sizeof(T);
  const auto misalignment =
      static_cast<Index>(-reinterpret_cast<std::uintptr_t>(row.gray) % kCacheLine);
  const Index first = safe < kLeastAlignedPixels ? 0 : misalignment / Index{sizeof(T)};
  const Index end = first + (safe - first) / kLine * kLine;
  if (std::is_floating_point_v<T> && row.uncached && safe >= kLeastAlignedPixels) {
    mix_vectors<T, Step, Reversed, kLine, std::is_floating_point_v<T>>(row, first, end);
    hwy::FlushStream();
  } else {
    mix_vectors<T, Step, Reversed, kLine>(row, first, end);
  }
  mix_vectors<T, Step, Reversed, kWidth>(row, 0, first);
  mix_vectors<T, Step, Reversed, kWidth>(row, end, safe - kWidth);
  mix_vectors<T, Step, Reversed, kWidth>(row, safe - kWidth, safe);
  if (safe < row.pixels) mix_gathering(row, safe, row.pixels);
}

template <class T>
void gray_row(const GrayRow<T>& row) {
  if (row.gray_stride == 1) {
    if (row.pixel_stride == 1) return mix_row<T, 1, false>(row);
    if (row.pixel_stride == 3 && row.channel_stride == 1) return mix_row<T, 3, false>(row);
    if (row.pixel_stride == 3 && row.channel_stride == -1) return mix_row<T, 3, true>(row);
    if (row.pixel_stride == 4 && row.channel_stride == 1) return mix_row<T, 4, false>(row);
    if (row.pixel_stride == 4 && row.channel_stride == -1) return mix_row<T, 4, true>(row);
  }
  mix_gathering(row, 0, row.pixels);
}

template <class T>
void get_gray_kernel(GrayKernel<T>& kernel) {
  kernel = gray_row<T>;
}

}  // namespace faltung::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace faltung::cpu {

template <class T>
GrayKernel<T> gray_kernel() {
  return FALTUNG_KERNELS(get_gray_kernel, GrayKernel<T>);
}

template GrayKernel<float> gray_kernel<float>();
template GrayKernel<double> gray_kernel<double>();
template GrayKernel<std::uint8_t> gray_kernel<std::uint8_t>();
template GrayKernel<std::uint16_t> gray_kernel<std::uint16_t>();

}  // namespace faltung::cpu
#endif
