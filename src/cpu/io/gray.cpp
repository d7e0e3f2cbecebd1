// Gray conversion: one pass, shared among threads.

#include <algorithm>
#include <cstdint>

#include "core/dispatch.h"
#include "cpu/backend.h"
#include "cpu/kernels/io/gray_row.h"
#include "runtime/host.h"
#include "runtime/team.h"

namespace faltung::cpu {
namespace {

// A task is long enough for the hardware prefetcher to get going, and there are enough to balance.
constexpr Index kLeastTaskPixels = Index{1} << 14;
constexpr Index kTasksPerWorker = 16;
constexpr double kCyclesPerPixel = 1;

template <class T>
void convert(const GrayProblem& problem, const Team& everyone) {
  const GrayKernel<T> kernel = gray_kernel<T>();
  const Index pixels = element_count(problem.shape);
  const int inner = problem.shape.size() - 1;
  // Whatever wrote the image has by then pushed most of the output's old lines out of the cache.
  const bool uncached = pixels * static_cast<Index>(4 * sizeof(T)) > caches().l3 / 4;
  const Team team = everyone.at_most(
      useful_workers(kCyclesPerPixel * static_cast<double>(pixels), everyone.size()));
  const Index task_pixels =
      round_up(ceil_div(pixels, kTasksPerWorker * team.size()), kLeastTaskPixels);

  const Index tasks = ceil_div(pixels, task_pixels);
  team.for_each(tasks, [&](Index task, int /*worker*/) {
    // Last first: the end of an image that was just made is still in the nearest cache.
    const Range range = part_of(pixels, task_pixels, tasks - 1 - task);
    for (Index pixel = range.first; pixel < range.end();) {
      GrayRow<T> row{.red = static_cast<const T*>(problem.red),
                     .channel_stride = problem.channel_stride,
                     .pixel_stride = problem.image_strides[inner],
                     .gray = static_cast<T*>(problem.gray),
                     .gray_stride = problem.gray_strides[inner],
                     .pixels = std::min(range.end() - pixel,
                                        problem.shape[inner] - pixel % problem.shape[inner]),
                     .weights = problem.weights,
                     .uncached = uncached};
      Index rest = pixel;
      for (int axis = inner; axis >= 0; rest /= problem.shape[axis--]) {
        row.red += rest % problem.shape[axis] * problem.image_strides[axis];
        row.gray += rest % problem.shape[axis] * problem.gray_strides[axis];
      }
      kernel(row);
      pixel += row.pixels;
    }
  });
}

}  // namespace

void convert_to_gray(const GrayProblem& problem, const Team& team) {
  with_pixel_type(problem.dtype, [&](auto zero) { convert<decltype(zero)>(problem, team); });
}

}  // namespace faltung::cpu
