#include "cuda/backend.h"

#include <cstdint>
#include <map>
#include <mutex>

#include "cuda/algorithms/algorithms.h"
#include "cuda/algorithms/launch.h"
#include "runtime/per_process.h"

namespace faltung::cuda {
namespace {

// The default pool gives its memory back at each synchronisation, so each call would map it anew.
class Pools {
 public:
  cudaMemPool_t of(int device) {
    const std::lock_guard lock(mutex_);
    cudaMemPool_t& pool = pools_[device];
    if (pool != nullptr) return pool;
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location.type = cudaMemLocationTypeDevice;
    properties.location.id = device;
    check(cudaMemPoolCreate(&pool, &properties), "create a memory pool");
    std::uint64_t kept_bytes = std::uint64_t{1} << 30;
    check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &kept_bytes),
          "set up a memory pool");
    return pool;
  }

 private:
  std::mutex mutex_;
  std::map<int, cudaMemPool_t> pools_;
};

void check_allocation(cudaError_t status, std::size_t bytes, int device) {
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    throw MemoryError(
        message("cannot allocate ", bytes, " bytes of scratch memory on CUDA device ", device));
  }
  check(status, "allocate scratch memory");
}

}  // namespace

bool is_built() { return true; }

int device_count() {
  int count = 0;
  if (cudaGetDeviceCount(&count) == cudaSuccess) return count;
  cudaGetLastError();
  return 0;
}

std::string device_name(int device) {
  const DeviceScope scope(device);
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, device), "read the device's name");
  return properties.name;
}

std::span<const Method> methods() { return kMethods; }

DeviceScope::DeviceScope(int device) {
  int count = 0;
  check(cudaGetDeviceCount(&count), "find a GPU with a working NVIDIA driver");
  if (device < 0 || device >= count) {
    throw DeviceError(message("there is no CUDA device ", device, "; this machine has ", count));
  }
  int current = 0;
  check(cudaGetDevice(&current), "find the current device");
  if (current == device) return;
  check(cudaSetDevice(device), "select the device");
  previous_ = current;
}

DeviceScope::~DeviceScope() {
  if (previous_ >= 0 && cudaSetDevice(previous_) != cudaSuccess) cudaGetLastError();
}

bool is_on_device(const void* address, int device) {
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, address), "look up an address");
  return attributes.type == cudaMemoryTypeManaged ||
         (attributes.type == cudaMemoryTypeDevice && attributes.device == device);
}

std::byte* allocate(std::size_t bytes, int device, void* stream) {
  void* memory = nullptr;
  check_allocation(cudaMallocFromPoolAsync(&memory, bytes, per_process<Pools>().of(device),
                                           static_cast<cudaStream_t>(stream)),
                   bytes, device);
  return static_cast<std::byte*>(memory);
}

void release(std::byte* memory, void* stream) {
  cudaFreeAsync(memory, static_cast<cudaStream_t>(stream));
}

void wait(void* stream) {
  check(cudaStreamSynchronize(static_cast<cudaStream_t>(stream)), "wait for the device");
}

Memory::Memory(std::size_t bytes) {
  int device = 0;
  check(cudaGetDevice(&device), "find the current device");
  void* memory = nullptr;
  if (bytes > 0) check_allocation(cudaMalloc(&memory, bytes), bytes, device);
  data_ = static_cast<std::byte*>(memory);
}

// cudaFree waits for the work that may still use the memory.
Memory::~Memory() {
  if (data_ != nullptr && cudaFree(data_) != cudaSuccess) cudaGetLastError();
}

void Memory::upload(const std::byte* from, std::size_t bytes) const {
  check(cudaMemcpyAsync(data_, from, bytes, cudaMemcpyHostToDevice, nullptr), "copy to the device");
  wait(nullptr);
}

void Memory::download(std::byte* to, std::size_t bytes) const {
  check(cudaMemcpyAsync(to, data_, bytes, cudaMemcpyDeviceToHost, nullptr), "copy from the device");
  wait(nullptr);
}

}  // namespace faltung::cuda
