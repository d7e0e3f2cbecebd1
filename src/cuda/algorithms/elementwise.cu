#include "core/dispatch.h"
#include "cuda/algorithms/launch.h"
#include "cuda/backend.h"
#include "cuda/schedules/gray.h"

namespace faltung::cuda {
namespace {

Walk make_walk(const Dims& shape, const Dims& from_strides, const Dims& to_strides) {
  static_assert(Walk::kMaxAxes >= Dims::kMaxRank);
  Walk walk;
  for (int axis = shape.size() - 1; axis >= 0; --axis)
    walk.add_outer_axis(shape[axis], from_strides[axis], to_strides[axis]);
  return walk;
}

}  // namespace

void convert_to_gray(const GrayProblem& problem, void* stream) {
  with_pixel_type(problem.dtype, [&](auto zero) {
    using T = decltype(zero);
    using Real = typename GrayArgs<T>::Real;
    const GrayWeights& weights = problem.weights;
    const Launcher launch{stream};
    enqueue_gray(GrayArgs<T>{static_cast<const T*>(problem.red),
                             problem.channel_stride,
                             static_cast<T*>(problem.gray),
                             {static_cast<Real>(weights.red), static_cast<Real>(weights.green),
                              static_cast<Real>(weights.blue)},
                             make_walk(problem.shape, problem.image_strides, problem.gray_strides)},
                 launch);
  });
}

void copy_elements(const ConstView& from, const View& to, void* stream) {
  const auto steps = [](const Layout& layout) {
    Dims bytes = layout.strides;
    for (int axis = 0; axis < bytes.size(); ++axis) bytes[axis] *= bytes_in(layout.dtype);
    return bytes;
  };
  const CopyArgs args{static_cast<const std::byte*>(from.data), static_cast<std::byte*>(to.data),
                      from.dtype, to.dtype, make_walk(to.shape, steps(from), steps(to))};
  const Index count = args.elements.count;
  Launcher{stream}(copy_strided, Grid{ceil_div(count, kElementThreads), kElementThreads}, args,
                   Work{"copy", real(count * (bytes_in(from.dtype) + bytes_in(to.dtype))), 0});
}

}  // namespace faltung::cuda
