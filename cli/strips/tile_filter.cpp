#include "strips/tile_filter.h"

#include <bit>
#include <limits>

#include "formats/vectorised.h"

namespace faltung::cli {
namespace {

constexpr std::size_t kWorkspacePerThread = std::size_t{256} << 20;

Index area(Pair size) { return size.height * size.width; }

template <class Real>
bool all_finite(const Real* values, Index count) {
  using Word = std::conditional_t<sizeof(Real) == 4, std::uint32_t, std::uint64_t>;
  return vectorised([=] {
    // Any other value gives a NaN, and a finite one zero with some sign.
    Word bits = 0;
    for (Index i = 0; i < count; ++i) bits |= std::bit_cast<Word>(values[i] * 0);
    return static_cast<Word>(bits << 1) == 0;
  });
}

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

const Filter& Taps::filter(Form form) const {
  const std::lock_guard lock(mutex_);
  std::optional<Filter>& made = filters_[static_cast<int>(form)];
  if (made) return *made;
  // Counts are whole numbers, which the guard could not improve.
  const bool counts = form == Form::reach || form == Form::signs;
  const Conv2dOptions options{
      .precision = counts || precision_ == Precision::fast ? Precision::fast : Precision::automatic,
      .threads = 1,
      .max_workspace = kWorkspacePerThread};
  const Dims shape{kernel_.rows, kernel_.cols};
  if (form == Form::float32) {
    const std::vector<float> taps(kernel_.taps.begin(), kernel_.taps.end());
    if (!all_finite(taps.data(), std::ssize(taps)))
      throw Error("a tap of the kernel is too large for float32, in which this image is filtered");
    return made.emplace(ConstView(taps.data(), shape), options);
  }
  std::vector<double> taps = kernel_.taps;
  for (double& tap : taps) {
    if (counts && tap != 0) tap = form == Form::signs ? std::copysign(1.0, tap) : 1;
  }
  return made.emplace(ConstView(taps.data(), shape), options);
}

template <class Real>
TileFilter<Real>::TileFilter(const Taps& taps, Pair most)
    : taps_(taps),
      filter_(taps.filter(std::is_same_v<Real, float> ? Taps::Form::float32 : Taps::Form::float64)),
      input_({dtype_of<Real>(), {area(with_halo(most))}}),
      output_({dtype_of<Real>(), {area(most)}}) {}

template <class Real>
Pair TileFilter<Real>::with_halo(Pair size) const {
  return {size.height + taps_.halo().height, size.width + taps_.halo().width};
}

template <class Real>
void TileFilter<Real>::mark(Pair size, Taps::Form form, const Real* from, double (*weight)(Real),
                            std::vector<double>& counts) {
  const Pair whole = with_halo(size);
  marks_.resize(area(whole));
  std::transform(from, from + area(whole), marks_.begin(), weight);
  counts.assign(area(size), 0);
  if (std::ranges::all_of(marks_, [](double each) { return each == 0; })) return;
  taps_.filter(form)(ConstView(marks_.data(), {whole.height, whole.width}),
                     View(counts.data(), {size.height, size.width}));
}

// The library lets a NaN count under a tap of zero too. So values that are not finite are taken
// out of the sums, and counted by sums of their own.
template <class Real>
void TileFilter<Real>::sum(Pair size, Real* from, Real* to) {
  const Pair whole = with_halo(size);
  const bool finite = all_finite(from, area(whole));
  bool infinite = false;
  if (!finite) {
    infinite = std::any_of(from, from + area(whole), [](Real value) { return std::isinf(value); });
    mark(
        size, Taps::Form::reach, from, [](Real value) { return std::isnan(value) ? 1.0 : 0.0; },
        missing_);
    if (infinite) {
      mark(
          size, Taps::Form::reach, from, [](Real value) { return std::isinf(value) ? 1.0 : 0.0; },
          infinite_);
      mark(
          size, Taps::Form::signs, from,
          [](Real value) { return std::isinf(value) ? std::copysign(1.0, value) : 0.0; }, balance_);
    }
    std::replace_if(
        from, from + area(whole), [](Real value) { return !std::isfinite(value); }, 0);
  }
  filter_(ConstView(from, {whole.height, whole.width}), View(to, {size.height, size.width}));

  constexpr Real kNaN = std::numeric_limits<Real>::quiet_NaN();
  for (Index i = 0; infinite && i < area(size); ++i) {
    if (infinite_[i] < 0.5) continue;
    const bool one_sign = infinite_[i] - std::abs(balance_[i]) < 0.5;
    to[i] = one_sign ? std::copysign(std::numeric_limits<Real>::infinity(),
                                     static_cast<Real>(balance_[i]))
                     : kNaN;
  }
  for (Index i = 0; !finite && i < area(size); ++i) to[i] = missing_[i] > 0.5 ? kNaN : to[i];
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
