#include "api/convolve/slides.h"

#include "core/walk.h"

namespace faltung {
namespace {

constexpr Argument kKernel{kConvolve, "kernel"};
constexpr Argument kAxes{kConvolve, "axes"};
constexpr Index kMostTaps = Index{1} << 33;
constexpr Index kLongestAxis = Index{1} << 36;

Index centre_of(const ConvolveOptions& options, int which, Index taps) {
  if (options.centre.size() == 0) return taps / 2;
  if (which >= options.centre.size() || options.centre[which] < 0 || options.centre[which] >= taps)
    Argument{kConvolve, "centre"}.refuse(options.centre, " must name a tap on each axis");
  return options.centre[which];
}

}  // namespace

Dims chosen_axes(const Dims& input, const Dims& kernel, Dims axes) {
  const int rank = input.size();
  if (kernel.size() == 0 || kernel.size() > rank)
    kKernel.refuse(kernel, " must have at least one axis, and no more than the input ", input);
  if (axes.size() == 0) {
    for (int axis = rank - kernel.size(); axis < rank; ++axis) axes.push_back(axis);
  }
  if (axes.size() != kernel.size() && kernel.size() != rank)
    kAxes.refuse(axes, " must name one axis for each of the kernel's ", kernel);
  const Dims given = axes;
  for (int i = 0; i < axes.size(); ++i) {
    if (axes[i] < -rank || axes[i] >= rank)
      kAxes.refuse(given, " are not all in the input ", input);
    if (axes[i] < 0) axes[i] += rank;
    if (std::count(axes.begin(), axes.begin() + i, axes[i]) > 0)
      kAxes.refuse(given, " name an axis twice");
  }
  return axes;
}

Slides::Slides(const Dims& input, const Dims& kernel, const ConvolveOptions& options)
    : source(filled(input, -1)),
      named(filled(input, 0)),
      sliding(named),
      start(named),
      outputs(input) {
  const Dims axes = chosen_axes(input, kernel, options.axes);
  if (element_count(kernel) == 0) kKernel.refuse(kernel, " is empty");
  if (element_count(kernel) > kMostTaps) kKernel.refuse(kernel, " has more than 2^33 elements");
  if (*std::max_element(input.begin(), input.end()) > kLongestAxis)
    Argument{kConvolve, "input"}.refuse(input, " has an axis longer than 2^36");
  const bool broadcasts = kernel.size() > axes.size();
  for (int i = 0; i < kernel.size(); ++i) source[broadcasts ? i : static_cast<int>(axes[i])] = i;

  for (int axis = 0; axis < input.size(); ++axis) {
    if (source[axis] < 0) continue;
    const Index size = input[axis];
    const Index taps = kernel[static_cast<int>(source[axis])];
    const auto which = static_cast<int>(std::find(axes.begin(), axes.end(), axis) - axes.begin());
    if (which == axes.size()) {
      if (size != taps && size != 1 && taps != 1)
        kKernel.refuse(kernel, " does not broadcast with the input ", input, " on axis ", axis);
      outputs[axis] = size == 1 ? taps : size;
      continue;
    }
    named[axis] = 1;
    if (size == 0) Argument{kConvolve, "input"}.refuse(input, " is empty on axis ", axis);
    sliding[axis] = taps > 1 && (size > 1 || !options.commutes) ? 1 : 0;
    if (options.mode == Mode::same) {
      const Index centre = centre_of(options, which, taps);
      start[axis] = options.flip ? centre : taps - 1 - centre;
    } else if (options.mode == Mode::full) {
      outputs[axis] = size + taps - 1;
    } else {
      if (taps > size && !options.commutes)
        kKernel.refuse(kernel, " does not fit inside the input ", input, ", as \"valid\" needs");
      start[axis] = std::min(size, taps) - 1;
      outputs[axis] = std::abs(size - taps) + 1;
    }
  }
  if (std::count(sliding.begin(), sliding.end(), 1) > 3)
    kKernel.refuse(kernel, " extends along more than three axes");
}

ConstView Slides::placed(const ConstView& kernel, bool flip) const {
  ConstView view(kernel.data, Layout(kernel.dtype, filled(source, 1), filled(source, 0)));
  for (int axis = 0; axis < source.size(); ++axis) {
    if (source[axis] < 0) continue;
    view.shape[axis] = kernel.shape[static_cast<int>(source[axis])];
    view.strides[axis] = kernel.strides[static_cast<int>(source[axis])];
    if (!flip && named[axis] == 1) view = reversed(view, axis);
  }
  return view;
}

}  // namespace faltung
