// `faltung filter`.
#include <faltung/threads.h>

#include <algorithm>
#include <numeric>
#include <sstream>

#include "commands/commands.h"
#include "messages.h"
#include "strips/strip_filter.h"

namespace faltung::cli {
namespace {

// A sum above this is more likely a forgotten --normalize than a wish for a brighter picture.
constexpr double kSuspiciousSum = 1.5;

double sum_of(const Kernel& kernel) {
  return std::accumulate(kernel.taps.begin(), kernel.taps.end(), 0.0);
}

void normalize(Kernel& kernel) {
  const double sum = sum_of(kernel);
  const double size =
      std::accumulate(kernel.taps.begin(), kernel.taps.end(), 0.0,
                      [](double total, double tap) { return total + std::abs(tap); });
  if (std::isinf(size)) throw Error("--normalize: the kernel's sum overflows");
  // Taps that were rounded to float32 miss zero by about this much.
  if (std::abs(sum) <= 1e-7 * size)
    throw Error("--normalize: the kernel sums to zero, so it cannot be divided by its sum");
  for (double& tap : kernel.taps) tap /= sum;
}

void note_brightening(const Kernel& kernel) {
  std::ostringstream sum;
  sum << sum_of(kernel);
  tell("note: the kernel sums to " + sum.str() +
       ", so bright parts may saturate; --normalize divides it by its sum");
}

}  // namespace

void run_filter(const FilterArguments& arguments) {
  Kernel kernel = load_kernel(arguments.kernel);
  if (arguments.normalize) normalize(kernel);
  // The centre is the tap at size / 2 of the kernel as it was given.
  Pair anchor(kernel.rows / 2, kernel.cols / 2);
  if (!arguments.correlate) {
    std::reverse(kernel.taps.begin(), kernel.taps.end());
    anchor = {kernel.rows - 1 - anchor.height, kernel.cols - 1 - anchor.width};
  }
  const int threads = arguments.threads > 0 ? arguments.threads : default_threads();

  bool wrote_integers = false;
  for_each_job(arguments.files, [&](Job& job) {
    naming(job.input.path(), [&] {
      if (job.input.format() == Format::npy)
        throw Error("this is a .npy array, not an image; `faltung conv` convolves those");
      ReadOptions reading = arguments.files.read;
      reading.keep_cmyk = job.format == Format::jpeg || job.format == Format::tiff;
      const ImageReader image(job.input, reading);
      const ImageShape& shape = image.shape();
      check_fits_in(job.format, shape);
      StripFilter filter(image, kernel, anchor, arguments.border, threads);
      Strips strips(shape, filter.rows(), threads, std::bind_front(&StripFilter::make, &filter));
      save(job.output, job.format, job.progress,
           {shape, std::bind_front(&Strips::row, &strips), &image}, arguments.files.write);
      wrote_integers = wrote_integers || kind_of(shape.sample) != 'f';
    });
  });
  if (wrote_integers && sum_of(kernel) > kSuspiciousSum) note_brightening(kernel);
}

}  // namespace faltung::cli
