// The floating-point mode that the library computes in.
#pragma once

#include <cfenv>

namespace faltung {

// While one lives, its thread rounds to nearest, keeps denormals and traps nothing. Otherwise the
// bits would depend on which thread took a task. The thread's own mode and flags come back after.
class StandardFloatMode {
 public:
  StandardFloatMode() {
    std::fegetenv(&own_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~StandardFloatMode() { std::fesetenv(&own_); }
  StandardFloatMode(const StandardFloatMode&) = delete;
  StandardFloatMode& operator=(const StandardFloatMode&) = delete;

 private:
  std::fenv_t own_{};
};

}  // namespace faltung
