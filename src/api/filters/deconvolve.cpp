#include "faltung/deconvolve.h"

#include <cmath>

#include "api/site.h"
#include "compose/compositions.h"
#include "compose/io.h"
#include "core/dispatch.h"
#include "faltung/filter.h"

namespace faltung {
namespace {

constexpr std::string_view kDeconvolve = "deconvolve";

void check(const ConstView& image, const ConstView& psf, const View& output,
           const DeconvolveOptions& options) {
  const auto named = [](std::string_view name) { return Argument{kDeconvolve, name}; };
  check_view(named("image"), image, image.dtype, image.shape);
  check_view(named("psf"), psf, psf.dtype, psf.shape);
  check_output(named("out"), output, output.dtype, image.shape);
  check_device(named("image"), image, {});
  check_device(named("psf"), psf, {});
  check_device(named("out"), output, {});
  check_names(kDeconvolve, options.border, options.precision);
  if (image.shape.size() < 1 || image.shape.size() > 3)
    named("image").refuse(image.shape, " must have one to three axes");
  if (psf.shape.size() != image.shape.size() || element_count(psf.shape) == 0)
    named("psf").refuse(psf.shape, " must have taps on each axis of the image ", image.shape);
  if (!is_real(output.dtype))
    named("out").refuse<TypeError>("must be float32 or float64, not ", output.dtype);
  if (options.iterations < 0) named("iterations").refuse("must not be negative");
}

// The convolution with the PSF, or else its transpose.
Filter blur_of(ConstView psf, DType real, bool is_forward, const DeconvolveOptions& options) {
  const int rank = psf.shape.size();
  Index before[3] = {};
  Index after[3] = {};
  for (int axis = 0; axis < rank; ++axis) {
    if (is_forward) psf = reversed(psf, axis);
    const Index halo = psf.shape[axis] - 1;
    const int at = 3 - rank + axis;
    before[at] = is_forward && !options.centres_before ? halo / 2 : halo - halo / 2;
    after[at] = halo - before[at];
  }
  const auto sides = [&](const Index(&each)[3]) -> PerAxis {
    if (rank == 1) return each[2];
    return rank == 2 ? PerAxis(each[1], each[2]) : PerAxis(each[0], each[1], each[2]);
  };
  const Layout layout(real, psf.shape);
  const ArenaLease memory(compose::bytes_of(layout));
  const View taps(static_cast<void*>(memory.data()), layout);
  compose::Reader(psf.dtype, real)(psf, taps, Team(1));
  return Filter(taps, {.padding = Padding::around(sides(before), sides(after)),
                       .border = options.border,
                       .precision = options.precision,
                       .threads = options.threads,
                       .max_workspace = options.max_workspace,
                       .rank = rank});
}

// A dense array, in memory of its own unless one is given.
template <class T>
class Volume {
 public:
  Volume(const Dims& shape, T* given)
      : own_(given != nullptr ? Pages() : Pages(sizeof(T) * element_count(shape))),
        view_(given != nullptr ? given : reinterpret_cast<T*>(own_.data()), shape) {}

  const View& view() const { return view_; }
  T* data() const { return static_cast<T*>(view_.data); }

 private:
  Pages own_;
  View view_;
};

template <class T>
bool is_dense(const Layout& array) {
  return array.dtype == dtype_of<T>() && array.strides == contiguous_strides(array.shape);
}

template <class T>
double mean_of(const T* values, Index count) {
  double total = 0;
  double present = 0;
  for (Index i = 0; i < count; ++i) {
    total += std::isfinite(values[i]) ? values[i] : 0;
    present += std::isfinite(values[i]) ? 1 : 0;
  }
  return total > 0 ? total / present : 1;
}

template <class T>
void iterate(const T* image, const ConstView& psf, const Volume<T>& estimate,
             const DeconvolveOptions& options, const Resources& resources, const Team& team) {
  const Dims& shape = estimate.view().shape;
  const Filter blur = blur_of(psf, dtype_of<T>(), true, options);
  const Filter spread_back = blur_of(psf, dtype_of<T>(), false, options);
  const Volume<T> ratios(shape, nullptr);
  const Volume<T> corrections(shape, nullptr);
  const auto for_each = [&](const auto& visit) {
    compose::share_elements(team, element_count(shape), [&](Range part) {
      const auto own = visit;  // Or its numbers might change with each store.
      for (Index i = part.first; i < part.end(); ++i) own(i);
    });
  };
  T* const guess = estimate.data();
  T* const ratio = ratios.data();
  const T* const correction = corrections.data();
  const auto offset = static_cast<T>(options.offset);
  const auto least = static_cast<T>(options.least_blurred != 0 ? options.least_blurred : -HUGE_VAL);
  // A missing value is taken to be what the estimate predicts.
  const T for_missing =
      options.missing == Missing::ignore ? 1 : std::numeric_limits<T>::quiet_NaN();
  const double first = options.start ? *options.start : mean_of(image, element_count(shape));
  for_each([=, start = static_cast<T>(first)](Index i) { guess[i] = start; });
  for (int done = 0; done < options.iterations;) {
    blur(estimate.view(), ratios.view(), resources);
    for_each([=](Index i) {
      const T blurred = ratio[i] + offset;
      const T quotient = std::isnan(image[i]) ? for_missing : image[i] / blurred;
      ratio[i] = ((blurred < least) | (blurred == 0)) ? 0 : quotient;
    });
    spread_back(ratios.view(), corrections.view(), resources);
    // The dark fades for ever, and would end among the denormals, which are slow.
    for_each([=](Index i) {
      const T next = guess[i] * correction[i];
      guess[i] = std::abs(next) < std::numeric_limits<T>::min() ? 0 : next;
    });
    ++done;
    if (options.after_iteration) options.after_iteration(done);
  }
}

}  // namespace

void deconvolve(const ConstView& image, const ConstView& psf, const View& output,
                const DeconvolveOptions& options, const Resources& resources) {
  check(image, psf, output, options);
  const Index count = element_count(image.shape);
  const Team team(
      useful_workers(static_cast<double>(count), resolve_threads(kDeconvolve, options.threads)),
      resources.pool);
  if (count == 0) return;
  const StandardFloatMode mode;
  on_behalf_of(kDeconvolve, [&] {
    with_real_type(output.dtype, [&]<class T>(T) {
      std::optional<Volume<T>> copy;
      if (!is_dense<T>(image))
        compose::Reader(image.dtype, output.dtype)(image, copy.emplace(image.shape, nullptr).view(),
                                                   team);
      const bool in_place = is_dense<T>(output) && (copy || !may_overlap(output, image));
      const Volume<T> estimate(image.shape, in_place ? static_cast<T*>(output.data) : nullptr);
      iterate(copy ? copy->data() : static_cast<const T*>(image.data), psf, estimate, options,
              resources, team);
      if (!in_place) copy_elements(estimate.view(), output);
    });
  });
}

}  // namespace faltung
