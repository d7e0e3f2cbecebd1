#include "cpu/kernels/sums/probe.h"

#include "cpu/simd/isa.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/sums/probe.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace faltung::cpu::HWY_NAMESPACE {

double multiply_adds(Index rounds) {
  constexpr int kChains = kRegisters * 3 / 4;  // More than latency times throughput.
  const Tag<float> d;
  volatile float unknown = 0.5F;  // Keeps the compiler from doing the sums itself.
  const Vec<float> half = hn::Set(d, unknown);
  Vec<float> chains[kChains];
  FALTUNG_UNROLL
  for (Vec<float>& chain : chains) chain = hn::Set(d, unknown);
  for (Index round = 0; round < rounds; ++round) {
    FALTUNG_UNROLL
    for (int i = 0; i < kChains; ++i) chains[i] = hn::MulAdd(chains[i], half, half);
  }
  Vec<float> total = hn::Zero(d);
  FALTUNG_UNROLL
  for (int i = 0; i < kChains; ++i) total = total + chains[i];
  unknown = hn::GetLane(total);
  return 2.0 * kChains * kLanes<float> * static_cast<double>(rounds);
}

void read_three_write_one(const float* from, float* to, Index count, bool uncached) {
  const Tag<float> d;
  constexpr Index kWidth = kLanes<float>;
  for (Index i = 0; i < count; i += kWidth, from += 3 * kWidth) {
    const Vec<float> sum =
        hn::Load(d, from) + hn::Load(d, from + kWidth) + hn::Load(d, from + 2 * kWidth);
    if (uncached) {
      hn::Stream(sum, d, to + i);
    } else {
      hn::Store(sum, d, to + i);
    }
  }
  hwy::FlushStream();
}

void get_probe_kernels(ProbeKernels& kernels) { kernels = {multiply_adds, read_three_write_one}; }

}  // namespace faltung::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace faltung::cpu {

ProbeKernels probe_kernels() { return FALTUNG_KERNELS(get_probe_kernels, ProbeKernels); }

}  // namespace faltung::cpu
#endif
