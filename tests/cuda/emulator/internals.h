// What the emulator's parts ask of each other.
#pragma once

#include <string>

#include "cuda_runtime.h"

namespace emulator {

inline constexpr int kDevices = 2;

// Records why, for cudaGetErrorString() and cudaGetLastError().
cudaError_t fail(cudaError_t error, std::string reason);

// Runs every block of a launch. Fails if their barriers do not match.
cudaError_t run_grid(dim3 grid, dim3 block, std::size_t shared_bytes,
                     const std::function<void()>& thread);

// Follows the kernels that run while it is set.
class Observer {
 public:
  virtual ~Observer() = default;
  virtual bool wants_block(std::size_t index) = 0;
  virtual void on_copy(const void* to, const void* from, std::size_t bytes, const void* site) = 0;
  // One warp has run from one barrier to the next.
  virtual void after_stretch() = 0;
};
inline Observer* observer = nullptr;

// Work runs only when its stream is synchronised.
cudaError_t enqueue(Stream* stream, std::function<cudaError_t()> work);
cudaError_t synchronise_all();
bool is_capturing();

// Device memory is out of bounds for the host, except while one of these lives.
struct DeviceAccess {
  DeviceAccess();
  ~DeviceAccess();
  DeviceAccess(const DeviceAccess&) = delete;
  DeviceAccess& operator=(const DeviceAccess&) = delete;
};

// -1 for any other address.
int device_of(const void* address);

// NaNs in every floating-point type, at this alignment and with nothing to spare at the end.
std::byte* allocate_undefined(std::size_t bytes, std::size_t alignment);

}  // namespace emulator
