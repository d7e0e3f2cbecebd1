// `faltung deconvolve`.
#include <algorithm>

#include "commands/commands.h"
#include "commands/convert.h"
#include "messages.h"
#include "strips/deconvolver.h"

namespace faltung::cli {
namespace {

// A measured PSF's noise goes below zero once its background is taken off, but not this far.
constexpr double kMostNegativeShare = 0.5;

Kernel load_psf(const std::string& argument) {
  Kernel psf = load_kernel(argument);
  const double net = psf.sum();
  const auto negative = std::ranges::count_if(psf.taps, [](double tap) { return tap < 0; });
  for (double& tap : psf.taps) tap = std::max(tap, 0.0);
  const double sum = psf.sum();
  if (std::isinf(sum)) throw Error("--psf: the sum of its taps overflows");
  if (!(net > (1 - kMostNegativeShare) * sum))
    throw Error("--psf: a blur spreads light, but these taps are zero or largely negative");
  if (negative > 0)
    tell("note: the PSF's negative taps count as zero; it has " + std::to_string(negative));
  for (double& tap : psf.taps) tap /= sum;
  return psf;
}

}  // namespace

void run_deconvolve(const DeconvolveArguments& arguments) {
  const Kernel psf = load_psf(arguments.kernel);
  const DeconvolveOptions options{.iterations = arguments.iterations,
                                  .border = arguments.border,
                                  .missing = Missing::ignore,
                                  .precision = arguments.precision,
                                  .threads = arguments.threads};
  for_each_job(arguments.files, [&](Job& job) {
    const Conversion conversion{
        .from = [&](Page page) { return with_nodata(std::move(page), arguments.nodata); },
        .to =
            [&](const Page& page) {
              return output_page(page, job.input.format(), job.format, arguments.type,
                                 arguments.nodata);
            },
        .rows =
            [&](const StackJob& stack) {
              return deconvolve_pages(stack, psf, options,
                                      std::bind_front(&Progress::show, &job.progress));
            },
        .volume = psf.planes > 1,
        .works_round_holes = true,
        .shows_progress = true};
    convert(job, arguments.files, conversion, arguments.threads);
  });
}

}  // namespace faltung::cli
