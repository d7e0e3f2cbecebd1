// Which sanitizers this build has. GCC and Clang say so differently.
#pragma once

#ifdef __has_feature
#define FALTUNG_HAS_FEATURE(name) __has_feature(name)
#else
#define FALTUNG_HAS_FEATURE(name) 0
#endif

#if defined(__SANITIZE_ADDRESS__) || FALTUNG_HAS_FEATURE(address_sanitizer)
#define FALTUNG_ASAN 1
#else
#define FALTUNG_ASAN 0
#endif

namespace faltung::test {

#if defined(__SANITIZE_THREAD__) || FALTUNG_HAS_FEATURE(thread_sanitizer)
inline constexpr bool kThreadSanitizer = true;
#else
inline constexpr bool kThreadSanitizer = false;
#endif

inline constexpr bool kSanitized = kThreadSanitizer || FALTUNG_ASAN != 0;

}  // namespace faltung::test
