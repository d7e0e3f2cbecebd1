#include "cpu/kernels/guard/bright_terms.h"

#include <array>
#include <bit>
#include <utility>

#include "cpu/simd/isa.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/guard/bright_terms.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace faltung::cpu::HWY_NAMESPACE {

template <class T>
void mark(const MarkArgs<T>& given) {
  const Tag<T> d;
  const hn::RebindToSigned<Tag<T>> words;
  const MarkArgs<T> args = given;
  const Index depth = round_up(args.count, kLanes<T>);
  HWY_ALIGN hwy::MakeSigned<T> names[channels_in_set(kLanes<T>)];
  for (Index i = 0; i < depth; ++i) names[i] = static_cast<hwy::MakeSigned<T>>(args.first + i);
  const Vec<T> size_bits =
      hn::BitCast(d, hn::Set(words, hwy::LimitsMax<hwy::MakeSigned<T>>() - 0xFF));
  // A zero's mark would be a slow denormal.
  const Vec<T> floor = hn::Set(d, std::numeric_limits<T>::min());
  const T* from = args.inputs;
  for (Index pixel = 0; pixel < args.pixels; ++pixel, from += depth) {
    T* const marks = args.marks + pixel * args.pitch;
    Vec<T> best = args.first == 0 ? floor : hn::Load(d, marks);
    for (Index i = 0; i < depth; i += kLanes<T>) {
      best = hn::Max(best, hn::Or(hn::And(hn::Load(d, from + i), size_bits),
                                  hn::BitCast(d, hn::Load(words, names + i))));
    }
    hn::Store(best, d, marks);
  }
}

// Pixels with an output in doubt, and what the bounds of their outputs still lack. It closes up
// without branches, which would be hard to predict.
template <class T, int Vectors>
class Pending {
 public:
  static constexpr Index kRoom = 64;
  static constexpr T kPassed = -1;  // From 0, faint terms would leave denormals.
  static constexpr Index kWidth = Vectors * kLanes<T>;

  Index count() const { return count_; }

  // An output's own magnitude is a bound too.
  HWY_INLINE void add(const T* outputs, const T* bias, const T* near, const T* least,
                      const T* marks) {
    const Tag<T> d;
    Vec<T> lack[Vectors];
    FALTUNG_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      const Index at = v * kLanes<T>;
      const Vec<T> size = hn::Abs(hn::Load(d, outputs + at) - hn::LoadU(d, bias + at));
      lack[v] = hn::IfThenElse(hn::Ge(size, hn::Load(d, near + at)), hn::Set(d, kPassed),
                               hn::Load(d, least + at));
    }
    count_ += keep(count_, lack, marks);
  }

  // The terms of the marks that lie `offset` after each window's first.
  HWY_INLINE void take_terms(Index offset, const T* taps) {
    static_assert(std::endian::native == std::endian::little);
    const Tag<T> d;
    Index kept = 0;
    for (Index i = 0; i < count_; ++i) {
      // Two running sums halve the wait for each pixel.
      Vec<T> lack[Vectors];
      Vec<T> change[Vectors];
      FALTUNG_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        lack[v] = hn::Load(d, lacks_[i] + v * kLanes<T>);
        change[v] = hn::Zero(d);
      }
      const T* const marks = opaque(windows_[i] + offset);
      FALTUNG_UNROLL
      for (Index lane = 0; lane < kLanes<T>; ++lane) {
        const Index channel = *reinterpret_cast<const std::uint8_t*>(marks + lane);
        const T* const own = opaque(taps + channel * (9 * kWidth));
        FALTUNG_UNROLL
        for (int v = 0; v < Vectors; ++v) {
          Vec<T>& sum = lane % 2 == 0 ? lack[v] : change[v];
          sum = hn::NegMulAdd(hn::Set(d, marks[lane]), hn::Load(d, own + v * kLanes<T>), sum);
        }
      }
      FALTUNG_UNROLL
      for (int v = 0; v < Vectors; ++v) lack[v] = lack[v] + change[v];
      kept += keep(kept, lack, windows_[i]);
    }
    count_ = kept;
  }

  // Gives a bit for each filter that is left, and stops doubting those.
  HWY_INLINE std::uint64_t give_up(T* least) {
    const Tag<T> d;
    std::uint64_t bits = 0;
    for (; count_ > 0; --count_) {
      for (Index at = 0; at < kWidth; at += kLanes<T>) {
        const auto left = hn::Gt(hn::Load(d, lacks_[count_ - 1] + at), hn::Zero(d));
        bits |= bits_of_mask(d, left) << at;
        hn::Store(hn::IfThenElse(left, hn::Set(d, kPassed), hn::Load(d, least + at)), d,
                  least + at);
      }
    }
    return bits;
  }

 private:
  HWY_INLINE Index keep(Index place, const Vec<T> (&lack)[Vectors], const T* window) {
    const Tag<T> d;
    Vec<T> most = lack[0];
    FALTUNG_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      hn::Store(lack[v], d, lacks_[place] + v * kLanes<T>);
      if (v > 0) most = hn::Max(most, lack[v]);
    }
    windows_[place] = window;
    return hn::AllFalse(d, hn::Gt(most, hn::Zero(d))) ? 0 : 1;
  }

  HWY_ALIGN T lacks_[kRoom][kWidth];
  const T* windows_[kRoom];
  Index count_ = 0;
};

template <class T, int Vectors>
std::uint64_t unproven_of(const ProofArgs<T>& given) {
  // Trained filters are largest in the middle, which also lies inside the image.
  constexpr Index kOrder[] = {4, 1, 7, 3, 5, 0, 8, 2, 6};
  constexpr Index kWidth = Vectors * kLanes<T>;
  const ProofArgs<T> args = given;
  HWY_ALIGN T least[kWidth];
  HWY_ALIGN T near[kWidth];
  for (Index i = 0; i < kWidth; ++i) {
    // The slack covers the marks' lowest bytes and their floor.
    least[i] = args.least[i] > 0 ? args.least[i] * T{1.001} : Pending<T, Vectors>::kPassed;
    near[i] = least[i] + 2 * std::numeric_limits<T>::epsilon() * std::abs(args.bias[i]);
  }
  Pending<T, Vectors> pending;
  std::uint64_t failed = 0;
  const auto settle = [&]() HWY_ATTR {
    for (const Index tap : kOrder) {
      for (Index set = 0; set < args.sets && pending.count() > 0; ++set) {
        pending.take_terms(args.marks.at(set, tap / 3, tap % 3).data - args.marks.data,
                           args.taps + (set * channels_in_set(kLanes<T>) * 9 + tap) * kWidth);
      }
    }
    failed |= pending.give_up(least);
  };
  for (Index row = 0; row < args.rows; ++row) {
    for (Index col = 0; col < args.cols;) {
      const Index end = std::min(args.cols, col + pending.kRoom - pending.count());
      for (; col < end; ++col) {
        pending.add(args.outputs.at(0, row, col).data, args.bias, near, least,
                    args.marks.at(0, row * args.row_step, col * args.col_step).data);
      }
      if (pending.count() > pending.kRoom * 3 / 4) settle();
    }
  }
  settle();
  return failed;
}

template <class T>
std::uint64_t unproven(const ProofArgs<T>& args) {
  static constexpr auto kOfWidth = []<std::size_t... Less>(std::index_sequence<Less...>) {
    return std::array{unproven_of<T, Less + 1>...};
  }
  (std::make_index_sequence<kRegisters / 8>());
  return kOfWidth.at(args.vectors - 1)(args);
}

template <class T>
void get_bright_kernels(BrightKernels<T>& kernels) {
  kernels = {mark<T>, unproven<T>};
}

}  // namespace faltung::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace faltung::cpu {

template <class T>
BrightKernels<T> bright_kernels() {
  return FALTUNG_KERNELS(get_bright_kernels, BrightKernels<T>);
}

template BrightKernels<float> bright_kernels();
template BrightKernels<double> bright_kernels();

}  // namespace faltung::cpu
#endif
