// Loops over neighbouring values stand apart and have no branches, so that the compiler gives them
// vector instructions.
#include "formats/samples.h"

#include <faltung/error.h>

#include <cfloat>
#include <limits>

#include "formats/vectorised.h"

namespace faltung::cli {
namespace {

// Values that pass through the first-level cache at a time, on their way to a channel.
constexpr Index kBatch = 512;

// GDAL takes a float within four float32 roundings of the no-data value for it.
constexpr double kNodataMargin = 6e-7;

template <class Real>
constexpr Real kNaN = std::numeric_limits<Real>::quiet_NaN();

// Calls `loop` with the step as a constant where it is a usual one.
template <class Loop>
void with_step(Index step, const Loop& loop) {
  if (step == 1) return loop(std::integral_constant<Index, 1>());
  if (step == 3) return loop(std::integral_constant<Index, 3>());
  loop(step);
}

template <class T, class Real>
void widen(const T* from, Index channels, Real* to, Index count) {
  vectorised([=] {
    with_step(channels, [=](auto step) {
      for (Index i = 0; i < count; ++i) to[i] = static_cast<Real>(from[i * step]);
    });
  });
}

template <class T, class Real>
void mark_missing(const T* from, Index channels, T nodata, Real* to, Index count) {
  vectorised([=] {
    with_step(channels, [=](auto step) {
      for (Index i = 0; i < count; ++i) to[i] = from[i * step] == nodata ? kNaN<Real> : to[i];
    });
  });
}

template <class T>
void scatter(const T* from, T* to, Index channels, Index count) {
  with_step(channels, [=](auto step) {
#pragma GCC unroll 8
    for (Index i = 0; i < count; ++i) to[i * step] = from[i];
  });
}

// What a batch of values held that the type could not.
struct Misfits {
  int clipped = 0;
  int missing = 0;
};

template <class T, class Real>
Misfits round_to_integers(const Real* from, T* to, Index count) {
  constexpr T kLeast = std::numeric_limits<T>::min();
  constexpr T kMost = std::numeric_limits<T>::max();
  int misfits = 0;
  if constexpr (2 * sizeof(T) <= sizeof(Real)) {
    // A sum with this has no bits left for a fraction. Values too large for that are clipped.
    constexpr Real kShift = Real{1.5} / std::numeric_limits<Real>::epsilon();
    for (Index i = 0; i < count; ++i) {
      const Real whole = from[i] + kShift - kShift;
      Real held = whole > kLeast ? whole : kLeast;
      held = held < kMost ? held : kMost;
      to[i] = static_cast<T>(held);
      misfits += held != whole ? 1 : 0;
    }
  } else {
    // The largest integer has no exact Real. The power of two above it has.
    constexpr Real kAbove = 2 * static_cast<Real>((kMost >> 1) + 1);
    for (Index i = 0; i < count; ++i) {
      const Real whole = std::nearbyint(from[i]);
      const bool fits = whole >= static_cast<Real>(kLeast) && whole < kAbove;
      to[i] = fits ? static_cast<T>(whole) : (whole > 0 ? kMost : kLeast);
      misfits += fits ? 0 : 1;
    }
  }
  if (misfits == 0) return {};
  const auto missing = static_cast<int>(
      std::count_if(from, from + count, [](Real value) { return std::isnan(value); }));
  return {misfits - missing, missing};
}

template <class T, class Real>
Misfits narrow(const Real* from, T* to, Index count) {
  if constexpr (std::is_integral_v<T>) {
    return round_to_integers(from, to, count);
  } else if constexpr (std::is_same_v<T, Float16>) {
    Misfits misfits;
    for (Index i = 0; i < count; ++i) {
      to[i] = Float16(from[i]);
      if (std::isinf(from[i]) || !std::isinf(float{to[i]})) continue;
      to[i] = Float16(std::copysign(Float16::kLargest, from[i]));
      ++misfits.clipped;
    }
    return misfits;
  } else {
    for (Index i = 0; i < count; ++i) to[i] = static_cast<T>(from[i]);
    return {};
  }
}

// The nearest samples on either side that no reader takes for `nodata`. At an end of the type's
// range, both are on the one side.
template <class T>
std::pair<T, T> neighbours_of(Value nodata, Sample sample) {
  Value gap = 1;
  if constexpr (std::is_same_v<T, Float16>) {
    gap = std::max(std::abs(nodata) * 0x1p-10L, 0x1p-24L);
  } else if constexpr (std::is_floating_point_v<T>) {
    gap = std::max<Value>(std::abs(nodata) * kNodataMargin, std::numeric_limits<T>::min());
  }
  const std::optional<Value> below = held_as(sample, nodata - gap);
  const std::optional<Value> above = held_as(sample, nodata + gap);
  return {static_cast<T>(below.value_or(nodata + gap)),
          static_cast<T>(above.value_or(nodata - gap))};
}

template <class T, class Real>
void write_nodata(const Page& page, const Real* values, T* to, Index count) {
  const Value exact = page.nodata[0];
  const auto nodata = static_cast<T>(exact);
  const std::pair<T, T> neighbours = neighbours_of<T>(exact, page.sample);
  const T below = neighbours.first;
  const T above = neighbours.second;
  const auto middle = static_cast<Real>(exact);
  vectorised([=] {
    for (Index i = 0; i < count; ++i) {
      bool taken = to[i] == nodata;
      if constexpr (std::is_floating_point_v<T>)
        taken = to[i] > below && to[i] < above ? true : taken;
      const T moved = values[i] < middle ? below : above;
      to[i] = std::isnan(values[i]) ? nodata : (taken ? moved : to[i]);
    }
  });
}

template <class T, class Real>
Index encode_as(const Page& page, const Real* values, T* to, Index count) {
  const Index step = page.channels;
  Index clipped = 0;
  T spare[kBatch];
  for (Index done = 0; done < count; done += kBatch) {
    const Index size = std::min(kBatch, count - done);
    T* batch = step == 1 ? to + done : spare;
    const Misfits misfits = vectorised([=] { return narrow(values + done, batch, size); });
    clipped += misfits.clipped;
    if (!page.nodata.empty()) {
      write_nodata(page, values + done, batch, size);
    } else if (misfits.missing > 0) {
      throw Error("some results are missing, which " + name_of(page.sample) +
                  " samples cannot say; give --nodata a value to write there, or --type float32");
    }
    if (step > 1) scatter(batch, to + done * step, step, size);
  }
  return clipped;
}

}  // namespace

std::optional<Value> held_as(Sample sample, Value value) {
  return with_type(sample, [&]<class T>(T) -> std::optional<Value> {
    if constexpr (std::is_integral_v<T>) {
      const bool in_range =
          value >= std::numeric_limits<T>::min() && value <= std::numeric_limits<T>::max();
      if (!in_range || value != std::floor(value)) return std::nullopt;
      return value;
    } else {
      const auto held = static_cast<Value>(static_cast<T>(value));
      if (std::isnan(value) || (std::isinf(held) && !std::isinf(value))) return std::nullopt;
      return held;
    }
  });
}

std::vector<Value> missing_samples(Sample sample, Value nodata) {
  constexpr Value kRounding = 0.002;
  std::vector<Value> samples;
  if (const std::optional<Value> held = held_as(sample, nodata)) samples.push_back(*held);
  if (sample != Sample::float32 && sample != Sample::float64) return samples;
  const Value end = std::copysign(sample == Sample::float32 ? Value{FLT_MAX} : DBL_MAX, nodata);
  if (std::abs(nodata / end - 1) < kRounding && samples != std::vector{end}) samples.push_back(end);
  return samples;
}

double opaque_in(Sample sample) {
  return with_type(sample, []<class T>(T) {
    if constexpr (std::is_integral_v<T>) return static_cast<double>(std::numeric_limits<T>::max());
    return 1.0;
  });
}

template <class Real>
void decode(const Page& page, const std::byte* pixels, Index channel, Real* to, Index count) {
  with_type(page.sample, [&]<class T>(T) {
    const T* from = reinterpret_cast<const T*>(pixels) + channel;
    widen(from, page.channels, to, count);
    if (channel == page.alpha) return;
    for (const Value nodata : page.nodata)
      mark_missing(from, page.channels, static_cast<T>(nodata), to, count);
  });
  if (!page.scaled()) return;
  for (Index i = 0; i < count; ++i) to[i] = static_cast<Real>(page.zero + page.scale * to[i]);
}

template <class Real>
Index encode(const Page& page, Real* values, std::byte* pixels, Index channel, Index count) {
  for (Index i = 0; page.scaled() && i < count; ++i)
    values[i] = static_cast<Real>((values[i] - page.zero) / page.scale);
  return with_type(page.sample, [&]<class T>(T) {
    return encode_as(page, values, reinterpret_cast<T*>(pixels) + channel, count);
  });
}

template void decode(const Page&, const std::byte*, Index, float*, Index);
template void decode(const Page&, const std::byte*, Index, double*, Index);
template Index encode(const Page&, float*, std::byte*, Index, Index);
template Index encode(const Page&, double*, std::byte*, Index, Index);

void copy_alpha(const Page& from, const std::byte* source, const Page& to, std::byte* target,
                Index count) {
  if (!from.alpha || !to.alpha) return;
  if (from.sample == to.sample) {
    const Index bytes = bytes_of(to.sample);
    copy_samples(to.sample, source + *from.alpha * bytes, from.channels, target + *to.alpha * bytes,
                 to.channels, count);
    return;
  }
  std::vector<double> alpha(count);
  decode(from, source, *from.alpha, alpha.data(), count);
  // An integer is opaque at its own largest value. Floats keep the values, as the colours do.
  if (!is_float(to.sample)) {
    const double opaque = opaque_in(from.sample);
    for (double& value : alpha)
      value = std::fmin(std::fmax(value / opaque, 0), 1) * opaque_in(to.sample);
  }
  encode({.channels = to.channels, .sample = to.sample}, alpha.data(), target, *to.alpha, count);
}

void swap_bytes(Sample sample, std::byte* samples, Index count) {
  const auto swap_each = [=]<class T>(T /*type*/, auto swapped) {
    T* values = reinterpret_cast<T*>(samples);
    vectorised([=] {
      for (Index i = 0; i < count; ++i) values[i] = swapped(values[i]);
    });
  };
  const Index bytes = bytes_of(sample);
  if (bytes == 2) swap_each(std::uint16_t{}, [](auto value) { return __builtin_bswap16(value); });
  if (bytes == 4) swap_each(std::uint32_t{}, [](auto value) { return __builtin_bswap32(value); });
  if (bytes == 8) swap_each(std::uint64_t{}, [](auto value) { return __builtin_bswap64(value); });
}

}  // namespace faltung::cli
