#include "api/filters/exponent_bands.h"

#include <array>
#include <cmath>
#include <limits>

#include "compose/io.h"

namespace faltung {
namespace {

// Of a finite value.
Band band_of(double value) {
  const double size = std::abs(value);
  return static_cast<Band>((size >= 0x1p-400 ? 1 : 0) + (size > 0x1p400 ? 1 : 0));
}

}  // namespace

std::set<Band> bands_of(const ConstView& planes) {
  if (planes.dtype != DType::float64) return {Band::ordinary};
  const Dims& shape = planes.shape;
  const Dims& strides = planes.strides;
  std::array<bool, 3> seen{};
  for (Index plane = 0; plane < shape[0] * shape[1]; ++plane) {
    for (Index y = 0; y < shape[2]; ++y) {
      const double* const row = static_cast<const double*>(planes.data) +
                                plane / shape[1] * strides[0] + plane % shape[1] * strides[1] +
                                y * strides[2];
      for (Index x = 0; x < shape[3]; ++x) {
        const double value = row[x * strides[3]];
        const bool counts = (value != 0) & std::isfinite(value);
        for (const Band band : {Band::tiny, Band::ordinary, Band::huge})
          seen[static_cast<std::size_t>(band)] |= counts & (band_of(value) == band);
      }
    }
  }
  std::set<Band> bands;
  for (std::size_t band = 0; band < seen.size(); ++band)
    if (seen[band]) bands.insert(static_cast<Band>(band));
  return bands.empty() ? std::set{Band::ordinary} : bands;
}

std::vector<double> shifted_to(Band band, const ConstView& planes) {
  std::vector<double> values(element_count(planes.shape));
  compose::Reader(planes.dtype, DType::float64)(planes, View(values.data(), planes.shape), Team(1));
  const double factor = std::ldexp(1.0, shift_of(band));
  for (double& value : values) {
    const bool is_above = std::isfinite(value) && band_of(value) > band;
    value = is_above ? std::numeric_limits<double>::quiet_NaN() : value * factor;
  }
  return values;
}

}  // namespace faltung
