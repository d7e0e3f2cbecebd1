// The emulator is always built with AddressSanitizer, whose checks are part of what it does.
#pragma once

#include <sanitizer/asan_interface.h>
#include <sanitizer/common_interface_defs.h>

namespace emulator {

inline constexpr auto start_switch = __sanitizer_start_switch_fiber;
inline constexpr auto finish_switch = __sanitizer_finish_switch_fiber;
inline constexpr auto forbid = __asan_poison_memory_region;
inline constexpr auto permit = __asan_unpoison_memory_region;

}  // namespace emulator
