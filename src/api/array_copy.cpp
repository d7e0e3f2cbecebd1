#include "api/array_copy.h"

#include <cstdlib>

#include "api/arrays.h"

namespace faltung {

ArrayCopy::ArrayCopy(const Layout& original)
    : view_(nullptr,
            {original.dtype, original.shape, dense_strides_like(original), original.device}) {
  const std::size_t bytes = dense_bytes(original);
  if (original.device.kind == Device::Kind::cuda) {
    view_.data = on_device_.emplace(bytes).data();
    return;
  }
  on_host_.reset(std::malloc(bytes + 1));
  if (!on_host_) throw MemoryError(message("cannot allocate ", bytes, " bytes for a copy"));
  view_.data = on_host_.get();
}

ArrayCopy::ArrayCopy(const ConstView& original, void* stream)
    : ArrayCopy(static_cast<const Layout&>(original)) {
  if (on_device_) {
    cuda::copy_elements(original, view_, stream);
    cuda::wait(stream);
  } else {
    copy_elements(original, view_);
  }
}

void ArrayCopy::Free::operator()(void* memory) const { std::free(memory); }

}  // namespace faltung
