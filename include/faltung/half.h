// Floats of 16 bits, which the compilers that we support do not all have. The conversions round to
// nearest, ties to even, and have no branches, so that loops over them get vector instructions.
#pragma once

#include <bit>
#include <cstdint>

namespace faltung {
namespace detail {

// With the last bit set if any were lost, so that a second rounding gives what one alone would.
constexpr float narrowed(double value) {
  const auto nearest = static_cast<float>(value);
  const bool away = value < 0 ? nearest < value : nearest > value;
  const std::uint32_t towards_zero = std::bit_cast<std::uint32_t>(nearest) - (away ? 1 : 0);
  return std::bit_cast<float>(towards_zero | (nearest != value ? 1 : 0));
}

inline constexpr std::uint32_t kFloatInfinity = 0x7F800000;
inline constexpr std::uint32_t kFloatMagnitude = 0x7FFFFFFF;

// Drops the last `count` bits.
constexpr std::uint32_t rounded_off(std::uint32_t bits, int count) {
  return (bits + (1U << (count - 1)) - 1 + (bits >> count & 1)) >> count;
}

}  // namespace detail

// IEEE 754's binary16.
class Float16 {
 public:
  static constexpr double kLargest = 65504;

  Float16() = default;
  constexpr explicit Float16(double value) : Float16(detail::narrowed(value)) {}
  explicit Float16(long double value) : Float16(static_cast<double>(value)) {}
  constexpr explicit Float16(float value) {
    const auto bits = std::bit_cast<std::uint32_t>(value);
    const std::uint32_t size = bits & detail::kFloatMagnitude;
    // The last bit of a half is worth 2^-24, as is that of the smallest numbers here.
    const std::uint32_t small = std::bit_cast<std::uint32_t>(std::bit_cast<float>(size) + 0.5F) -
                                std::bit_cast<std::uint32_t>(0.5F);
    std::uint32_t rest = detail::rounded_off(size - kRebias, kDropped);
    rest = size < std::bit_cast<std::uint32_t>(0x1p-14F) ? small : rest;
    rest = size < std::bit_cast<std::uint32_t>(0x1p16F) ? rest : kInfinity;
    rest = size > detail::kFloatInfinity ? kNaN : rest;
    bits_ = static_cast<std::uint16_t>(rest | (bits >> 16 & kSign));
  }

  constexpr explicit operator float() const {
    const std::uint32_t rest = bits_ & (kSign - 1);
    const auto small = std::bit_cast<std::uint32_t>(
        static_cast<float>(static_cast<std::int32_t>(rest)) * 0x1p-24F);
    std::uint32_t size = (rest << kDropped) + kRebias;
    size = rest < kLeastNormal ? small : size;
    size |= rest < kInfinity ? 0 : detail::kFloatInfinity;
    return std::bit_cast<float>(size | (bits_ & kSign) << 16);
  }
  constexpr explicit operator double() const { return static_cast<float>(*this); }
  explicit operator long double() const { return static_cast<float>(*this); }

  bool operator==(Float16 other) const { return float{*this} == float{other}; }

 private:
  static constexpr int kDropped = 13;
  static constexpr std::uint32_t kRebias = (127 - 15) << 23;
  static constexpr std::uint32_t kSign = 0x8000;
  static constexpr std::uint32_t kLeastNormal = 0x400;
  static constexpr std::uint32_t kInfinity = 0x7C00;
  static constexpr std::uint32_t kNaN = 0x7E00;

  std::uint16_t bits_;
};

// The upper half of a float.
class BFloat16 {
 public:
  BFloat16() = default;
  constexpr explicit BFloat16(double value) : BFloat16(detail::narrowed(value)) {}
  constexpr explicit BFloat16(float value) {
    const auto bits = std::bit_cast<std::uint32_t>(value);
    const bool is_nan = (bits & detail::kFloatMagnitude) > detail::kFloatInfinity;
    bits_ = static_cast<std::uint16_t>(is_nan ? kNaN : detail::rounded_off(bits, 16));
  }

  constexpr explicit operator float() const {
    return std::bit_cast<float>(std::uint32_t{bits_} << 16);
  }
  constexpr explicit operator double() const { return static_cast<float>(*this); }

 private:
  static constexpr std::uint32_t kNaN = 0x7FC0;

  std::uint16_t bits_;
};

}  // namespace faltung
