// What a call may borrow from its caller.
#pragma once

#include <cstddef>
#include <span>

#include "faltung/threads.h"

namespace faltung {

// Fields are only ever appended, so designated initialisers keep compiling.
struct Resources {
  // At least Plan::workspace_bytes(), on the arrays' device, at any alignment.
  std::span<std::byte> workspace = {};
  // For arrays on the CPU.
  ThreadPool* pool = nullptr;
  // For arrays on a CUDA device: the cudaStream_t to queue the work on. The call does not wait.
  void* stream = nullptr;
};

}  // namespace faltung
