// Device memory that is filled from a file, or saved to one.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <vector>

namespace faltung::test {

struct DeviceFile {
  explicit DeviceFile(std::size_t size) : bytes(size) { cudaMalloc(&start, bytes); }
  explicit DeviceFile(const char* path) : DeviceFile(std::filesystem::file_size(path)) {
    std::vector<char> content(bytes);
    std::ifstream(path, std::ios::binary).read(content.data(), static_cast<std::streamsize>(bytes));
    cudaMemcpyAsync(start, content.data(), bytes, cudaMemcpyHostToDevice, nullptr);
    cudaStreamSynchronize(nullptr);
  }
  DeviceFile(const DeviceFile&) = delete;
  DeviceFile& operator=(const DeviceFile&) = delete;
  ~DeviceFile() { cudaFree(start); }

  std::uintptr_t address() const { return reinterpret_cast<std::uintptr_t>(start); }

  // Returns an exit status.
  int save(const char* path) const {
    std::vector<char> content(bytes);
    cudaMemcpyAsync(content.data(), start, bytes, cudaMemcpyDeviceToHost, nullptr);
    if (cudaStreamSynchronize(nullptr) != cudaSuccess) return 1;
    std::ofstream(path, std::ios::binary)
        .write(content.data(), static_cast<std::streamsize>(bytes));
    return 0;
  }

  void* start = nullptr;
  std::size_t bytes;
};

}  // namespace faltung::test
