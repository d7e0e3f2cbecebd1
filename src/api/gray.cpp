#include "faltung/gray.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <numeric>

#include "api/site.h"
#include "cpu/backend.h"
#include "runtime/team.h"

namespace faltung {
namespace {

constexpr std::string_view kOperation = "rgb_to_gray";
constexpr Argument kImage{kOperation, "image"};
constexpr Argument kGray{kOperation, "out"};

int checked_channel_axis(const Layout& image, const GrayOptions& options) {
  check_layout(kImage, image);
  if (image.dtype > DType::uint16)
    kImage.refuse<TypeError>("must be float32, float64, uint8 or uint16, not ", image.dtype);
  const int rank = image.shape.size();
  if (options.channel_axis < -rank || options.channel_axis >= rank) {
    kImage.refuse(image.shape, " has no axis ", options.channel_axis, " to hold its channels");
  }
  const int axis = (options.channel_axis + rank) % rank;
  if (image.shape[axis] != 3 && image.shape[axis] != 4) {
    kImage.refuse(image.shape, " must have 3 or 4 channels on axis ", options.channel_axis,
                  ", not ", image.shape[axis]);
  }
  const GrayWeights& weights = options.weights;
  const auto sane = [](double weight) {
    return std::abs(weight) <= 1e30;
  };  // Sums may be in float.
  if (!sane(weights.red) || !sane(weights.green) || !sane(weights.blue)) {
    Argument{kOperation, "weights"}.refuse("must be finite and at most 1e30, not ", weights.red,
                                           ", ", weights.green, ", ", weights.blue);
  }
  return axis;
}

Dims without(const Dims& dims, int left_out) {
  Dims rest;
  for (int axis = 0; axis < dims.size(); ++axis) {
    if (axis != left_out) rest.push_back(dims[axis]);
  }
  return rest;
}

// Orders the pixel axes as the image lies in memory, and merges those that continue one another.
void set_pixel_axes(GrayProblem& problem, const Dims& image_strides, const Layout& gray) {
  std::array<int, Dims::kMaxRank> axes{};
  std::iota(axes.begin(), axes.end(), 0);
  const std::span order(axes.data(), static_cast<std::size_t>(gray.shape.size()));
  std::stable_sort(order.begin(), order.end(), [&](int a, int b) {
    return std::abs(image_strides[a]) > std::abs(image_strides[b]);
  });
  problem.shape = problem.image_strides = problem.gray_strides = {1};
  for (const int axis : order) {
    const Index extent = gray.shape[axis];
    if (extent == 1) continue;
    int last = problem.shape.size() - 1;
    const bool continues = problem.image_strides[last] == extent * image_strides[axis] &&
                           problem.gray_strides[last] == extent * gray.strides[axis];
    if (problem.shape[last] > 1 && !continues) {
      for (Dims* dims : {&problem.shape, &problem.image_strides, &problem.gray_strides})
        dims->push_back(1);
      ++last;
    }
    problem.shape[last] *= extent;
    problem.image_strides[last] = image_strides[axis];
    problem.gray_strides[last] = gray.strides[axis];
  }
}

GrayProblem describe(const ConstView& image, int channel_axis, const View& gray,
                     const GrayOptions& options) {
  const Index stride = image.strides[channel_axis];
  const bool reversed = options.order == ChannelOrder::bgr;
  const Index red = reversed ? 2 * stride * static_cast<Index>(size_of(image.dtype)) : 0;
  GrayProblem problem{.dtype = image.dtype,
                      .weights = options.weights,
                      .red = static_cast<const std::byte*>(image.data) + red,
                      .channel_stride = reversed ? -stride : stride,
                      .gray = gray.data,
                      .shape = {},
                      .image_strides = {},
                      .gray_strides = {}};
  set_pixel_axes(problem, without(image.strides, channel_axis), gray);
  return problem;
}

}  // namespace

Layout gray_output(const Layout& image, const GrayOptions& options) {
  const Dims shape = without(image.shape, checked_channel_axis(image, options));
  return {image.dtype, shape, contiguous_strides(shape), image.device};
}

void rgb_to_gray(const ConstView& image, const View& gray, const GrayOptions& options,
                 const Resources& resources) {
  const StandardFloatMode mode;
  const int axis = checked_channel_axis(image, options);
  check_view(kImage, image, image.dtype, image.shape);
  check_output(kGray, gray, image.dtype, without(image.shape, axis));
  const int threads = resolve_threads(kOperation, options.threads);
  if (element_count(gray.shape) == 0) return;
  on_behalf_of(kOperation, [&] {
    const Site site(image.device, resources.stream);
    site.check(kImage, image);
    site.check(kGray, gray);
    site.fill_output(gray, may_overlap(gray, image), [&](const View& target) {
      const GrayProblem problem = describe(image, axis, target, options);
      if (site.is_cuda()) return cuda::convert_to_gray(problem, resources.stream);
      cpu::convert_to_gray(problem, Team(threads, resources.pool));
    });
  });
}

}  // namespace faltung
