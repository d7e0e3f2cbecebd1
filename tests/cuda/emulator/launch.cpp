// Devices, errors, and the checks that a card makes of a launch.
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <map>
#include <utility>

#include "internals.h"

namespace emulator {
namespace {

// The smallest among the cards that the project compiles for.
constexpr std::size_t kMaxThreads = 1024;
constexpr unsigned kMaxGridX = 0x7FFF'FFFF;
constexpr unsigned kMaxGridYZ = 65535;
constexpr std::size_t kPlainSharedBytes = std::size_t{48} << 10;
constexpr std::size_t kMaxSharedBytes = std::size_t{99} << 10;

int current_device = 0;
cudaError_t last_error = cudaSuccess;
std::string last_reason;
std::map<std::pair<int, const void*>, std::size_t> shared_limits;  // By device and kernel.

// Heap and stack lie far above any count or stride, and are mapped.
bool looks_like_an_address(std::uintptr_t word) {
  const auto page = static_cast<std::uintptr_t>(sysconf(_SC_PAGESIZE));
  unsigned char resident = 0;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return word >> 44 >= 5 && mincore(reinterpret_cast<void*>(word / page * page), 1, &resident) == 0;
}

bool has_foreign_pointer(std::span<const std::byte> arguments) {
  for (std::size_t at = 0; at + sizeof(void*) <= arguments.size(); at += sizeof(void*)) {
    void* word = nullptr;
    std::memcpy(static_cast<void*>(&word), arguments.data() + at, sizeof word);
    if (looks_like_an_address(reinterpret_cast<std::uintptr_t>(word)) &&
        device_of(word) != current_device)
      return true;
  }
  return false;
}

}  // namespace

cudaError_t fail(cudaError_t error, std::string reason) {
  last_reason = std::move(reason);
  return last_error = error;
}

cudaError_t allow_shared_memory(const void* kernel, int bytes) {
  if (static_cast<std::size_t>(bytes) > kMaxSharedBytes)
    return fail(cudaErrorInvalidValue, "more shared memory than the card has");
  shared_limits[{current_device, kernel}] = bytes;
  return cudaSuccess;
}

cudaError_t launch(const void* kernel, dim3 grid, dim3 block, std::size_t shared_bytes,
                   Stream* stream, std::span<const std::byte> arguments,
                   std::function<void()> thread) {
  const std::size_t threads = std::size_t{block.x} * block.y * block.z;
  if (threads == 0 || threads > kMaxThreads || block.z > 64)
    return fail(cudaErrorInvalidConfiguration, "the block's size is out of range");
  if (grid.x == 0 || grid.y == 0 || grid.z == 0 || grid.x > kMaxGridX || grid.y > kMaxGridYZ ||
      grid.z > kMaxGridYZ) {
    return fail(cudaErrorInvalidConfiguration, "the grid's size is out of range");
  }
  if (shared_bytes >
      shared_limits.try_emplace({current_device, kernel}, kPlainSharedBytes).first->second) {
    return fail(cudaErrorInvalidValue, "more shared memory than the kernel has opted in to");
  }

  if (has_foreign_pointer(arguments))
    return fail(cudaErrorIllegalAddress, "an argument points outside the current device's memory");
  return enqueue(
      stream, [=, body = std::move(thread)] { return run_grid(grid, block, shared_bytes, body); });
}

}  // namespace emulator

const char* cudaGetErrorString(cudaError_t error) {
  return error == cudaSuccess ? "no error" : emulator::last_reason.c_str();
}

cudaError_t cudaGetLastError() { return std::exchange(emulator::last_error, cudaSuccess); }

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int /*device*/) {
  *properties = {"Emulated card", 1024};
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  *count = emulator::kDevices;
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) {
  *device = emulator::current_device;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  if (device < 0 || device >= emulator::kDevices)
    return emulator::fail(cudaErrorInvalidDevice, "invalid device");
  emulator::current_device = device;
  return cudaSuccess;
}
