// Device memory: exactly the size asked for, undefined at first, and closed to the host.
#include <cstdlib>
#include <map>
#include <vector>

#include "internals.h"
#include "sanitizer.h"

namespace emulator {

struct Pool {
  int device;
};

namespace {

constexpr std::size_t kCapacity = std::size_t{4} << 30;

struct Allocation {
  std::size_t bytes;
  int device;
};

std::map<const std::byte*, Allocation>& allocations() {
  static std::map<const std::byte*, Allocation> all;
  return all;
}

cudaError_t allocate(void** memory, std::size_t bytes, int device) {
  if (is_capturing()) return fail(cudaErrorStreamCaptureUnsupported, "allocation during a capture");
  if (bytes > kCapacity) return fail(cudaErrorMemoryAllocation, "out of memory");
  std::byte* start = allocate_undefined(bytes, 256);
  forbid(start, bytes);
  allocations()[start] = {bytes, device};
  *memory = start;
  return cudaSuccess;
}

cudaError_t free_now(void* memory) {
  const auto found = allocations().find(static_cast<std::byte*>(memory));
  if (found == allocations().end()) return fail(cudaErrorInvalidValue, "not a device allocation");
  permit(memory, found->second.bytes);
  allocations().erase(found);
  std::free(memory);
  return cudaSuccess;
}

}  // namespace

std::byte* allocate_undefined(std::size_t bytes, std::size_t alignment) {
  void* memory = nullptr;
  if (posix_memalign(&memory, alignment, bytes) != 0) std::abort();
  return static_cast<std::byte*>(std::memset(memory, 0xFF, bytes));
}

DeviceAccess::DeviceAccess() {
  for (const auto& [start, allocation] : allocations()) permit(start, allocation.bytes);
}

DeviceAccess::~DeviceAccess() {
  for (const auto& [start, allocation] : allocations()) forbid(start, allocation.bytes);
}

int device_of(const void* address) {
  auto found = allocations().upper_bound(static_cast<const std::byte*>(address));
  if (found == allocations().begin()) return -1;
  --found;
  return std::less<const void*>()(address, found->first + found->second.bytes)
             ? found->second.device
             : -1;
}

}  // namespace emulator

using emulator::device_of;

cudaError_t cudaMalloc(void** memory, std::size_t bytes) {
  int device = 0;
  cudaGetDevice(&device);
  return emulator::allocate(memory, bytes, device);
}

cudaError_t cudaFree(void* memory) {
  const cudaError_t status = emulator::synchronise_all();
  return status == cudaSuccess ? emulator::free_now(memory) : status;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  const bool upload = kind == cudaMemcpyHostToDevice;
  if ((device_of(to) >= 0) != upload || (device_of(from) >= 0) == upload) {
    return emulator::fail(cudaErrorInvalidValue, "a copy mixes up host and device");
  }
  // As on a card, ordinary host memory is read before the call returns.
  const auto* first = static_cast<const std::byte*>(from);
  const std::vector<std::byte> staged(first, first + (upload ? bytes : 0));
  return emulator::enqueue(stream, [=] {
    const emulator::DeviceAccess access;
    std::memcpy(to, upload ? staged.data() : from, bytes);
    return cudaSuccess;
  });
}

cudaError_t cudaMemsetAsync(void* to, int byte, std::size_t bytes, cudaStream_t stream) {
  return emulator::enqueue(stream, [=] {
    const emulator::DeviceAccess access;
    std::memset(to, byte, bytes);
    return cudaSuccess;
  });
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* address) {
  const int device = device_of(address);
  *attributes = {device < 0 ? cudaMemoryTypeUnregistered : cudaMemoryTypeDevice, device};
  return cudaSuccess;
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* properties) {
  static emulator::Pool pools[emulator::kDevices] = {{0}, {1}};
  *pool = &pools[properties->location.id];
  return cudaSuccess;
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t /*pool*/, cudaMemPoolAttr /*attribute*/,
                                    void* /*value*/) {
  return cudaSuccess;
}

cudaError_t cudaMallocFromPoolAsync(void** memory, std::size_t bytes, cudaMemPool_t pool,
                                    cudaStream_t /*stream*/) {
  return emulator::allocate(memory, bytes, pool->device);
}

cudaError_t cudaFreeAsync(void* memory, cudaStream_t stream) {
  return emulator::enqueue(stream, [memory] { return emulator::free_now(memory); });
}
