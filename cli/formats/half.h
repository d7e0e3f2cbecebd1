// IEEE 754 floats of 16 bits, which the compilers that we support do not all have.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

namespace faltung::cli {

class Half {
 public:
  static constexpr double kLargest = 65504;

  Half() = default;

  // To nearest, ties to even.
  explicit Half(double value) : bits_(std::signbit(value) ? kSign : 0) {
    const double size = std::abs(value);
    if (!(size < 0x1p16)) {
      bits_ |= std::isnan(value) ? kInfinity | 0x200 : kInfinity;
      return;
    }
    const int exponent = std::ilogb(std::max(size, 0x1p-14));
    // A fraction that rounds up to two carries into the exponent.
    bits_ |= ((exponent + 14) << 10) + std::lrint(std::scalbn(size, 10 - exponent));
  }

  explicit operator float() const {
    const std::uint32_t rest = bits_ & ~kSign;
    const float size = rest < kInfinity ? std::bit_cast<float>(rest << 13) * 0x1p112F
                                        : std::bit_cast<float>(rest << 13 | 0x7F800000);
    return (bits_ & kSign) != 0 ? -size : size;
  }
  explicit operator double() const { return static_cast<float>(*this); }
  explicit operator long double() const { return static_cast<float>(*this); }

  bool operator==(Half other) const { return float{*this} == float{other}; }

 private:
  static constexpr std::uint16_t kSign = 0x8000;
  static constexpr std::uint16_t kInfinity = 0x7C00;

  std::uint16_t bits_;
};

}  // namespace faltung::cli
