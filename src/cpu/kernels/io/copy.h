// Strided copies between users' arrays and scratch buffers.
#pragma once

#include "core/tensor.h"

namespace faltung::cpu {

template <class Source, class Target>
struct CopyKernels {
  // Converts as it copies. Vectorised, transposing if need be, where each side has its channels or
  // its columns adjacent. Touches nothing before the first element of `size` or after its last.
  void (*copy)(Planes<const Source> from, Planes<Target> to, Extents size);
  // Nor anything between the elements, where another thread may be writing.
  void (*copy_strictly)(Planes<const Source> from, Planes<Target> to, Extents size);
  void (*fill_zero)(Planes<Target> to, Extents size);
};

// For float and double, in any pairing.
template <class Source, class Target>
CopyKernels<Source, Target> copy_kernels();

}  // namespace faltung::cpu
