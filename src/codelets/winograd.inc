// Winograd's transforms along one axis: four outputs of three taps.
//
// Text, like butterflies.inc, and with the same needs.

namespace winograd {

// For outputs that are `Step` inputs apart.
template <class V, int Step>
struct Transforms;

// F(4, 3), with six products. The polynomials are evaluated at 0, ±11/16, ±3/2 and infinity, which
// halves the rounding error of the usual ±1 and ±2.
template <class V>
struct Transforms<V, 1> {
  static constexpr double kNear = 0.6875;
  static constexpr double kFar = 1.5;

  static FALTUNG_CODELET void input(const V (&x)[6], V (&to)[6]) {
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

  static FALTUNG_CODELET void filter(const V (&w)[3], V (&to)[6]) {
    to[0] = w[0] * constant<V>(1 / (kNear * kNear * kFar * kFar));
    evaluate(w, kNear, kFar, to[1], to[2]);
    evaluate(w, kFar, kNear, to[3], to[4]);
    to[5] = w[2];
  }

  static FALTUNG_CODELET void output(const V (&m)[6], V (&to)[4]) {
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

  // The filter's values at ±`at`, over the products of those points' distances to the others.
  static FALTUNG_CODELET void evaluate(const V (&w)[3], double at, double other, V& positive,
                                       V& negative) {
    const double scale = 1 / (2 * at * at * (at * at - other * other));
    const V even = mul_add(constant<V>(at * at), w[2], w[0]) * constant<V>(scale);
    positive = mul_add(constant<V>(at * scale), w[1], even);
    negative = neg_mul_add(constant<V>(at * scale), w[1], even);
  }
};

// The outer taps meet only the even inputs, in an F(4, 2) with five products. Its points are ±3/8,
// ±5/4 and infinity, the sixteenths that round least. The middle tap meets the four odd inputs as
// they are, so the filter still has six values.
template <class V>
struct Transforms<V, 2> {
  static constexpr double kNear = 0.375;
  static constexpr double kFar = 1.25;

  static FALTUNG_CODELET void input(const V (&x)[9], V (&to)[9]) {
    const V near2 = constant<V>(kNear * kNear);
    const V far2 = constant<V>(kFar * kFar);
    const V near_even = neg_mul_add(far2, x[0], x[4]);
    const V near_odd = neg_mul_add(far2, x[2], x[6]);
    const V far_even = neg_mul_add(near2, x[0], x[4]);
    const V far_odd = neg_mul_add(near2, x[2], x[6]);
    to[0] = mul_add(constant<V>(kNear), near_even, near_odd);
    to[1] = neg_mul_add(constant<V>(kNear), near_even, near_odd);
    to[2] = mul_add(constant<V>(kFar), far_even, far_odd);
    to[3] = neg_mul_add(constant<V>(kFar), far_even, far_odd);
    to[4] = neg_mul_add(near2, near_even, neg_mul_add(far2, x[4], x[8]));
    to[5] = x[1];
    to[6] = x[3];
    to[7] = x[5];
    to[8] = x[7];
  }

  static FALTUNG_CODELET void filter(const V (&w)[3], V (&to)[6]) {
    evaluate(w, kNear, kFar, to[0], to[1]);
    evaluate(w, kFar, kNear, to[2], to[3]);
    to[4] = w[2];
    to[5] = w[1];
  }

  static FALTUNG_CODELET void output(const V (&m)[9], V (&to)[4]) {
    const V near_sum = m[0] + m[1];
    const V near_difference = m[0] - m[1];
    const V far_sum = m[2] + m[3];
    const V far_difference = m[2] - m[3];
    to[0] = near_sum + far_sum + m[5];
    to[1] = mul_add(constant<V>(kNear), near_difference,
                    mul_add(constant<V>(kFar), far_difference, m[6]));
    to[2] = mul_add(constant<V>(kNear * kNear), near_sum,
                    mul_add(constant<V>(kFar * kFar), far_sum, m[7]));
    to[3] = mul_add(constant<V>(kNear * kNear * kNear), near_difference,
                    mul_add(constant<V>(kFar * kFar * kFar), far_difference, m[4]) + m[8]);
  }

  static FALTUNG_CODELET void evaluate(const V (&w)[3], double at, double other, V& positive,
                                       V& negative) {
    const double scale = 1 / (2 * (at * at - other * other));
    const V odd = w[2] * constant<V>(scale);
    positive = mul_add(constant<V>(scale / at), w[0], odd);
    negative = neg_mul_add(constant<V>(scale / at), w[0], odd);
  }
};

}  // namespace winograd
