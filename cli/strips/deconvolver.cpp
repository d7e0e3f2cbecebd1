#include "strips/deconvolver.h"

#include <cmath>

#include "formats/samples.h"

namespace faltung::cli {
namespace {

// The iteration wants counts of light, and float32 a moderate size. A value v becomes
// (v - pedestal) / unit, where the pedestal is zero unless there are negative ones.
struct Levels {
  double pedestal = 0;
  double unit = 1;
};

// Noise reaches a little further down than its last thousandth does, and a cold pixel far further.
// That must not raise the whole image, as the iteration would then ring.
template <class Real>
double pedestal_of(std::span<const Real> values) {
  constexpr std::size_t kPerOutlier = 1000;
  constexpr double kReach = 3;
  std::vector<Real> negative;
  std::ranges::copy_if(values, std::back_inserter(negative), [](Real value) { return value < 0; });
  const std::size_t outliers = 1 + values.size() / kPerOutlier;
  if (negative.size() <= outliers) return 0;
  const auto last = negative.begin() + static_cast<std::ptrdiff_t>(outliers);
  std::ranges::nth_element(negative, last);
  double least = *last;
  for (const Real value : std::span(negative.begin(), last))
    least = value >= kReach * *last ? std::min<double>(least, value) : least;
  return least;
}

template <class Real>
Levels to_counts(std::span<Real> values) {
  constexpr double kDeepest = 1e6;  // Over the brightest value, whose digits would be lost.
  double most = 0;
  for (const Real value : values) {
    if (std::isinf(value))
      throw Error("a pixel is infinite, and would spread over the whole result");
    most = value > most ? value : most;
  }
  const double least = pedestal_of<Real>(values);
  if (most > 0 && -least > kDeepest * most)
    throw Error(
        "many pixels are hugely negative; if they are missing, give their value to --nodata");
  const double size = std::max(most, -least);
  const Levels levels{least, size > 0 ? std::ldexp(1, std::ilogb(size)) : 1};
  for (Real& value : values)
    value = static_cast<Real>(std::max(value / levels.unit - least / levels.unit, 0.0));
  return levels;
}

class Deconvolver {
 public:
  Deconvolver(const StackJob& job, const Kernel& psf, DeconvolveOptions options,
              std::function<void(double)> report)
      : job_(job),
        psf_(psf),
        options_(std::move(options)),
        report_(std::move(report)),
        depth_(psf.planes > 1 ? volume_depth(job) : Depth{}) {}

  const std::byte* row(Index index, Index row) {
    if (index >= first_ + std::ssize(held_)) make(index);
    const Held& held = held_[index - first_];
    return held.result.data<std::byte>() + row * held.to.row_bytes();
  }

 private:
  struct Held {
    Page from;
    Page to;
    Array result;
  };

  // Volumes whose pages take turns in the file are made together.
  void make(Index first) {
    first_ = first;
    held_.clear();
    for (Index index = first; index < first + depth_.length * depth_.step; ++index) {
      const Page to = job_.to(index);
      held_.push_back({job_.from(index), to, Array({DType::uint8, {to.bytes()}})});
    }
    const Page& page = held_[0].from;
    const bool single =
        options_.precision != Precision::high && page.fits_float32() && held_[0].to.fits_float32();
    const Index parts = depth_.step * (page.channels - (page.alpha ? 1 : 0));
    for (Index volume = 0, part = 0; volume < depth_.step; ++volume) {
      for (Index channel = 0; channel < page.channels; ++channel) {
        if (channel == page.alpha) continue;
        options_.after_iteration = [&](int done) {
          const double own = (part + static_cast<double>(done) / options_.iterations) / parts;
          report_((first + own * std::ssize(held_)) / job_.file.pages());
        };
        single ? run<float>(volume, channel) : run<double>(volume, channel);
        ++part;
      }
    }
  }

  // Each channel reads its pages anew, which costs little beside the iterations.
  template <class Real>
  void load(Index volume, Index channel, Real* to) const {
    const Array pixels({DType::uint8, {held_[0].from.bytes()}});
    for (Index page = volume; page < std::ssize(held_); page += depth_.step) {
      const Held& held = held_[page];
      const Index area = held.from.width * held.from.height;
      job_.file.rows(first_ + page)(0, held.from.height,
                                    rows_at(pixels.data<std::byte>(), 0, held.from.row_bytes()));
      decode(held.from, pixels.data<std::byte>(), channel, to, area);
      if (held.from.alpha) {
        copy_alpha(held.from, pixels.data<std::byte>(), held.to, held.result.data<std::byte>(),
                   area);
        std::vector<Real> alpha(area);
        decode(held.from, pixels.data<std::byte>(), *held.from.alpha, alpha.data(), area);
        for (Index i = 0; i < area; ++i) to[i] = alpha[i] > 0 ? to[i] : NAN;
      }
      to += area;
    }
  }

  template <class Real>
  void run(Index volume, Index channel) const {
    const Page& page = held_[0].from;
    const Index area = page.width * page.height;
    const auto of_rank = [&](Index planes, Index rows, Index cols) {
      return psf_.planes > 1 ? Dims{planes, rows, cols} : Dims{rows, cols};
    };
    const Layout layout(dtype_of<Real>(), of_rank(depth_.length, page.height, page.width));
    const Array image(layout);
    const Array estimate(layout);
    load(volume, channel, image.data<Real>());
    const Levels levels = to_counts(std::span(image.data<Real>(), image.size()));
    deconvolve(image.view(), {psf_.taps.data(), of_rank(psf_.planes, psf_.rows, psf_.cols)},
               estimate.view(), options_);
    for (Index plane = 0; plane < depth_.length; ++plane) {
      const Held& held = held_[plane * depth_.step + volume];
      const Real* const given = image.data<Real>() + plane * area;
      Real* const values = estimate.data<Real>() + plane * area;
      // What was missing stays so. Under a clear pixel any colour serves.
      const bool can_mark = is_float(held.to.sample) || !held.to.nodata.empty() || !page.alpha;
      for (Index i = 0; i < area; ++i) {
        const auto value = static_cast<Real>(values[i] * levels.unit + levels.pedestal);
        values[i] = can_mark && std::isnan(given[i]) ? given[i] : value;
      }
      job_.clipped += encode(held.to, values, held.result.data<std::byte>(), channel, area);
    }
  }

  StackJob job_;
  const Kernel& psf_;
  DeconvolveOptions options_;
  std::function<void(double)> report_;
  Depth depth_;
  Index first_ = 0;
  std::vector<Held> held_;
};

}  // namespace

StackRows deconvolve_pages(const StackJob& job, const Kernel& psf, const DeconvolveOptions& options,
                           const std::function<void(double)>& report) {
  return std::bind_front(&Deconvolver::row,
                         std::make_shared<Deconvolver>(job, psf, options, report));
}

}  // namespace faltung::cli
