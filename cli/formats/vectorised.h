// Runs plain loops with the widest vectors that the compiler can give them on this processor.
#pragma once

namespace faltung::cli {

#ifdef __x86_64__

// Without FMA, so that no bit depends on the processor.
template <class Loops>
[[gnu::target("avx2"), gnu::flatten]] auto with_avx2(const Loops& loops) {
  return loops();
}

template <class Loops>
auto vectorised(const Loops& loops) {
  return __builtin_cpu_supports("avx2") ? with_avx2(loops) : loops();
}

#else

template <class Loops>
auto vectorised(const Loops& loops) {
  return loops();
}

#endif

}  // namespace faltung::cli
