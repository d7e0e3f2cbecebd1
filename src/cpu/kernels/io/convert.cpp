// Conversions between every stored type and the two that sums are formed in. The loops have no
// branches, and most are left to the compiler to vectorise.
#include <bit>
#include <cmath>
#include <limits>

#include "core/dispatch.h"
#include "cpu/backend.h"
#include "cpu/kernels/io/copy.h"
#include "cpu/simd/isa.h"
#include "runtime/per_process.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/io/convert.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace faltung::cpu::HWY_NAMESPACE {

// An integer type's range. GCC clamps to constants with masks, in twice the instructions.
template <class Real>
struct Ends {
  Real least;
  Real most;
};

template <class To, class Real>
HWY_INLINE Ends<Real> ends_of() {
  if constexpr (!std::is_integral_v<To>) {
    return {};
  } else {
    const volatile Real least = static_cast<Real>(std::numeric_limits<To>::min());
    const volatile Real most = static_cast<Real>(std::numeric_limits<To>::max());
    return {least, most};
  }
}

// NaN gives zero.
template <class To, class Real>
HWY_INLINE To saturated(Real value, Ends<Real> ends) {
  constexpr To kMost = std::numeric_limits<To>::max();
  if constexpr (std::is_signed_v<To>) value = std::isnan(value) ? 0 : value;
  value = value > ends.least ? value : ends.least;
  if constexpr (2 * sizeof(To) <= sizeof(Real)) {
    // A sum with this has no bits left for a fraction, and the integer in its last ones.
    constexpr Real kShift = Real{1.5} / std::numeric_limits<Real>::epsilon();
    value = value < ends.most ? value : ends.most;
    return static_cast<To>(std::bit_cast<hwy::MakeSigned<Real>>(value + kShift));
  } else {
    // The largest integer has no exact Real, and becomes the power of two above it.
    return value < ends.most ? static_cast<To>(std::nearbyint(value)) : kMost;
  }
}

template <class To, class Real>
HWY_INLINE To wrapped(Real value) {
  // Or a flat area would be speckled, with sums that fall just short of a whole number.
  constexpr Real kNudge = 1 + 32 * std::numeric_limits<Real>::epsilon();
  using Wide = std::conditional_t<sizeof(To) < sizeof(Real), hwy::MakeSigned<Real>, std::int64_t>;
  value *= kNudge;
  const bool fits = std::abs(value) < static_cast<Real>(std::numeric_limits<Wide>::max());
  return static_cast<To>(static_cast<Wide>(fits ? value : 0));
}

template <class To, Rounding How, class From>
HWY_INLINE To converted(From value, Ends<From> ends) {
  if constexpr (!std::is_integral_v<To>) {
    return static_cast<To>(value);
  } else if constexpr (How == Rounding::nearest) {
    return saturated<To>(value, ends);
  } else {
    return wrapped<To>(value);
  }
}

// For pictures' samples the compiler takes twice the shuffles. This gives how many it has done.
template <Rounding How, class From, class To>
HWY_INLINE Index convert_samples([[maybe_unused]] const From* from, [[maybe_unused]] To* to,
                                 [[maybe_unused]] Index count) {
  Index done = 0;
  if constexpr (std::is_same_v<To, float> && std::is_integral_v<From> && sizeof(From) <= 2) {
    const Tag<To> d;
#pragma GCC unroll 4
    for (; done + kLanes<To> <= count; done += kLanes<To>) {
      const auto some = hn::LoadU(hn::Rebind<From, Tag<To>>(), from + done);
      hn::StoreU(hn::ConvertTo(d, hn::PromoteTo(hn::RebindToSigned<Tag<To>>(), some)), d,
                 to + done);
    }
  }
#if HWY_TARGET == HWY_AVX2
  if constexpr (std::is_same_v<From, float> && std::is_same_v<To, std::uint8_t> &&
                How == Rounding::nearest) {
    // The minimum lets a NaN through. That becomes the least integer, which packs to zero.
    const auto whole = [&](Index at) HWY_ATTR {
      return _mm256_cvtps_epi32(_mm256_min_ps(_mm256_set1_ps(255), _mm256_loadu_ps(from + at)));
    };
    for (; done + 32 <= count; done += 32) {
      const __m256i bytes =
          _mm256_packus_epi16(_mm256_packs_epi32(whole(done), whole(done + 8)),
                              _mm256_packs_epi32(whole(done + 16), whole(done + 24)));
      const __m256i order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
      hn::StoreU(Vec<To>{_mm256_permutevar8x32_epi32(bytes, order)}, Tag<To>(), to + done);
    }
  }
#endif
  return done;
}

template <class From, class To, Rounding How>
void convert(const void* source, void* target, Steps steps) {
  const From* HWY_RESTRICT from = static_cast<const From*>(source);
  To* HWY_RESTRICT to = static_cast<To*>(target);
  const Ends<From> ends = ends_of<To, From>();
  if (steps.from == 1 && steps.to == 1) {
    for (Index i = convert_samples<How>(from, to, steps.count); i < steps.count; ++i)
      to[i] = converted<To, How>(from[i], ends);
    return;
  }
  for (Index i = 0; i < steps.count; ++i)
    to[i * steps.to] = converted<To, How>(from[i * steps.from], ends);
}

template <class Real>
void round_to_whole(void* values, Index count, double then_add) {
  constexpr Real kShift = Real{1.5} / std::numeric_limits<Real>::epsilon();
  const auto offset = static_cast<Real>(then_add);
  Real* sums = static_cast<Real*>(values);
  for (Index i = 0; i < count; ++i) sums[i] = sums[i] + kShift - kShift + offset;
}

template <class Real>
void get_conversions(Conversions& table) {
  for (int index = 0; index < kDTypes; ++index) {
    with_type(static_cast<DType>(index), [&]<class T>(T) HWY_ATTR {
      constexpr Rounding kOther = std::is_integral_v<T> ? Rounding::truncate : Rounding::nearest;
      table.read[index] = convert<T, Real, Rounding::nearest>;
      table.write[index][0] = convert<Real, T, Rounding::nearest>;
      table.write[index][1] = convert<Real, T, kOther>;
    });
  }
  table.round_to_whole = round_to_whole<Real>;
}

}  // namespace faltung::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace faltung::cpu {
namespace {

template <class Real>
Conversions with_copy(Conversions table) {
  table.copy = [](Planes<const void> from, Planes<void> to, Extents size) {
    copy_kernels<Real, Real>().copy({static_cast<const Real*>(from.data), from.stride},
                                    {static_cast<Real*>(to.data), to.stride}, size);
  };
  table.clear = [](Planes<void> to, Extents size) {
    copy_kernels<Real, Real>().fill_zero({static_cast<Real*>(to.data), to.stride}, size);
  };
  return table;
}

}  // namespace

const Conversions& conversions(DType real) {
  struct Tables {
    Conversions narrow = with_copy<float>(FALTUNG_KERNELS(get_conversions<float>, Conversions));
    Conversions wide = with_copy<double>(FALTUNG_KERNELS(get_conversions<double>, Conversions));
  };
  const Tables& tables = per_process<Tables>();
  return real == DType::float32 ? tables.narrow : tables.wide;
}

}  // namespace faltung::cpu
#endif
