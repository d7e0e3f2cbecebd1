// Every FFT length, and so every codelet, against the definition of a convolution.
#include "cpu/fft/lane_fft.h"

#include <gtest/gtest.h>

#include <cmath>
#include <complex>

#include "codelets/roots.h"
#include "cpu/kernels/fft/spectrum.h"
#include "runtime/arena.h"
#include "support/array.h"

namespace faltung::test {
namespace {

using Complex = std::complex<double>;

// One line of complex vectors. The tests use its last lane.
template <class T>
struct Line {
  explicit Line(Index length) : memory(2 * lanes * length * sizeof(T)) {}

  cpu::Lines<T> lines() const { return {reinterpret_cast<T*>(memory.data()), 0, 2 * lanes}; }
  T* last_lane(Index point) const { return lines().at(0, point).data + lanes - 1; }
  Complex get(Index point) const { return {last_lane(point)[0], last_lane(point)[lanes]}; }
  void set(Index point, Complex value) const {
    last_lane(point)[0] = static_cast<T>(value.real());
    last_lane(point)[lanes] = static_cast<T>(value.imag());
  }

  Index lanes = cpu::spectrum_kernels<T>().lanes;
  Pages memory;
};

template <class T>
void check_product(Index length, cpu::Modulus modulus, double tolerance, Random& random) {
  const Index taps = random.between(1, std::min<Index>(length, 40));
  const cpu::LaneFft<T> fft(cpu::fft_recipe(length, taps), modulus);
  const Line<T> signal(length);
  const Line<T> filter(length);
  for (Index i = 0; i < length; ++i) {
    signal.set(i, {random.normal(), random.normal()});
    filter.set(i, {random.normal(), random.normal()});  // Those past `taps` must be ignored.
  }
  const Complex wrap = modulus == cpu::Modulus::cyclic ? Complex(1, 0) : Complex(0, 1);
  std::vector<Complex> truth(length);
  for (Index i = 0; i < length; ++i) {
    for (Index j = 0; j < taps; ++j) {
      truth[(i + j) % length] += signal.get(i) * filter.get(j) * (i + j < length ? 1 : wrap);
    }
  }

  const Line<T> work(length);
  const Line<T> spectrum(length);
  fft.forward(signal.lines().read_only(), work.lines(), signal.lines(), 1, length);
  for (Index band = 0; band < fft.bands(); ++band) {
    fft.forward_band(band, filter.lines().read_only(), work.lines(),
                     spectrum.lines().at(0, band * fft.band_length()), 1, taps);
  }
  for (Index i = 0; i < length; ++i) spectrum.set(i, spectrum.get(i) * signal.get(i));
  fft.inverse(spectrum.lines().read_only(), work.lines(), signal.lines(), 1, length);
  for (Index i = 0; i < length; ++i) {
    ASSERT_LE(std::abs(signal.get(i) / static_cast<double>(length) - truth[i]),
              tolerance * std::sqrt(taps))
        << "length " << length << ", " << taps << " taps, point " << i;
  }
}

TEST(LaneFft, EveryLengthMultipliesPolynomials) {
  Random random(1);
  for (const Index length : cpu::fft_lengths()) {
    for (const auto modulus : {cpu::Modulus::cyclic, cpu::Modulus::right_angle}) {
      check_product<float>(length, modulus, 4e-6, random);
      check_product<double>(length, modulus, 1e-14, random);
    }
  }
}

TEST(LaneFft, PointsPastTheLiveOnesCountAsZeroWhateverTheyHold) {
  Random random(2);
  for (const Index length : cpu::fft_lengths()) {
    if (length > 256) break;
    const cpu::LaneFft<float> fft(cpu::fft_recipe(length, length), cpu::Modulus::right_angle);
    const Line<float> line(length);
    for (Index live = 0; live <= length; ++live) {
      std::vector<Complex> truth(length);
      for (Index i = 0; i < live; ++i) truth[i] = {random.normal(), random.normal()};
      for (Index i = 0; i < length; ++i) line.set(i, i < live ? truth[i] : Complex(NAN, NAN));
      fft.forward(line.lines().read_only(), line.lines(), line.lines(), 1, live);
      fft.inverse(line.lines().read_only(), line.lines(), line.lines(), 1, length);
      for (Index i = 0; i < length; ++i) {
        ASSERT_LE(std::abs(line.get(i) / static_cast<double>(length) - truth[i]), 4e-6)
            << "length " << length << ", " << live << " live, point " << i;
      }
    }
  }
}

TEST(Roots, MatchTheStandardLibrary) {
  for (const int n : {1, 2, 3, 7, 8, 360, 16384}) {
    for (int k = 0; k < 2 * n; ++k) {
      const long double angle = -2 * 3.14159265358979323846264338327950288L * (k % n) / n;
      const codelets::Root root = codelets::root_of_unity(k, n);
      ASSERT_NEAR(root.re, static_cast<double>(std::cos(angle)), 1e-15);
      ASSERT_NEAR(root.im, static_cast<double>(std::sin(angle)), 1e-15);
    }
  }
}

}  // namespace
}  // namespace faltung::test
