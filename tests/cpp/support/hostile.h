// Values that transforms get wrong, and a check of the promise for each output.
#pragma once

#include "support/cases.h"

namespace faltung::test {

// FALTUNG_THOROUGHNESS=10 tries ten times the seeds.
inline unsigned thoroughness() {
  const char* value = std::getenv("FALTUNG_THOROUGHNESS");
  return value == nullptr ? 1 : std::stoul(value);
}

// Few channels, and large enough for several tiles and for the guard's layers to pay.
Case roomy_case(Random& random, Algorithm algorithm);

// These are row-major.
std::vector<double> hostile_inputs(const Case& shape, DType dtype, Random& random);
std::vector<double> hostile_weights(const Case& shape, DType dtype, Random& random);
void make_whole(const Case& shape, std::vector<double>& input, std::vector<double>& weight,
                Random& random);

// In the next wider type.
std::vector<long double> wide_sums(const Case& shape, DType dtype, const std::vector<double>& input,
                                   const std::vector<double>& weight);

// Says how the first output that breaks the promise does so, or nothing. The truth is a direct sum
// in the next wider type.
std::string broken_promise(const Case& shape, DType dtype, const std::vector<double>& input,
                           const std::vector<double>& weight, const std::vector<double>& bias,
                           const std::vector<double>& got);

template <class T>
void assign(Array<T>& array, const std::vector<double>& values) {
  auto value = values.begin();
  for_each_index(array.shape(), [&](const Dims& at) { array[at] = static_cast<T>(*value++); });
}

template <class T>
struct Hostile : Data<T> {
  Hostile(const Case& given, Random& random) : Data<T>(given, random, false), shape(given) {
    std::vector<double> values = hostile_inputs(shape, dtype_of<T>(), random);
    std::vector<double> taps = hostile_weights(shape, dtype_of<T>(), random);
    if (random.one_in(6)) {
      make_whole(shape, values, taps, random);
      if (this->bias)
        for_each_index(this->bias->shape(), [&](const Dims& at) {
          (*this->bias)[at] = std::rint(99 * (*this->bias)[at]);
        });
    }
    assign(this->input, values);
    assign(this->weight, taps);
  }

  void run(const Conv2dOptions& options) {
    conv2d(this->input.view(), this->weight.view(), this->bias_view(), this->output.view(),
           options);
  }

  std::string broken_promise() const {
    if (!this->output.gaps_are_intact()) return "wrote outside the output";
    const auto values = [](const Array<T>& array) { return array.template values<double>(); };
    return test::broken_promise(shape, dtype_of<T>(), values(this->input), values(this->weight),
                                this->bias ? values(*this->bias) : std::vector<double>(),
                                values(this->output));
  }

  Case shape;
};

template <class T>
bool same_bits(const std::vector<T>& a, const std::vector<T>& b) {
  return a.size() == b.size() && std::memcmp(a.data(), b.data(), a.size() * sizeof(T)) == 0;
}

}  // namespace faltung::test
