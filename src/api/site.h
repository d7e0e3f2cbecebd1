// Where a call runs. This hides from the operations whether that is the CPU or a CUDA device.
#pragma once

#include <new>
#include <optional>

#include "api/arrays.h"
#include "cuda/backend.h"
#include "runtime/arena.h"
#include "runtime/float_mode.h"

namespace faltung {

class Site {
 public:
  Site(Device device, void* stream);

  bool is_cuda() const { return device_.kind == Device::Kind::cuda; }

  // That the array, or the memory, is here.
  void check(const Argument& argument, const ConstView& view) const;
  void check(const Argument& argument, const void* address) const;

  // Uninitialised memory, starting on a cache line, for the work that is begun while it lives.
  class Scratch {
   public:
    Scratch(const Site& site, std::size_t bytes);
    ~Scratch();
    Scratch(const Scratch&) = delete;
    Scratch& operator=(const Scratch&) = delete;

    std::byte* data() const { return lease_ ? lease_->data() : on_device_; }

   private:
    std::optional<ArenaLease> lease_;
    std::byte* on_device_ = nullptr;
    void* stream_;
  };

  // Calls fill(view) on `output`, or, if that overlaps an input, on a stand-in that is then copied.
  template <class Fill>
  void fill_output(const View& output, bool overlaps, const Fill& fill) const {
    if (!overlaps) return fill(output);
    const Scratch memory(
        *this, static_cast<std::size_t>(element_count(output.shape)) * size_of(output.dtype));
    const View stand_in(memory.data(), Layout(output.dtype, output.shape,
                                              contiguous_strides(output.shape), device_));
    fill(stand_in);
    is_cuda() ? cuda::copy_elements(stand_in, output, stream_) : copy_elements(stand_in, output);
  }

 private:
  Device device_;
  void* stream_;
  std::optional<cuda::DeviceScope> scope_;
};

// Runs `action`. The layers below do not know which operation they serve, so this adds its name.
template <class Action>
auto on_behalf_of(std::string_view operation, const Action& action) {
  try {
    return action();
  } catch (const MemoryError& error) {
    throw MemoryError(message(operation, ": ", error.what()));
  } catch (const std::bad_alloc&) {
    throw MemoryError(message(operation, ": cannot allocate memory"));
  } catch (const DeviceError& error) {
    throw DeviceError(message(operation, ": ", error.what()));
  }
}

}  // namespace faltung
