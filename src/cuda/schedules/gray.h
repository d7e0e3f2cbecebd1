// Gray conversion: one launch.
#pragma once

#include <cstdint>

#include "cuda/kernels/elementwise.cuh"
#include "cuda/schedules/model.h"

namespace faltung::cuda {

template <class T, class Launch>
void enqueue_gray(const GrayArgs<T>& args, Launch& launch) {
  const Walk& pixels = args.pixels;
  const auto aligned = [](const T* address) {
    return reinterpret_cast<std::uintptr_t>(address) % 16 == 0;
  };
  const bool dense = pixels.axes == 1 && pixels.from_strides[0] == 3 && pixels.to_strides[0] == 1 &&
                     (args.channel_stride == 1 || args.channel_stride == -1);
  const bool packets =
      dense && aligned(args.red - (args.channel_stride < 0 ? 2 : 0)) && aligned(args.gray);
  const Index threads = packets ? ceil_div(pixels.count, Packet<T>::kSize) : pixels.count;
  launch(packets ? gray_packets<T> : gray_pixels<T>,
         Grid{ceil_div(threads, kElementThreads), kElementThreads}, args,
         Work{"gray", 4 * sizeof(T) * real(pixels.count), 3 * real(pixels.count)});
}

}  // namespace faltung::cuda
