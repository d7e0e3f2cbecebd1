// The emulator fails the kernels and launches that a card would, and passes their sound twins.
#include <cuda_pipeline_primitives.h>
#include <gtest/gtest.h>

#include <numeric>
#include <vector>

#include "cuda/kernels/device.cuh"

namespace faltung::cuda {
namespace {

constexpr int kThreads = 128;
constexpr std::size_t kBytes = kThreads * sizeof(float);

struct Args {
  float* data;
  int fault;  // 0 for the sound twin.
};

class Emulator : public testing::Test {
 protected:
  void SetUp() override {
    std::iota(host.begin(), host.end(), 0.0F);
    ASSERT_EQ(cudaMalloc(reinterpret_cast<void**>(&device), kBytes), cudaSuccess);
    ASSERT_EQ(cudaMemcpyAsync(device, host.data(), kBytes, cudaMemcpyHostToDevice, nullptr),
              cudaSuccess);
  }
  void TearDown() override { cudaFree(device); }

  static cudaError_t launch(void (*kernel)(Args), Args args, dim3 grid = 1, dim3 block = kThreads,
                            std::size_t shared = kBytes) {
    void* arguments[] = {&args};
    return cudaLaunchKernel(kernel, grid, block, arguments, shared);
  }

  std::vector<float> run(void (*kernel)(Args), int fault) {
    EXPECT_EQ(launch(kernel, {device, fault}), cudaSuccess);
    std::vector<float> result(kThreads);
    cudaMemcpyAsync(result.data(), device, kBytes, cudaMemcpyDeviceToHost, nullptr);
    EXPECT_EQ(cudaStreamSynchronize(nullptr), cudaSuccess);
    cudaMemcpyAsync(device, host.data(), kBytes, cudaMemcpyHostToDevice, nullptr);
    return result;
  }

  std::vector<float> host = std::vector<float>(kThreads);
  float* device = nullptr;
};
using EmulatorDeathTest = Emulator;

__global__ void reverse(Args args) {
  shared_memory<float>()[thread_index()] = args.data[thread_index()];
  if (args.fault == 0) __syncthreads();
  if (args.fault == 1) __syncwarp();
  args.data[thread_index()] = shared_memory<float>()[kThreads - 1 - thread_index()];
}

TEST_F(Emulator, MissingBarrier) {
  const std::vector<float> reversed(host.rbegin(), host.rend());
  for (unsigned seed = 0; seed < 10; ++seed) {
    emulator::set_seed(seed);
    EXPECT_EQ(run(reverse, 0), reversed);
    EXPECT_NE(run(reverse, 1), reversed);
    EXPECT_NE(run(reverse, 2), reversed);
  }
}

__global__ void copy_through_shared(Args args) {
  float* own = shared_memory<float>() + thread_index();
  __pipeline_memcpy_async(own, args.data + thread_index(), sizeof(float));
  __pipeline_commit();
  __pipeline_wait_prior(args.fault);
  args.data[thread_index()] = *own;
}

TEST_F(Emulator, CopyThatWasNotWaitedFor) {
  EXPECT_EQ(run(copy_through_shared, 0), host);
  EXPECT_TRUE(std::isnan(run(copy_through_shared, 1)[0]));
}

__global__ void read_shared(Args args) {
  args.data[thread_index()] = shared_memory<float>()[thread_index() + args.fault];
}

TEST_F(EmulatorDeathTest, ReadPastSharedMemory) {
  EXPECT_TRUE(std::isnan(run(read_shared, 0)[0])) << "shared memory starts undefined";
  EXPECT_DEATH(run(read_shared, 1), "heap-buffer-overflow");
}

__global__ void read_vector(Args args) {
  if (thread_index() != 0) return;
  const float4 vector = *reinterpret_cast<const float4*>(args.data + 4 + args.fault);
  args.data[0] = vector.x + vector.w;
}

TEST_F(EmulatorDeathTest, MisalignedVectorLoad) {
  EXPECT_EQ(run(read_vector, 0)[0], 11);
  EXPECT_DEATH(run(read_vector, 1), "misaligned address");
}

TEST_F(EmulatorDeathTest, ReadPastDeviceMemory) {
  EXPECT_DEATH(run(read_vector, kThreads - 4), "heap-buffer-overflow");
}

TEST_F(EmulatorDeathTest, HostReadsDeviceMemory) {
  EXPECT_DEATH(host[0] = *device, "use-after-poison");
}

__global__ void nothing(Args /*args*/) {}

TEST_F(Emulator, OversizedLaunch) {
  const Args args{device, 0};
  EXPECT_EQ(launch(nothing, args, 1, 1024), cudaSuccess);
  EXPECT_EQ(launch(nothing, args, 1, 1025), cudaErrorInvalidConfiguration);
  EXPECT_EQ(launch(nothing, args, {1, 65536}), cudaErrorInvalidConfiguration);
  EXPECT_EQ(launch(nothing, args, 0), cudaErrorInvalidConfiguration);
  EXPECT_EQ(launch(nothing, args, 1, 1, 48 * 1024 + 1), cudaErrorInvalidValue);
  EXPECT_EQ(cudaFuncSetAttribute(nothing, cudaFuncAttributeMaxDynamicSharedMemorySize, 100 * 1024),
            cudaErrorInvalidValue);
  EXPECT_EQ(cudaFuncSetAttribute(nothing, cudaFuncAttributeMaxDynamicSharedMemorySize, 99 * 1024),
            cudaSuccess);
  EXPECT_EQ(launch(nothing, args, 1, 1, 99 * 1024), cudaSuccess);
}

TEST_F(Emulator, HostPointerInALaunch) {
  EXPECT_EQ(launch(nothing, {host.data(), 0}), cudaErrorIllegalAddress);
  EXPECT_EQ(cudaMemcpyAsync(host.data(), device, kBytes, cudaMemcpyHostToDevice, nullptr),
            cudaErrorInvalidValue);
}

TEST_F(Emulator, WorkWaitsForASynchronisation) {
  std::vector<float> result(kThreads);
  cudaMemcpyAsync(result.data(), device, kBytes, cudaMemcpyDeviceToHost, nullptr);
  EXPECT_NE(result, host);
  cudaStreamSynchronize(nullptr);
  EXPECT_EQ(result, host);
}

}  // namespace
}  // namespace faltung::cuda
