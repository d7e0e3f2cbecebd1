#include "api/site.h"

namespace faltung {

Site::Site(Device device, void* stream) : device_(device), stream_(stream) {
  if (is_cuda()) scope_.emplace(device.index);
}

void Site::check(const Argument& argument, const ConstView& view) const {
  check_device(argument, view, device_);
  if (is_cuda() && element_count(view.shape) > 0) check(argument, view.data);
}

void Site::check(const Argument& argument, const void* address) const {
  if (is_cuda() && !cuda::is_on_device(address, device_.index)) {
    argument.refuse("does not point to memory on ", device_);
  }
}

Site::Scratch::Scratch(const Site& site, std::size_t bytes) : stream_(site.stream_) {
  if (!site.is_cuda()) {
    lease_.emplace(bytes);
  } else if (bytes > 0) {
    on_device_ = cuda::allocate(bytes, site.device_.index, stream_);
  }
}

Site::Scratch::~Scratch() {
  if (on_device_ != nullptr) cuda::release(on_device_, stream_);
}

}  // namespace faltung
