// The floating-point mode that the library computes in.
#pragma once

#if defined(__x86_64__)
#include <xmmintrin.h>
#else
#include <cfenv>
#endif

namespace faltung {

// While one lives, its thread rounds to nearest, keeps denormals and traps nothing. Otherwise the
// bits would depend on which thread took a task. The thread's own mode and flags come back after.
class StandardFloatMode {
 public:
  StandardFloatMode(const StandardFloatMode&) = delete;
  StandardFloatMode& operator=(const StandardFloatMode&) = delete;

#if defined(__x86_64__)
  // <cfenv> would also save the unused x87 unit, which takes a tenth of a small call.
  StandardFloatMode() {
    if ((own_ & ~kFlags) != kStandard) _mm_setcsr(kStandard);
  }
  ~StandardFloatMode() {
    if (_mm_getcsr() != own_) _mm_setcsr(own_);
  }

 private:
  static constexpr unsigned kFlags = _MM_EXCEPT_MASK;
  static constexpr unsigned kStandard = _MM_MASK_MASK;
  unsigned own_ = _mm_getcsr();
#ifdef __MINGW32__
  // Its logarithms and powers do use that unit.
  struct X87 {
    X87() { asm volatile("fnstenv %0\n fninit" : "=m"(state)); }
    ~X87() { asm volatile("fldenv %0" : : "m"(state)); }
    char state[28];
  } x87_;
#endif
#else
  StandardFloatMode() {
    std::fegetenv(&own_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~StandardFloatMode() { std::fesetenv(&own_); }

 private:
  std::fenv_t own_{};
#endif
};

// While one lives, results below the normal range become zero on x86, where Intel's processors take
// a hundred times as long to make them. Denormal operands still count.
class FlushedResults {
 public:
  FlushedResults(const FlushedResults&) = delete;
  FlushedResults& operator=(const FlushedResults&) = delete;

#if defined(__x86_64__)
  FlushedResults() { _mm_setcsr(own_ | _MM_FLUSH_ZERO_ON); }
  ~FlushedResults() { _mm_setcsr(own_); }

 private:
  unsigned own_ = _mm_getcsr();
#else
  FlushedResults() = default;
  ~FlushedResults() = default;
#endif
};

}  // namespace faltung
