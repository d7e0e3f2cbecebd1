// Winograd's F(4, 3) along one axis: four outputs of three taps from six products.
//
// Text, like butterflies.inc, and with the same needs. The polynomials are evaluated at 0, ±11/16,
// ±3/2 and infinity, which halves the rounding error of the usual ±1 and ±2.

namespace winograd {

inline constexpr double kNear = 0.6875;
inline constexpr double kFar = 1.5;

template <class V>
FALTUNG_CODELET void transform_input(const V (&x)[6], V (&to)[6]) {
  const V near2 = constant<V>(kNear * kNear);
  const V far2 = constant<V>(kFar * kFar);
  const V near_even = neg_mul_add(far2, x[2], x[4]);
  const V near_odd = neg_mul_add(far2, x[1], x[3]);
  const V far_even = neg_mul_add(near2, x[2], x[4]);
  const V far_odd = neg_mul_add(near2, x[1], x[3]);
  to[0] = neg_mul_add(near2, neg_mul_add(far2, x[0], x[2]), near_even);
  to[1] = mul_add(constant<V>(kNear), near_odd, near_even);
  to[2] = neg_mul_add(constant<V>(kNear), near_odd, near_even);
  to[3] = mul_add(constant<V>(kFar), far_odd, far_even);
  to[4] = neg_mul_add(constant<V>(kFar), far_odd, far_even);
  to[5] = neg_mul_add(near2, near_odd, neg_mul_add(far2, x[3], x[5]));
}

// The filter's values at ±`at`, over the products of those points' distances to the others.
template <class V>
FALTUNG_CODELET void evaluate(const V (&w)[3], double at, double other, V& positive, V& negative) {
  const double scale = 1 / (2 * at * at * (at * at - other * other));
  const V even = mul_add(constant<V>(at * at), w[2], w[0]) * constant<V>(scale);
  positive = mul_add(constant<V>(at * scale), w[1], even);
  negative = neg_mul_add(constant<V>(at * scale), w[1], even);
}

template <class V>
FALTUNG_CODELET void transform_filter(const V (&w)[3], V (&to)[6]) {
  to[0] = w[0] * constant<V>(1 / (kNear * kNear * kFar * kFar));
  evaluate(w, kNear, kFar, to[1], to[2]);
  evaluate(w, kFar, kNear, to[3], to[4]);
  to[5] = w[2];
}

template <class V>
FALTUNG_CODELET void transform_output(const V (&m)[6], V (&to)[4]) {
  const V near_sum = m[1] + m[2];
  const V near_difference = m[1] - m[2];
  const V far_sum = m[3] + m[4];
  const V far_difference = m[3] - m[4];
  to[0] = m[0] + near_sum + far_sum;
  to[1] = mul_add(constant<V>(kNear), near_difference, constant<V>(kFar) * far_difference);
  to[2] = mul_add(constant<V>(kNear * kNear), near_sum, constant<V>(kFar * kFar) * far_sum);
  to[3] = mul_add(constant<V>(kNear * kNear * kNear), near_difference,
                  mul_add(constant<V>(kFar * kFar * kFar), far_difference, m[5]));
}

}  // namespace winograd
