// Questions about the values of a user's array.
#pragma once

#include "core/arithmetic.h"

namespace faltung::cpu {

// Whether `count` values that are `step` apart are all finite.
template <class T>
using AllFinite = bool (*)(const T* values, Index step, Index count);

// For float and double.
template <class T>
AllFinite<T> all_finite_kernel();

}  // namespace faltung::cpu
