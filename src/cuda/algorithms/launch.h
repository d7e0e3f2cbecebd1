// Starts a schedule's kernels on the caller's stream.
#pragma once

#include <cuda_runtime.h>

#include <limits>

#include "cuda/schedules/model.h"
#include "faltung/error.h"
#include "runtime/message.h"

namespace faltung::cuda {

inline void check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Reported here, so it should not surface again in the caller's own checks.
  throw DeviceError(message("cannot ", action, " (CUDA says: ", cudaGetErrorString(status), ")"));
}

// For timing each kernel: told of each launch that this thread has queued.
inline thread_local void (*after_launch)(const Grid&, const Work&) = nullptr;

struct Launcher {
  void* stream;

  template <class Args>
  void operator()(void (*kernel)(Args), const Grid& grid, Args args, const Work& work) const {
    if (grid.blocks > std::numeric_limits<int>::max()) {
      throw DeviceError(message("the ", work.name, " needs ", grid.blocks,
                                " blocks, more than a GPU can launch"));
    }
    check(allow_shared_memory(kernel, grid), "reserve shared memory");
    void* arguments[] = {&args};
    check(cudaLaunchKernel(kernel, dim3(grid.blocks, grid.rows), dim3(grid.threads), arguments,
                           grid.shared_bytes, static_cast<cudaStream_t>(stream)),
          "launch a kernel");
    if (after_launch != nullptr) after_launch(grid, work);
  }
};

}  // namespace faltung::cuda
