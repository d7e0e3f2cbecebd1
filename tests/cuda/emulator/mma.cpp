// mma.sync, with the truncation of a tensor core: a few exact products and the sum so far are cut
// off at the last bit of the largest of them, and their sum is cut off again to fit a float.
#include <faltung/half.h>

#include "cuda_runtime.h"

namespace emulator {
namespace {

template <Factors Kind>
double factor_of(std::uint32_t word, int half) {
  if (Kind == Factors::tf32) return std::bit_cast<float>(word & 0xFFFFE000);
  const auto bits = static_cast<std::uint16_t>(word >> 16 * half);
  return Kind == Factors::f16 ? float{std::bit_cast<faltung::Float16>(bits)}
                              : float{std::bit_cast<faltung::BFloat16>(bits)};
}

template <int Count>
float truncated_sum(const double (&terms)[Count]) {
  constexpr std::uint64_t kExponent = 0x7FF0'0000'0000'0000;
  std::uint64_t leading = 0;
  for (const double term : terms)
    leading = std::max(leading, std::bit_cast<std::uint64_t>(term) & kExponent);
  double sum = 0;
  if (leading == 0 || leading == kExponent) {
    for (const double term : terms) sum += term;
    return static_cast<float>(sum);
  }
  const double unit = std::bit_cast<double>(leading) * 0x1p-23;
  const double over_unit = 1 / unit;
  int units = 0;
  for (const double term : terms) units += static_cast<int>(term * over_unit);
  const auto bits = std::bit_cast<std::uint64_t>(units * unit);
  return static_cast<float>(std::bit_cast<double>(bits >> 29 << 29));
}

// A thread's words of B, and the pairs of its words of A, each give one such sum.
template <Factors Kind>
void multiply(const std::array<Words, 32>& lanes, float (&d)[4]) {
  constexpr int kInWord = Kind == Factors::tf32 ? 1 : 2;
  constexpr int kTerms = 4 * kInWord;
  const int lane = static_cast<int>(thread_index.x % 32);
  for (int word = 0; word < 2; ++word) {
    double rows[2][kTerms];
    double cols[2][kTerms];
    for (int k = 0; k < kTerms; ++k) {
      const int place = k / kInWord;
      for (int i = 0; i < 2; ++i) {
        rows[i][k] = factor_of<Kind>(lanes[lane / 4 * 4 + place][2 * word + i], k % kInWord);
        cols[i][k] = factor_of<Kind>(lanes[(lane % 4 * 2 + i) * 4 + place][4 + word], k % kInWord);
      }
    }
    for (int part = 0; part < 4; ++part) {
      double terms[1 + kTerms] = {d[part]};
      for (int k = 0; k < kTerms; ++k) terms[1 + k] = rows[part / 2][k] * cols[part % 2][k];
      d[part] = truncated_sum(terms);
    }
  }
}

}  // namespace

void mma(Factors factors, float (&d)[4], const unsigned (&a)[4], const unsigned (&b)[2]) {
  const auto& lanes = exchange({a[0], a[1], a[2], a[3], b[0], b[1]});
  if (factors == Factors::tf32) return multiply<Factors::tf32>(lanes, d);
  factors == Factors::f16 ? multiply<Factors::f16>(lanes, d) : multiply<Factors::bf16>(lanes, d);
}

}  // namespace emulator
