// AddressSanitizer's checks are part of what the emulator does. Only the build that counts traffic
// goes without.
#pragma once

#ifdef EMULATOR_COUNTS_TRAFFIC
namespace emulator {

inline constexpr auto start_switch = [](auto... /*ignored*/) {};
inline constexpr auto finish_switch = start_switch;
inline constexpr auto forbid = start_switch;
inline constexpr auto permit = start_switch;

}  // namespace emulator
#else
#include <sanitizer/asan_interface.h>
#include <sanitizer/common_interface_defs.h>

namespace emulator {

inline constexpr auto start_switch = __sanitizer_start_switch_fiber;
inline constexpr auto finish_switch = __sanitizer_finish_switch_fiber;
inline constexpr auto forbid = __asan_poison_memory_region;
inline constexpr auto permit = __asan_unpoison_memory_region;

}  // namespace emulator
#endif
