// Loops that do nothing but run into one of the machine's limits.
#pragma once

#include "core/arithmetic.h"

namespace faltung::cpu {

struct ProbeKernels {
  // Runs multiply-adds in registers, and returns how many floating-point operations they made.
  double (*multiply_adds)(Index rounds);

  // Writes one float for each three that it reads. Both arrays start on a cache line, and `count`,
  // the number written, is a multiple of 16.
  void (*read_three_write_one)(const float* from, float* to, Index count, bool uncached);
};

ProbeKernels probe_kernels();

}  // namespace faltung::cpu
