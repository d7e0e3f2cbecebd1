#include "cpu/kernels/sums/direct_sum.h"

#include <algorithm>

#include "cpu/simd/isa.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/sums/direct_sum.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace faltung::cpu::HWY_NAMESPACE {

constexpr int kChannelGroup = kRegisters == 32 ? 6 : 4;

// As many spots as leave registers for their inputs and one weight; each also needs a pointer.
constexpr int spots_for(int channels) { return std::min(8, (kRegisters - 1) / (channels + 1)); }

template <class T, int Channels, int Spots>
HWY_INLINE void sum_block(const DirectArgs<T>& args, Index first_channel, Index first_spot) {
  const Tag<T> d;
  Vec<T> sums[Channels][Spots];
  const T* inputs[Spots];
  FALTUNG_UNROLL
  for (int spot = 0; spot < Spots; ++spot) {
    inputs[spot] = opaque(args.input + args.spots[first_spot + spot]);
    FALTUNG_UNROLL
    for (int channel = 0; channel < Channels; ++channel) sums[channel][spot] = hn::Zero(d);
  }

  const auto result = [&](int channel, int spot) {
    return args.to + (first_channel + channel) * args.to_pitch + args.places[first_spot + spot];
  };
  // The line where a vector starts is that where the one before ended.
  FALTUNG_UNROLL
  for (int at = 0; at < Channels * Spots; ++at)
    prefetch<1>(reinterpret_cast<std::uintptr_t>(result(at / Spots, at % Spots) + kLanes<T> - 1));

  const T* weights = args.weights + first_channel * args.tap_count;
  Index tap = 0;
  do {
    const Index offset = args.taps[tap];
    Vec<T> values[Spots];
    FALTUNG_UNROLL
    for (int spot = 0; spot < Spots; ++spot) values[spot] = hn::LoadU(d, inputs[spot] + offset);
    FALTUNG_UNROLL
    for (int channel = 0; channel < Channels; ++channel) {
      const Vec<T> weight = hn::Set(d, weights[channel * args.tap_count + tap]);
      FALTUNG_UNROLL
      for (int spot = 0; spot < Spots; ++spot) {
        sums[channel][spot] = hn::MulAdd(weight, values[spot], sums[channel][spot]);
      }
    }
  } while (++tap < args.tap_count);

  FALTUNG_UNROLL
  for (int channel = 0; channel < Channels; ++channel) {
    const Index own = first_channel + channel;
    FALTUNG_UNROLL
    for (int spot = 0; spot < Spots; ++spot) {
      Vec<T> sum = sums[channel][spot];
      if (args.earlier != nullptr)
        sum +=
            hn::Load(d, args.earlier + own * args.earlier_pitch + (first_spot + spot) * kLanes<T>);
      if (args.bias != nullptr) sum += hn::Set(d, args.bias[own]);
      hn::StoreU(with_plain_nans(d, sum), d, result(channel, spot));
    }
  }
}

// Covers the spots from `spot` on with blocks of `Spots`, and what is left with smaller ones.
template <class T, int Channels, int Spots>
void sum_spots(const DirectArgs<T>& given, Index channel, Index spot) {
  const DirectArgs<T> args = given;  // Vector stores may alias anything that has an address.
  for (; spot + Spots <= args.spot_count; spot += Spots) {
    args.upcoming.advance(Index{Channels} * Spots);
    sum_block<T, Channels, Spots>(args, channel, spot);
  }
  if constexpr (Spots > 1) {
    if (spot < args.spot_count) sum_spots<T, Channels, (Spots + 1) / 2>(given, channel, spot);
  }
}

template <class T, int Channels>
void sum_channels(const DirectArgs<T>& args, Index channel) {
  for (; channel + Channels <= args.channels; channel += Channels) {
    sum_spots<T, Channels, spots_for(Channels)>(args, channel, 0);
  }
  if constexpr (Channels > 1) sum_channels<T, Channels - 1>(args, channel);
}

template <class T>
void sum(const DirectArgs<T>& args) {
  sum_channels<T, kChannelGroup>(args, 0);
}

template <class T>
void get_direct_kernels(DirectKernels<T>& kernels) {
  kernels = {kLanes<T>, kChannelGroup, sum<T>};
}

}  // namespace faltung::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace faltung::cpu {

template <class T>
DirectKernels<T> direct_kernels() {
  return FALTUNG_KERNELS(get_direct_kernels, DirectKernels<T>);
}

template DirectKernels<float> direct_kernels();
template DirectKernels<double> direct_kernels();

}  // namespace faltung::cpu
#endif
