// CUDA's vector types.
#pragma once

#include <cstring>

namespace emulator {

// Where traffic is counted, a copy must be one access of the whole width, as it is on a card.
#ifdef EMULATOR_COUNTS_TRAFFIC
template <class Vector>
[[gnu::always_inline]] inline void copy_whole(Vector& to, const Vector& from) {
  using Whole [[gnu::vector_size(sizeof(Vector)), gnu::may_alias]] = float;
  *reinterpret_cast<volatile Whole*>(&to) = *reinterpret_cast<const volatile Whole*>(&from);
}
// NOLINTBEGIN(bugprone-macro-parentheses): it is a type.
#define EMULATOR_COPIES(Vector)                                                              \
  [[gnu::always_inline]] Vector(const Vector& other) { emulator::copy_whole(*this, other); } \
  [[gnu::always_inline]] Vector& operator=(const Vector& other) {                            \
    emulator::copy_whole(*this, other);                                                      \
    return *this;                                                                            \
  }
// NOLINTEND(bugprone-macro-parentheses)
#else
#define EMULATOR_COPIES(Vector)
#endif

}  // namespace emulator

struct alignas(8) float2 {
  float2() = default;
  float2(float first, float second) : x(first), y(second) {}
  EMULATOR_COPIES(float2)
  float x, y;
};
struct alignas(16) double2 {
  double2() = default;
  double2(double first, double second) : x(first), y(second) {}
  EMULATOR_COPIES(double2)
  double x, y;
};
struct alignas(16) float4 {
  float4() = default;
  float4(float first, float second, float third, float last)
      : x(first), y(second), z(third), w(last) {}
  EMULATOR_COPIES(float4)
  float x, y, z, w;
};

inline float2 make_float2(float x, float y) { return {x, y}; }
inline double2 make_double2(double x, double y) { return {x, y}; }
inline float4 make_float4(float x, float y, float z, float w) { return {x, y, z, w}; }
