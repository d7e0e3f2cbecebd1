// An array that the library owns.
#pragma once

#include <memory>
#include <optional>

#include "cuda/backend.h"
#include "faltung/view.h"

namespace faltung {

// A dense copy of a checked view, on the same device and with its axes in the same order in memory.
class ArrayCopy {
 public:
  // On a CUDA device, this copies on `stream` and waits for it. Throws MemoryError.
  explicit ArrayCopy(const ConstView& original, void* stream = nullptr);

  // Room for such a copy.
  explicit ArrayCopy(const Layout& original);

  ConstView view() const { return view_; }
  View view() { return view_; }

 private:
  struct Free {
    void operator()(void* memory) const;
  };

  std::unique_ptr<void, Free> on_host_;
  std::optional<cuda::Memory> on_device_;
  View view_;
};

}  // namespace faltung
