// Roots of unity and factorisations, at compile time.
#pragma once

#ifdef __CUDACC__
#define FALTUNG_CONSTEXPR __host__ __device__ constexpr
#else
#define FALTUNG_CONSTEXPR constexpr
#endif

namespace faltung::codelets {

struct Root {
  double re;
  double im;
};

// exp(-2 pi i k / n) for k >= 0, exact on the axes and within an ulp or two elsewhere.
FALTUNG_CONSTEXPR Root root_of_unity(long long k, long long n) {
  // Turn by whole quarters to within an eighth of a turn, where the series is short.
  const long long quarters = (8 * k + n) / (2 * n);
  const double x =
      -1.57079632679489661923 * static_cast<double>(4 * k - quarters * n) / static_cast<double>(n);
  double cosine = 1;
  double sine = 1;
  for (int term = 20; term > 0; term -= 2) {
    cosine = 1 - cosine * x * x / (term * (term - 1));
    sine = 1 - sine * x * x / (term * (term + 1));
  }
  sine *= x;
  if (quarters % 4 == 0) return {cosine, sine};
  if (quarters % 4 == 1) return {sine, -cosine};
  if (quarters % 4 == 2) return {-cosine, -sine};
  return {-sine, cosine};
}

template <int N>
struct Roots {
  FALTUNG_CONSTEXPR Roots() {
    for (int k = 0; k < N; ++k) at[k] = root_of_unity(k, N);
  }
  Root at[N] = {};
};

FALTUNG_CONSTEXPR int smallest_prime_factor(int n) {
  int factor = 2;
  while (n % factor != 0) ++factor;
  return factor;
}

// The length of the inner transforms when a composite length is split in two: a whole prime power
// if that leaves a coprime rest, since then no twiddles are needed.
FALTUNG_CONSTEXPR int inner_length(int n) {
  const int prime = smallest_prime_factor(n);
  int power = prime;
  while (n % (power * prime) == 0) power *= prime;
  if (power < n) return power;
  return n % 16 == 0 ? 4 : prime;
}

// The multiple of `factor` that is 1 modulo the coprime `modulus`.
FALTUNG_CONSTEXPR int unit_multiple(int factor, int modulus) {
  int multiple = factor;
  while (multiple % modulus != 1) multiple += factor;
  return multiple;
}

// Arithmetic instructions in dft<n>, a multiply-add counting as one. For cost models.
FALTUNG_CONSTEXPR int dft_instructions(int n) {
  if (n == 1) return 0;
  if (n == 2) return 4;
  if (smallest_prime_factor(n) == n) return (n - 1) * (n + 3);
  const int inner = inner_length(n);
  const int outer = n / inner;
  int count = outer * dft_instructions(inner) + inner * dft_instructions(outer);
  for (int j = 1; j < outer && outer % smallest_prime_factor(inner) == 0; ++j) {
    for (int k = 1; k < inner; ++k) count += 4 * j * k % n == 0 ? 0 : 4;
  }
  return count;
}

}  // namespace faltung::codelets
