#include "formats/array.h"

#include <faltung/error.h>
#include <sys/mman.h>

#include <string>

#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace faltung::cli {

Array::Array(const Layout& layout) : layout_(layout) {
  constexpr std::size_t kHugePage = std::size_t{2} << 20;
  const std::size_t alignment = bytes() >= kHugePage ? kHugePage : 64;
  const std::size_t padded = (bytes() / alignment + 1) * alignment;
  memory_.reset(std::aligned_alloc(alignment, padded));
  if (!memory_) {
    throw MemoryError("cannot allocate " + std::to_string(bytes()) +
                      " bytes for an array of shape " + to_string(layout.shape));
  }
#ifdef MADV_HUGEPAGE
  if (alignment == kHugePage) madvise(memory_.get(), padded, MADV_HUGEPAGE);
#endif
}

void keep_freed_memory() {
#ifdef __GLIBC__
  mallopt(M_MMAP_THRESHOLD, 4 << 20);
  mallopt(M_TRIM_THRESHOLD, 16 << 20);
#endif
}

}  // namespace faltung::cli
