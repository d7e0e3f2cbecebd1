// Questions about the values of an array of any type, on the CPU.
#pragma once

#include <cmath>

#include "faltung/view.h"

namespace faltung {

struct TapSizes {
  double total = 0;  // Of their magnitudes. Not finite if any tap is not.
  bool whole = true;
  bool positive = false;  // Whether any is.
  bool negative = false;
  double least = HUGE_VAL;  // Of the magnitudes other than zero.
};

TapSizes measure_sizes(const ConstView& kernel);

// Whether every magnitude is below `limit`. Reads no further than it must, and nothing if the type
// settles it.
bool all_below(const ConstView& array, double limit);

}  // namespace faltung
