// An array that owns its memory.
#pragma once

#include <faltung/view.h>

#include <cstddef>
#include <cstdlib>
#include <memory>

namespace faltung::cli {

class Array {
 public:
  // Uninitialised. The layout is dense, in any order of axes. Throws MemoryError.
  explicit Array(const Layout& layout);

  const Layout& layout() const { return layout_; }
  View view() const { return {memory_.get(), layout_}; }
  std::int64_t size() const { return element_count(layout_.shape); }
  std::size_t bytes() const { return static_cast<std::size_t>(size()) * size_of(layout_.dtype); }

  template <class T>
  T* data() const {
    return static_cast<T*>(memory_.get());
  }

 private:
  struct Free {
    void operator()(void* memory) const { std::free(memory); }
  };

  Layout layout_;
  std::unique_ptr<void, Free> memory_;
};

// Each page of a stack makes its arrays anew. Faulting their memory in again would cost more than
// a small kernel's sums.
void keep_freed_memory();

}  // namespace faltung::cli
