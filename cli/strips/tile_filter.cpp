#include "strips/tile_filter.h"

#include <faltung/convolve.h>
#include <faltung/error.h>
#include <faltung/geometry.h>

#include <cmath>

#include "formats/samples.h"

namespace faltung::cli {
namespace {

constexpr std::size_t kWorkspacePerThread = std::size_t{256} << 20;
constexpr std::size_t kWorkspaceForVolume = std::size_t{512} << 20;

}  // namespace

DType Taps::real_type(const Page& from, const Page& to) const {
  const bool bytes = bytes_of(from.sample) == 1 && bytes_of(to.sample) == 1;
  const bool suffices =
      precision_ == Precision::fast || (precision_ == Precision::automatic && bytes);
  return suffices && from.fits_float32() && to.fits_float32() ? DType::float32 : DType::float64;
}

// The type of the sums has seen to "high".
Precision Taps::library_precision() const {
  return precision_ == Precision::fast ? Precision::fast : Precision::automatic;
}

const Filter& Taps::filter(DType real) const {
  const std::lock_guard lock(mutex_);
  std::optional<Filter>& made = real == DType::float32 ? narrow_ : wide_;
  if (made) return *made;
  const Conv2dOptions options{.precision = library_precision(),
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
void Taps::sum(Size size, const Real* from, Real* to, int threads) const {
  const Size whole = size + halo();
  const auto is_whole = [&] {
    return std::none_of(from, from + whole.count(), [](Real value) { return std::isnan(value); });
  };
  if (kernel_.planes == 1 && kernel_.factors.empty() && (!ignores_missing() || is_whole()))
    return filter(dtype_of<Real>())(ConstView(from, {whole.rows, whole.cols}),
                                    View(to, {size.rows, size.cols}));
  const ConstView input(from, {whole.planes, whole.rows, whole.cols});
  const View output(to, {size.planes, size.rows, size.cols});
  const ConvolveOptions options{
      .mode = Mode::valid,
      .flip = false,
      .precision = library_precision(),
      .threads = threads,
      .max_workspace = kernel_.planes > 1 ? kWorkspaceForVolume : kWorkspacePerThread,
      .missing = missing_};
  std::vector<ConstView> factors;
  factors.reserve(kernel_.factors.size());
  for (const std::vector<double>& factor : kernel_.factors)
    factors.emplace_back(factor.data(), Dims{std::ssize(factor)});
  if (!factors.empty()) return convolve(input, factors, output, options);
  convolve(input, ConstView(kernel_.taps.data(), {kernel_.planes, kernel_.rows, kernel_.cols}),
           output, options);
}

template <class Real>
void gather_row(const Page& page, const std::byte* pixels, Index channel, Index left, Index count,
                Border border, Real* to) {
  if (pixels == nullptr) {
    std::fill_n(to, count, 0);
    return;
  }
  // The columns from `begin` to `end` are the image's own, and the others its border.
  const Index begin = std::max<Index>(0, -left);
  const Index end = std::min(count, page.width - left);
  decode(page, pixels + (left + begin) * page.pixel_bytes(), channel, to + begin, end - begin);
  const auto fill_border = [&](Index col) {
    const Index source = border_source(left + col, page.width, border);
    if (source < 0) {
      to[col] = 0;
    } else if (source - left >= begin && source - left < end) {
      to[col] = to[source - left];
    } else {
      decode(page, pixels + source * page.pixel_bytes(), channel, to + col, 1);
    }
  };
  for (Index col = 0; col < begin; ++col) fill_border(col);
  for (Index col = end; col < count; ++col) fill_border(col);
}

template void gather_row(const Page&, const std::byte*, Index, Index, Index, Border, float*);
template void gather_row(const Page&, const std::byte*, Index, Index, Index, Border, double*);

template <class Real>
TileFilter<Real>::TileFilter(const Taps& taps, Size most, int threads)
    : taps_(taps),
      threads_(threads),
      input_({dtype_of<Real>(), {(most + taps.halo()).count()}}),
      output_({dtype_of<Real>(), {most.count()}}) {}

template <class Real>
void TileFilter<Real>::set_alpha(Size size, double opaque) {
  Real* values = input();
  const Index count = (size + taps_.halo()).count();
  const auto full = static_cast<Real>(opaque);
  alpha_.clear();
  if (std::all_of(values, values + count, [&](Real value) { return value >= full; })) return;
  alpha_.resize(count);
  for (Index i = 0; i < count; ++i) {
    alpha_[i] = values[i] > 0 ? std::min(values[i], full) / full : 0;
    values[i] = 1 - alpha_[i];
  }
  hidden_.resize(size.count());
  if (!taps_.ignores_missing()) taps_.sum(size, values, hidden_.data(), threads_);
}

template <class Real>
void TileFilter<Real>::keep_centres(Size size) {
  const Real* values = input();
  own_.resize(size.count());
  const Size anchor = taps_.anchor();
  const Size whole = size + taps_.halo();
  for (Index line = 0; line < size.planes * size.rows; ++line) {
    const Index source =
        (line / size.rows + anchor.planes) * whole.rows + line % size.rows + anchor.rows;
    std::copy_n(values + source * whole.cols + anchor.cols, size.cols, &own_[line * size.cols]);
  }
}

template <class Real>
void TileFilter<Real>::weigh_by_alpha(Size size) {
  Real* values = input();
  for (Index i = 0; i < std::ssize(alpha_); ++i)
    values[i] = alpha_[i] > 0 ? alpha_[i] * values[i] : 0;
  if (!taps_.ignores_missing()) return;
  clear_.resize(alpha_.size());
  for (Index i = 0; i < std::ssize(alpha_); ++i)
    clear_[i] = std::isnan(values[i]) ? values[i] : 1 - alpha_[i];
  taps_.sum(size, clear_.data(), hidden_.data(), threads_);
}

// With alpha, a colour c becomes conv(alpha * c) + c * conv(1 - alpha).
template <class Real>
void TileFilter<Real>::add_hidden(Real* sums) const {
  const auto gain = static_cast<Real>(taps_.gain());
  for (Index i = 0; i < std::ssize(hidden_); ++i) {
    if (hidden_[i] == 0) continue;
    // What is hidden counts as the centre, so it is missing where that is.
    const bool is_missing = taps_.ignores_missing() && std::isnan(own_[i]) && sums[i] != 0;
    sums[i] = is_missing ? sums[i] * gain / (gain - hidden_[i]) : sums[i] + own_[i] * hidden_[i];
  }
}

template <class Real>
Real* TileFilter<Real>::run(Size size) {
  Real* sums = output_.data<Real>();
  if (!alpha_.empty() || taps_.keeps_holes()) keep_centres(size);
  if (!alpha_.empty()) weigh_by_alpha(size);
  taps_.sum(size, input(), sums, threads_);
  if (!alpha_.empty()) add_hidden(sums);
  for (Index i = 0; taps_.keeps_holes() && i < size.count(); ++i)
    sums[i] = std::isnan(own_[i]) ? own_[i] : sums[i];
  return sums;
}

template class TileFilter<float>;
template class TileFilter<double>;

}  // namespace faltung::cli
