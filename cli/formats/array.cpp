#include "formats/array.h"

#include <faltung/error.h>
#include <sys/mman.h>

#include <string>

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

}  // namespace faltung::cli
