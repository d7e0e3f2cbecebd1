// Strided copies between users' arrays and scratch buffers.
#pragma once

#include <type_traits>

#include "core/tensor.h"
#include "cpu/simd/extremes.h"

namespace faltung::cpu {

template <class Source, class Target>
struct CopyKernels {
  // Converts as it copies. Vectorised, transposing if need be, where each side has its channels or
  // its columns adjacent. Touches nothing before the first element of `size` or after its last.
  void (*copy)(Planes<const Source> from, Planes<Target> to, Extents size);
  // Nor anything between the elements, where another thread may be writing.
  void (*copy_strictly)(Planes<const Source> from, Planes<Target> to, Extents size);
  void (*fill_zero)(Planes<Target> to, Extents size);

  // Between complex vectors and pairs of an array's vectors that are `apart` elements apart. On
  // both sides the channels are one whole vector, or else the columns are. What is joined is added
  // to `seen`, which costs nothing beside the wait for memory.
  void (*join)(Planes<const Source> from, Index apart, Planes<Target> to, Extents size,
               Extremes<std::common_type_t<Source, Target>>& seen);
  void (*part)(Planes<const Source> from, Planes<Target> to, Index apart, Extents size);
};

// For float and double, in any pairing.
template <class Source, class Target>
CopyKernels<Source, Target> copy_kernels();

}  // namespace faltung::cpu
