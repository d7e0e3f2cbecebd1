// From a run-time element type to a template.
#pragma once

#include <cstdint>

#include "faltung/view.h"

namespace faltung {

// Calls action(T()) for the T that `dtype` names.
template <class Action>
void with_type(DType dtype, const Action& action) {
  if (dtype == DType::float32) return action(0.0F);
  if (dtype == DType::float64) return action(0.0);
  if (dtype == DType::uint8) return action(std::uint8_t{0});
  action(std::uint16_t{0});
}

}  // namespace faltung
