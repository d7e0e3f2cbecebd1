// For tests that run on a real card as well as in the emulator.
#pragma once

#include <cuda_runtime.h>

#include <stdexcept>
#include <string>

#include "support/cases.h"

namespace faltung::test {

inline void require(bool holds, const std::string& otherwise) {
  if (!holds) throw std::runtime_error(otherwise);
}

inline void require_success(cudaError_t status) {
  require(status == cudaSuccess, cudaGetErrorString(status));
}

// Not the default stream, and not ordered against it, so work that strays there is caught.
inline cudaStream_t test_stream() {
  static cudaStream_t stream = nullptr;
  if (stream == nullptr) require_success(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

class DeviceMemory {
 public:
  explicit DeviceMemory(std::size_t bytes) : bytes_(bytes) {
    if (bytes > 0) require_success(cudaMalloc(&start_, bytes));
  }
  ~DeviceMemory() {
    if (start_ != nullptr) cudaFree(start_);
  }
  DeviceMemory(const DeviceMemory&) = delete;
  DeviceMemory& operator=(const DeviceMemory&) = delete;

  std::span<std::byte> bytes() const { return {static_cast<std::byte*>(start_), bytes_}; }

 private:
  void* start_ = nullptr;
  std::size_t bytes_;
};

// A copy of a host array on the current device, gaps and all.
template <class T>
class Mirror {
 public:
  explicit Mirror(Array<T>& host) : host_(host), memory_(host.memory().size_bytes()) {
    require_success(cudaGetDevice(&device_));
    upload();
  }

  View view() const {
    View view = host_.view();
    view.data = reinterpret_cast<T*>(memory_.bytes().data()) +
                (static_cast<T*>(view.data) - host_.memory().data());
    view.device = Device::cuda(device_);
    return view;
  }

  void upload() const {
    copy(memory_.bytes().data(), host_.memory().data(), cudaMemcpyHostToDevice);
  }
  void download() const {
    copy(host_.memory().data(), memory_.bytes().data(), cudaMemcpyDeviceToHost);
  }

 private:
  void copy(void* to, const void* from, cudaMemcpyKind kind) const {
    require_success(cudaMemcpyAsync(to, from, memory_.bytes().size(), kind, test_stream()));
    require_success(cudaStreamSynchronize(test_stream()));
  }

  Array<T>& host_;
  DeviceMemory memory_;
  int device_ = 0;
};

template <class T>
struct DeviceData {
  explicit DeviceData(Data<T>& data)
      : host(data), input(data.input), weight(data.weight), output(data.output) {
    if (data.bias) bias.emplace(*data.bias);
  }

  std::optional<ConstView> bias_view() const {
    return bias ? std::optional<ConstView>(bias->view()) : std::nullopt;
  }

  // Checks the output, and then spoils it for the next run.
  void require_right(const std::string& what) {
    output.download();
    const std::string fault = host.fault();
    require(fault.empty(), what + ": " + fault);
    for (T& value : host.output.memory()) value = std::numeric_limits<T>::quiet_NaN();
    output.upload();
  }

  Data<T>& host;
  Mirror<T> input;
  Mirror<T> weight;
  std::optional<Mirror<T>> bias;
  Mirror<T> output;
};

}  // namespace faltung::test
