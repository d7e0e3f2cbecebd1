// How an exported submission starts its kernels: in the default queue, as KernelBot's rules ask.
#pragma once

#include <stdexcept>

#include "cuda/schedules/model.h"

namespace faltung::cuda {

struct Start {
  template <class Args>
  void operator()(void (*kernel)(Args), const Grid& grid, Args args, const Work& /*work*/) const {
    void* arguments[] = {&args};
    cudaError_t status = allow_shared_memory(kernel, grid);
    if (status == cudaSuccess) {
      status = cudaLaunchKernel(kernel, dim3(grid.blocks, grid.rows), dim3(grid.threads), arguments,
                                grid.shared_bytes);
    }
    if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
  }
};

}  // namespace faltung::cuda
