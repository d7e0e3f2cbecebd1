// Stands in for the CUDA back end where nvcc was not found.
#include "cuda/backend.h"
#include "faltung/error.h"

namespace faltung::cuda {
namespace {

[[noreturn]] void refuse() {
  throw DeviceError(
      "this build of faltung has no CUDA support; build it again with nvcc on the PATH");
}

}  // namespace

bool is_built() { return false; }
int device_count() { return 0; }
std::span<const Method> methods() { refuse(); }
DeviceScope::DeviceScope(int /*device*/) { refuse(); }
DeviceScope::~DeviceScope() = default;
bool is_on_device(const void* /*address*/, int /*device*/) { refuse(); }
std::byte* allocate(std::size_t /*bytes*/, int /*device*/, void* /*stream*/) { refuse(); }
void release(std::byte* /*memory*/, void* /*stream*/) {}
std::string device_name(int /*device*/) { refuse(); }
void wait(void* /*stream*/) { refuse(); }
Memory::Memory(std::size_t /*bytes*/) { refuse(); }
Memory::~Memory() = default;
void Memory::upload(const std::byte* /*from*/, std::size_t /*bytes*/) const { refuse(); }
void Memory::download(std::byte* /*to*/, std::size_t /*bytes*/) const { refuse(); }
void convert_to_gray(const GrayProblem& /*problem*/, void* /*stream*/) { refuse(); }
void copy_elements(const ConstView& /*from*/, const View& /*to*/, void* /*stream*/) { refuse(); }

}  // namespace faltung::cuda
