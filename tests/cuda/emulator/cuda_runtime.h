// Takes the place of CUDA's header, so that the host compiler builds the real kernels and the real
// launch code, and they run on the CPU. It has only what the project uses. docs/gpu.md lists what
// it catches.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <span>
#include <utility>

#include "vectors.h"

// NOLINTBEGIN(bugprone-reserved-identifier): these are CUDA's names.

#define __global__
#define __device__
#define __host__
#define __forceinline__ inline
#define __launch_bounds__(...)

struct dim3 {
  dim3(unsigned width = 1, unsigned height = 1, unsigned depth = 1)
      : x(width), y(height), z(depth) {}
  unsigned x, y, z;
};

enum cudaError_t {
  cudaSuccess,
  cudaErrorInvalidValue,
  cudaErrorMemoryAllocation,
  cudaErrorInvalidConfiguration,
  cudaErrorInvalidDevice,
  cudaErrorIllegalAddress,
  cudaErrorLaunchFailure,
  cudaErrorStreamCaptureUnsupported,
};
enum cudaFuncAttribute { cudaFuncAttributeMaxDynamicSharedMemorySize };
enum cudaMemcpyKind { cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost };
enum cudaMemoryType { cudaMemoryTypeUnregistered, cudaMemoryTypeDevice, cudaMemoryTypeManaged };
enum cudaMemAllocationType { cudaMemAllocationTypePinned };
enum cudaMemLocationType { cudaMemLocationTypeDevice };
enum cudaMemPoolAttr { cudaMemPoolAttrReleaseThreshold };
enum cudaStreamCaptureMode { cudaStreamCaptureModeGlobal };
inline constexpr unsigned cudaStreamNonBlocking = 1;

struct cudaPointerAttributes {
  cudaMemoryType type;
  int device;
};
struct cudaMemPoolProps {
  cudaMemAllocationType allocType;
  struct {
    cudaMemLocationType type;
    int id;
  } location;
};

namespace emulator {

struct Stream;
struct Graph;
struct Pool;
struct Event;

// Those of the thread that is running. Kernels run on one host thread.
inline dim3 thread_index;
inline dim3 block_index;

void* shared_memory();
void synchronise_block();
void synchronise_warp();

// Each thread of a whole warp gives a few words, and sees those of all.
using Words = std::array<std::uint32_t, 6>;
const std::array<Words, 32>& exchange(const Words& own);

enum class Factors { tf32, f16, bf16 };
void mma(Factors factors, float (&d)[4], const unsigned (&a)[4], const unsigned (&b)[2]);

// Copies to shared memory take effect only when they are waited for.
void copy_later(void* to, const void* from, std::size_t bytes);
void commit_copies();
void await_copies(std::size_t groups_left);

// Seeds the order in which threads and blocks run.
void set_seed(unsigned seed);

cudaError_t allow_shared_memory(const void* kernel, int bytes);
cudaError_t launch(const void* kernel, dim3 grid, dim3 block, std::size_t shared_bytes,
                   Stream* stream, std::span<const std::byte> arguments,
                   std::function<void()> thread);

}  // namespace emulator

using cudaStream_t = emulator::Stream*;
using cudaGraph_t = emulator::Graph*;
using cudaGraphExec_t = emulator::Graph*;
using cudaEvent_t = emulator::Event*;
using cudaMemPool_t = emulator::Pool*;

#define threadIdx emulator::thread_index
#define blockIdx emulator::block_index

inline void __syncthreads() { emulator::synchronise_block(); }
inline void __syncwarp() { emulator::synchronise_warp(); }

template <class T>
T __shfl_sync(unsigned /*lanes*/, T value, int lane) {
  emulator::Words own{};
  std::memcpy(own.data(), &value, sizeof value);
  std::memcpy(&value, emulator::exchange(own).at(lane).data(), sizeof value);
  return value;
}
template <class T>
T __shfl_xor_sync(unsigned lanes, T value, int bits) {
  return __shfl_sync(lanes, value, static_cast<int>(threadIdx.x % 32) ^ bits);
}
inline unsigned __ballot_sync(unsigned /*lanes*/, int vote) {
  unsigned bits = 0;
  for (int lane = 0; const emulator::Words& each : emulator::exchange({vote != 0 ? 1U : 0U}))
    bits |= each[0] << lane++;
  return bits;
}
inline unsigned __reduce_max_sync(unsigned /*lanes*/, unsigned value) {
  for (const emulator::Words& each : emulator::exchange({value})) value = std::max(value, each[0]);
  return value;
}

inline int __ffs(int bits) { return __builtin_ffs(bits); }
inline int __clz(int bits) { return std::countl_zero(static_cast<unsigned>(bits)); }
inline int __popc(unsigned bits) { return std::popcount(bits); }

template <class T>
T __ldg(const T* address) {
  return *address;
}

inline unsigned __float_as_uint(float value) { return std::bit_cast<unsigned>(value); }
inline float __uint_as_float(unsigned bits) { return std::bit_cast<float>(bits); }

inline int __double2hiint(double value) {
  return static_cast<int>(std::bit_cast<std::uint64_t>(value) >> 32);
}
inline int __double2loint(double value) {
  return static_cast<int>(std::bit_cast<std::uint64_t>(value));
}
inline double __hiloint2double(int high, int low) {
  return std::bit_cast<double>(static_cast<std::uint64_t>(high) << 32 | static_cast<unsigned>(low));
}

inline unsigned atomicOr(unsigned* address, unsigned bits) {
  return std::exchange(*address, *address | bits);
}

// NOLINTEND(bugprone-reserved-identifier)

template <class Args>
cudaError_t cudaFuncSetAttribute(void (*kernel)(Args), cudaFuncAttribute /*attribute*/, int bytes) {
  return emulator::allow_shared_memory(reinterpret_cast<const void*>(kernel), bytes);
}

template <class Args>
cudaError_t cudaLaunchKernel(void (*kernel)(Args), dim3 grid, dim3 block, void** arguments,
                             std::size_t shared_bytes = 0, cudaStream_t stream = nullptr) {
  Args args = *static_cast<const Args*>(arguments[0]);
#if __has_builtin(__builtin_clear_padding)
  __builtin_clear_padding(&args);
  const auto searched = std::as_bytes(std::span(&args, 1));
#else
  const std::span<const std::byte> searched;  // Leftovers in the padding would look like pointers.
#endif
  static_assert(sizeof(Args) <= 4096, "a card takes no larger arguments");
  return emulator::launch(reinterpret_cast<const void*>(kernel), grid, block, shared_bytes, stream,
                          searched, [kernel, args] { kernel(args); });
}

const char* cudaGetErrorString(cudaError_t error);
cudaError_t cudaGetLastError();

struct cudaDeviceProp {
  char name[256];
  int l2CacheSize;
};

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device);
cudaError_t cudaGetDeviceCount(int* count);
cudaError_t cudaGetDevice(int* device);
cudaError_t cudaSetDevice(int device);

cudaError_t cudaMalloc(void** memory, std::size_t bytes);
cudaError_t cudaFree(void* memory);
cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream);
cudaError_t cudaMemsetAsync(void* to, int byte, std::size_t bytes, cudaStream_t stream);
cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* address);
cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* properties);
cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, cudaMemPoolAttr attribute, void* value);
cudaError_t cudaMallocFromPoolAsync(void** memory, std::size_t bytes, cudaMemPool_t pool,
                                    cudaStream_t stream);
cudaError_t cudaFreeAsync(void* memory, cudaStream_t stream);

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags);
cudaError_t cudaStreamDestroy(cudaStream_t stream);
cudaError_t cudaStreamSynchronize(cudaStream_t stream);
cudaError_t cudaEventCreate(cudaEvent_t* event);
cudaError_t cudaEventDestroy(cudaEvent_t event);
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream);
cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end);
cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode);
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph);
cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                 unsigned long long flags);
cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream);
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable);
cudaError_t cudaGraphDestroy(cudaGraph_t graph);
