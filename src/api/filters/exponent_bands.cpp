#include "api/filters/exponent_bands.h"

#include <atomic>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

#include "compose/io.h"
#include "core/arithmetic.h"

namespace faltung {
namespace {

// The band's number, or -1 for zero, or 3 for what is not finite.
int place_of(double value) {
  const auto size = [](double each) { return std::bit_cast<std::uint64_t>(each) << 1; };
  int place = -1;
  for (const double edge : {0.0, 0x1p-400, 0x1p400, std::numeric_limits<double>::max()})
    place += size(value) > size(edge) ? 1 : 0;
  return place;
}

}  // namespace

std::set<Band> bands_of(const ConstView& planes, const Team& team) {
  if (planes.dtype != DType::float64) return {Band::ordinary};
  const Dims& shape = planes.shape;
  const Dims& strides = planes.strides;
  const Index rows = shape[0] * shape[1] * shape[2];
  const Index rows_per_task = ceil_div(Index{1} << 16, shape[3]);
  std::atomic<unsigned> seen{0};
  team.for_each(ceil_div(rows, rows_per_task), [&](Index task, int /*worker*/) {
    const auto [first, count] = part_of(rows, rows_per_task, task);
    unsigned own = 0;
    for (Index y = first; y < first + count; ++y) {
      const Index plane = y / shape[2];
      const double* const row = static_cast<const double*>(planes.data) +
                                plane / shape[1] * strides[0] + plane % shape[1] * strides[1] +
                                y % shape[2] * strides[2];
      for (Index x = 0; x < shape[3]; ++x) own |= 1U << (place_of(row[x * strides[3]]) + 1);
    }
    seen |= own;
  });
  std::set<Band> bands;
  for (const Band band : {Band::tiny, Band::ordinary, Band::huge})
    if ((seen >> (static_cast<int>(band) + 1) & 1) != 0) bands.insert(band);
  return bands.empty() ? std::set{Band::ordinary} : bands;
}

std::vector<double> shifted_to(Band band, const ConstView& planes) {
  std::vector<double> values(element_count(planes.shape));
  compose::Reader(planes.dtype, DType::float64)(planes, View(values.data(), planes.shape), Team(1));
  const double factor = std::ldexp(1.0, shift_of(band));
  for (double& value : values) {
    const bool is_above = std::isfinite(value) && place_of(value) > static_cast<int>(band);
    value = is_above ? std::numeric_limits<double>::quiet_NaN() : value * factor;
  }
  return values;
}

}  // namespace faltung
