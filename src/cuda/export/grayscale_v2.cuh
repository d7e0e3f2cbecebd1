// The entry point of the exported grayscale_v2: dense HWC float32.
#pragma once

#include <cstdint>

#include "cuda/export/start.cuh"
#include "cuda/schedules/gray.h"

void to_gray(std::uintptr_t image, std::uintptr_t gray, std::int64_t pixels) {
  using namespace faltung::cuda;
  GrayArgs<float> args{reinterpret_cast<const float*>(image),
                       1,
                       reinterpret_cast<float*>(gray),
                       {0.2989F, 0.5870F, 0.1140F},
                       {}};
  args.pixels.add_outer_axis(pixels, 3, 1);
  const Start start;
  if (pixels > 0) enqueue_gray(args, start);
}
