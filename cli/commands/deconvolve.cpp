// `faltung deconvolve`.
#include <algorithm>
#include <array>
#include <cmath>

#include "commands/commands.h"
#include "commands/convert.h"
#include "messages.h"
#include "strips/deconvolver.h"

namespace faltung::cli {
namespace {

// A measured PSF's noise goes below zero once its background is taken off, but not this far.
constexpr double kMostNegativeShare = 0.5;

// What a bead that was cut from an image often has. The taps sum to one.
void note_flaws(const Kernel& psf) {
  const auto [least, most] = std::ranges::minmax(psf.taps);
  if (least * static_cast<double>(psf.taps.size()) > 0.25 && most > 5 * least)
    tell("note: the PSF seems to have a background, which counts as blur; subtract it, and crop");
  const std::array sizes{psf.planes, psf.rows, psf.cols};
  std::array<double, 3> moments{};
  double total = 0;
  for (Index at = 0; at < std::ssize(psf.taps); ++at) {
    const double weight = std::pow(psf.taps[at] - least, 2);
    total += weight;
    for (Index axis = 2, rest = at; axis >= 0; rest /= sizes.at(axis--)) {
      const Index offset = rest % sizes.at(axis) - sizes.at(axis) / 2;
      moments.at(axis) += weight * static_cast<double>(offset);
    }
  }
  if (std::ranges::any_of(moments, [&](double moment) { return std::abs(moment) > 0.75 * total; }))
    tell("note: the PSF's peak is not at its centre, size // 2, so the result will be shifted");
}

Kernel load_psf(const std::string& argument) {
  Kernel psf = load_kernel("--psf", argument);
  const double net = psf.sum();
  const auto negative = std::ranges::count_if(psf.taps, [](double tap) { return tap < 0; });
  for (double& tap : psf.taps) tap = std::max(tap, 0.0);
  const double sum = psf.sum();
  if (std::isinf(sum)) throw Error("--psf: the sum of its taps overflows");
  if (!(net > (1 - kMostNegativeShare) * sum))
    throw Error(
        "--psf: a blur spreads light, but these taps are zero or largely negative; crop a measured "
        "one to where it stands above its noise");
  if (negative > 0)
    tell("note: the PSF's negative taps count as zero; it has " + std::to_string(negative));
  for (double& tap : psf.taps) tap /= sum;
  note_flaws(psf);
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
