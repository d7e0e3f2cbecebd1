// From a run-time element type to a template. Each calls action(T()) for the T that `dtype` names.
#pragma once

#include <cstdint>

#include "faltung/half.h"
#include "faltung/view.h"

namespace faltung {

constexpr bool is_real(DType dtype) { return dtype == DType::float32 || dtype == DType::float64; }

constexpr bool is_integer(DType dtype) {
  return !is_real(dtype) && dtype != DType::float16 && dtype != DType::bfloat16;
}

template <class Action>
auto with_real_type(DType dtype, const Action& action) {
  return dtype == DType::float32 ? action(0.0F) : action(0.0);
}

// The types that gray conversion takes.
template <class Action>
auto with_pixel_type(DType dtype, const Action& action) {
  if (dtype == DType::uint8) return action(std::uint8_t{});
  if (dtype == DType::uint16) return action(std::uint16_t{});
  return with_real_type(dtype, action);
}

template <class Action>
auto with_type(DType dtype, const Action& action) {
  if (dtype == DType::int8) return action(std::int8_t{});
  if (dtype == DType::int16) return action(std::int16_t{});
  if (dtype == DType::int32) return action(std::int32_t{});
  if (dtype == DType::uint32) return action(std::uint32_t{});
  if (dtype == DType::int64) return action(std::int64_t{});
  if (dtype == DType::uint64) return action(std::uint64_t{});
  if (dtype == DType::float16) return action(Float16{});
  if (dtype == DType::bfloat16) return action(BFloat16{});
  return with_pixel_type(dtype, action);
}

}  // namespace faltung
