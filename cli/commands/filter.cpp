// `faltung filter`.
#include <algorithm>
#include <numeric>
#include <sstream>

#include "commands/commands.h"
#include "commands/convert.h"
#include "messages.h"
#include "strips/slab_filter.h"
#include "strips/strip_filter.h"

namespace faltung::cli {
namespace {

// A sum above this is more likely a forgotten --normalize than a wish for a brighter picture.
constexpr double kSuspiciousSum = 1.5;

void normalize(Kernel& kernel) {
  const double sum = kernel.sum();
  const double size =
      std::accumulate(kernel.taps.begin(), kernel.taps.end(), 0.0,
                      [](double total, double tap) { return total + std::abs(tap); });
  if (std::isinf(size)) throw Error("--normalize: the kernel's sum overflows");
  // Taps that were rounded to float32 miss zero by about this much.
  if (std::abs(sum) <= 1e-7 * size)
    throw Error("--normalize: the kernel sums to zero, so it cannot be divided by its sum");
  for (double& tap : kernel.taps) tap /= sum;
}

void check_one_sign(const Kernel& kernel) {
  const auto [least, most] = std::ranges::minmax(kernel.taps);
  if ((least < 0) != (most > 0)) return;
  throw UsageError(
      std::string("--missing ignore divides by the sum of the taps on what is present, ") +
      "so they must have one sign, but the kernel has " + (most > 0 ? "both" : "only zeros"));
}

void note_brightening(double gain) {
  std::ostringstream sum;
  sum << gain;
  tell("note: the kernel sums to " + sum.str() +
       ", so bright parts may saturate; --normalize divides it by its sum");
}

}  // namespace

void run_filter(const FilterArguments& arguments) {
  Kernel kernel = load_kernel("--kernel", arguments.kernel);
  // A shape sums to one already.
  if (arguments.normalize && kernel.factors.empty()) normalize(kernel);
  if (arguments.missing == Missing::ignore) check_one_sign(kernel);
  // The centre is the tap at size / 2 of the kernel as it was given.
  Size anchor{kernel.planes / 2, kernel.rows / 2, kernel.cols / 2};
  if (!arguments.correlate) {
    std::reverse(kernel.taps.begin(), kernel.taps.end());
    for (std::vector<double>& factor : kernel.factors) std::ranges::reverse(factor);
    anchor = {kernel.planes - 1 - anchor.planes, kernel.rows - 1 - anchor.rows,
              kernel.cols - 1 - anchor.cols};
  }
  const bool volume = kernel.planes > 1;
  const Taps taps(std::move(kernel), anchor, arguments.precision, arguments.missing,
                  arguments.keep_holes);

  std::atomic<bool> wrote_integers = false;
  for_each_job(arguments.files, [&](Job& job) {
    const Conversion conversion{
        .from = [&](Page page) { return with_nodata(std::move(page), arguments.nodata); },
        .to =
            [&](const Page& page) {
              Page to = output_page(page, job.input.format(), job.format, arguments.type,
                                    arguments.nodata);
              if (!is_float(to.sample) && !to.mask) wrote_integers = true;
              return to;
            },
        .rows =
            [&](const StackJob& stack) {
              if (volume) return filter_slabs(stack, taps, arguments.border);
              return PageQueue::rows(stack, [&](const PageJob& page) {
                return filter_strips(page, taps, arguments.border);
              });
            },
        .gain = taps.gain(),
        .volume = volume,
        .works_round_holes = taps.ignores_missing()};
    convert(job, arguments.files, conversion, arguments.threads);
  });
  if (wrote_integers && taps.gain() > kSuspiciousSum) note_brightening(taps.gain());
}

}  // namespace faltung::cli
