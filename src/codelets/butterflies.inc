// Straight-line discrete Fourier transforms of small lengths, generic in the value type: a SIMD
// vector that holds one transform in each lane, or a scalar in a GPU thread.
//
// This is text, to be included inside a namespace after "codelets/roots.h", because on the CPU it
// is compiled once for each instruction set. The includer provides:
//
//   FALTUNG_CODELET           qualifiers that force inlining
//   FALTUNG_UNROLL            a pragma that unrolls the next loop fully
//   constant<V>(double)       a value in every lane
//   mul_add(a, b, c)          c + a * b
//   neg_mul_add(a, b, c)      c - a * b
//
// Transforms take their inputs from load(j) just when they need them and hand each output to
// store(k, value) as soon as it is ready, which keeps few values alive. Every load comes before
// the first store, so a transform may work in place.

template <class V>
struct Complex {
  V re;
  V im;
};

template <class V>
FALTUNG_CODELET Complex<V> plus(Complex<V> a, Complex<V> b) {
  return {a.re + b.re, a.im + b.im};
}

template <class V>
FALTUNG_CODELET Complex<V> minus(Complex<V> a, Complex<V> b) {
  return {a.re - b.re, a.im - b.im};
}

template <class V>
FALTUNG_CODELET Complex<V> times(Complex<V> a, Complex<V> b) {
  return {neg_mul_add(a.im, b.im, a.re * b.re), mul_add(a.im, b.re, a.re * b.im)};
}

// The inverse transform is the forward one with the parts swapped before and after.
template <class V>
FALTUNG_CODELET Complex<V> swapped(Complex<V> a) {
  return {a.im, a.re};
}

// x * exp(-2 pi i k / N), for a k that is known once loops are unrolled.
template <int N, class V>
FALTUNG_CODELET Complex<V> rotated(Complex<V> x, int k) {
  constexpr codelets::Roots<N> kRoots;
  if (k == 0) return x;
  if (4 * k == N) return {x.im, constant<V>(0) - x.re};
  return times(x, Complex<V>{constant<V>(kRoots.at[k].re), constant<V>(kRoots.at[k].im)});
}

// (a, b) becomes (a + w b, a - w b), in six multiply-adds where a product and two sums take eight.
template <class V>
FALTUNG_CODELET void split(Complex<V>& a, Complex<V>& b, Complex<V> w) {
  const Complex<V> sum = {neg_mul_add(w.im, b.im, mul_add(w.re, b.re, a.re)),
                          mul_add(w.im, b.re, mul_add(w.re, b.im, a.im))};
  const V two = constant<V>(2);
  b = {mul_add(two, a.re, -sum.re), mul_add(two, a.im, -sum.im)};
  a = sum;
}

// Undoes split(), but for a factor of 2.
template <class V>
FALTUNG_CODELET void join(Complex<V>& a, Complex<V>& b, Complex<V> w) {
  const Complex<V> difference = minus(a, b);
  a = plus(a, b);
  b = swapped(times(swapped(difference), w));
}

// Loads from and stores to values[index * step].
template <class V>
struct InArray {
  Complex<V>* values;
  int step;

  FALTUNG_CODELET Complex<V> operator()(int j) const { return values[j * step]; }
  FALTUNG_CODELET void operator()(int k, Complex<V> x) const { values[k * step] = x; }
};

// Renumbers the indices of a load or a store to (first + index * step) mod N.
template <int N, class V, class Access>
struct Renumbered {
  const Access& access;
  int first;
  int step;

  FALTUNG_CODELET Complex<V> operator()(int j) const { return access((first + j * step) % N); }
  FALTUNG_CODELET void operator()(int k, Complex<V> x) const { access((first + k * step) % N, x); }
};

template <class V, class Load, class Store>
FALTUNG_CODELET void dft4(const Load& load, const Store& store) {
  const Complex<V> x0 = load(0);
  const Complex<V> x2 = load(2);
  const Complex<V> even_sum = plus(x0, x2);
  const Complex<V> even_difference = minus(x0, x2);
  const Complex<V> x1 = load(1);
  const Complex<V> x3 = load(3);
  const Complex<V> odd_sum = plus(x1, x3);
  const Complex<V> odd_difference = minus(x1, x3);
  store(0, plus(even_sum, odd_sum));
  store(2, minus(even_sum, odd_sum));
  store(1, {even_difference.re + odd_difference.im, even_difference.im - odd_difference.re});
  store(3, {even_difference.re - odd_difference.im, even_difference.im + odd_difference.re});
}

// Inputs j and N - j share their cosines and have opposite sines, and so do outputs k and N - k.
template <int N, class V, class Load, class Store>
FALTUNG_CODELET void dft_odd_prime(const Load& load, const Store& store) {
  constexpr codelets::Roots<N> kRoots;
  constexpr int kPairs = N / 2;
  Complex<V> sums[kPairs];
  Complex<V> differences[kPairs];
  const Complex<V> x0 = load(0);
  Complex<V> total = x0;
  FALTUNG_UNROLL
  for (int j = 1; j <= kPairs; ++j) {
    const Complex<V> a = load(j);
    const Complex<V> b = load(N - j);
    sums[j - 1] = plus(a, b);
    differences[j - 1] = minus(a, b);
    total = plus(total, sums[j - 1]);
  }
  store(0, total);
  FALTUNG_UNROLL
  for (int k = 1; k <= kPairs; ++k) {
    // The first sine is factored out of its sum, to be multiplied in with the last additions.
    Complex<V> even = x0;
    Complex<V> odd = differences[0];
    FALTUNG_UNROLL
    for (int j = 1; j <= kPairs; ++j) {
      const V cosine = constant<V>(kRoots.at[j * k % N].re);
      even = {mul_add(cosine, sums[j - 1].re, even.re), mul_add(cosine, sums[j - 1].im, even.im)};
      if (j == 1) continue;
      const V ratio = constant<V>(kRoots.at[j * k % N].im / kRoots.at[k].im);
      odd = {mul_add(ratio, differences[j - 1].re, odd.re),
             mul_add(ratio, differences[j - 1].im, odd.im)};
    }
    const V sine = constant<V>(kRoots.at[k].im);
    store(k, {neg_mul_add(sine, odd.im, even.re), mul_add(sine, odd.re, even.im)});
    store(N - k, {mul_add(sine, odd.im, even.re), neg_mul_add(sine, odd.re, even.im)});
  }
}

template <int N, class V, class Load, class Store>
FALTUNG_CODELET void dft(const Load& load, const Store& store);

// Good-Thomas where the two factors are coprime, otherwise Cooley-Tukey.
template <int N, class V, class Load, class Store>
FALTUNG_CODELET void dft_composite(const Load& load, const Store& store) {
  constexpr int kInner = codelets::inner_length(N);
  constexpr int kOuter = N / kInner;
  constexpr bool kCoprime = kOuter % codelets::smallest_prime_factor(kInner) != 0;
  Complex<V> between[N];  // [outer][inner]
  FALTUNG_UNROLL
  for (int j = 0; j < kOuter; ++j) {
    dft<kInner, V>(Renumbered<N, V, Load>{load, kCoprime ? j * kInner : j, kOuter},
                   InArray<V>{between + j * kInner, 1});
  }
  // Good-Thomas puts output (k, q) at the index that is k mod kInner and q mod kOuter.
  constexpr int kInnerUnit = kCoprime ? codelets::unit_multiple(kOuter, kInner) : 1;
  constexpr int kOuterUnit = kCoprime ? codelets::unit_multiple(kInner, kOuter) : kInner;
  FALTUNG_UNROLL
  for (int k = 0; k < kInner; ++k) {
    if constexpr (!kCoprime) {
      FALTUNG_UNROLL
      for (int j = 1; j < kOuter; ++j) {
        between[j * kInner + k] = rotated<N>(between[j * kInner + k], j * k);
      }
    }
    dft<kOuter, V>(InArray<V>{between + k, kInner},
                   Renumbered<N, V, Store>{store, k * kInnerUnit, kOuterUnit});
  }
}

// store(k, the sum over j of load(j) * exp(-2 pi i j k / N)), for each k.
template <int N, class V, class Load, class Store>
FALTUNG_CODELET void dft(const Load& load, const Store& store) {
  if constexpr (N == 1) {
    store(0, load(0));
  } else if constexpr (N == 2) {
    const Complex<V> a = load(0);
    const Complex<V> b = load(1);
    store(0, plus(a, b));
    store(1, minus(a, b));
  } else if constexpr (N == 4) {
    dft4<V>(load, store);
  } else if constexpr (codelets::smallest_prime_factor(N) == N) {
    dft_odd_prime<N, V>(load, store);
  } else {
    dft_composite<N, V>(load, store);
  }
}
