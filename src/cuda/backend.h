// All that the layers above know of CUDA. no_cuda.cpp stands in where it is not built.
// A stream is a cudaStream_t. Only wait() and Memory wait for the device. Failures throw
// DeviceError.
#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "core/algorithm.h"
#include "core/gray_problem.h"

namespace faltung::cuda {

bool is_built();

// 0 without a driver. Creates no context.
int device_count();

std::string device_name(int device);

// Planning needs no device.
std::span<const Method> methods();

// Makes a device current while it lives. What follows needs one.
class DeviceScope {
 public:
  explicit DeviceScope(int device);
  ~DeviceScope();  // NOLINT(performance-trivially-destructible): only in the stand-in.
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;

 private:
  [[maybe_unused]] int previous_ = -1;
};

bool is_on_device(const void* address, int device);

// Device memory for the work that is queued on `stream` between the two calls. Throws MemoryError.
std::byte* allocate(std::size_t bytes, int device, void* stream);
void release(std::byte* memory, void* stream);

void wait(void* stream);

// Device memory that outlives a call. Throws MemoryError.
class Memory {
 public:
  explicit Memory(std::size_t bytes);
  ~Memory();  // NOLINT(performance-trivially-destructible): only in the stand-in.
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;

  std::byte* data() const { return data_; }
  void upload(const std::byte* from, std::size_t bytes) const;
  void download(std::byte* to, std::size_t bytes) const;

 private:
  std::byte* data_ = nullptr;
};

// The result overlaps nothing.
void convert_to_gray(const GrayProblem& problem, void* stream);
// It converts, as a convolution's last step does. From a null address it copies zeros.
void copy_elements(const ConstView& from, const View& to, void* stream);

}  // namespace faltung::cuda
