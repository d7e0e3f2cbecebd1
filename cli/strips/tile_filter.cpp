#include "strips/tile_filter.h"

#include <faltung/error.h>

#include <cmath>

namespace faltung::cli {
namespace {

constexpr std::size_t kWorkspacePerThread = std::size_t{256} << 20;

Index area(Pair size) { return size.height * size.width; }

}  // namespace

DType Taps::real_type(const Page& from, const Page& to) const {
  const auto fits_float32 = [](const Page& page) {
    return !page.scaled() && (bytes_of(page.sample) <= 2 || page.sample == Sample::float32);
  };
  const bool bytes = bytes_of(from.sample) == 1 && bytes_of(to.sample) == 1;
  const bool suffices =
      precision_ == Precision::fast || (precision_ == Precision::automatic && bytes);
  return suffices && fits_float32(from) && fits_float32(to) ? DType::float32 : DType::float64;
}

const Filter& Taps::filter(DType real) const {
  const std::lock_guard lock(mutex_);
  std::optional<Filter>& made = real == DType::float32 ? narrow_ : wide_;
  if (made) return *made;
  const Conv2dOptions options{
      .precision = precision_ == Precision::fast ? Precision::fast : Precision::automatic,
      .threads = 1,
      .max_workspace = kWorkspacePerThread,
      .skip_zero_taps = true};
  const Dims shape{kernel_.rows, kernel_.cols};
  if (real == DType::float64) return made.emplace(ConstView(kernel_.taps.data(), shape), options);
  const std::vector<float> taps(kernel_.taps.begin(), kernel_.taps.end());
  if (std::ranges::any_of(taps, [](float tap) { return std::isinf(tap); }))
    throw Error("a tap of the kernel is too large for float32, in which this image is filtered");
  return made.emplace(ConstView(taps.data(), shape), options);
}

template <class Real>
TileFilter<Real>::TileFilter(const Taps& taps, Pair most)
    : taps_(taps),
      filter_(taps.filter(dtype_of<Real>())),
      input_({dtype_of<Real>(), {area(with_halo(most))}}),
      output_({dtype_of<Real>(), {area(most)}}) {}

template <class Real>
Pair TileFilter<Real>::with_halo(Pair size) const {
  return {size.height + taps_.halo().height, size.width + taps_.halo().width};
}

template <class Real>
void TileFilter<Real>::sum(Pair size, const Real* from, Real* to) {
  const Pair whole = with_halo(size);
  filter_(ConstView(from, {whole.height, whole.width}), View(to, {size.height, size.width}));
}

template <class Real>
void TileFilter<Real>::set_alpha(Pair size, double opaque) {
  Real* values = input();
  const Index count = area(with_halo(size));
  const auto full = static_cast<Real>(opaque);
  alpha_.clear();
  if (std::all_of(values, values + count, [&](Real value) { return value >= full; })) return;
  alpha_.resize(count);
  for (Index i = 0; i < count; ++i) {
    alpha_[i] = values[i] > 0 ? std::min(values[i], full) / full : 0;
    values[i] = 1 - alpha_[i];
  }
  hidden_.resize(area(size));
  sum(size, values, hidden_.data());
}

// With alpha, a colour c becomes conv(alpha * c) + c * conv(1 - alpha).
template <class Real>
Real* TileFilter<Real>::run(Pair size) {
  Real* values = input();
  Real* sums = output_.data<Real>();
  if (!alpha_.empty()) {
    own_.resize(area(size));
    const Pair anchor = taps_.anchor();
    for (Index row = 0; row < size.height; ++row)
      std::copy_n(values + (row + anchor.height) * with_halo(size).width + anchor.width, size.width,
                  &own_[row * size.width]);
    for (Index i = 0; i < std::ssize(alpha_); ++i)
      values[i] = alpha_[i] > 0 ? alpha_[i] * values[i] : 0;
  }
  sum(size, values, sums);
  for (Index i = 0; !alpha_.empty() && i < area(size); ++i)
    sums[i] += hidden_[i] != 0 ? own_[i] * hidden_[i] : 0;
  return sums;
}

template class TileFilter<float>;
template class TileFilter<double>;

}  // namespace faltung::cli
