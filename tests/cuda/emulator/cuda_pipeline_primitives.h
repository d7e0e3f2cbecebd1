// Takes the place of CUDA's header for asynchronous copies to shared memory.
#pragma once

#include "cuda_runtime.h"

// NOLINTBEGIN(bugprone-reserved-identifier): these are CUDA's names.
inline void __pipeline_memcpy_async(void* to, const void* from, std::size_t bytes) {
  emulator::copy_later(to, from, bytes);
}
inline void __pipeline_commit() { emulator::commit_copies(); }
inline void __pipeline_wait_prior(std::size_t groups) { emulator::await_copies(groups); }
// NOLINTEND(bugprone-reserved-identifier)
