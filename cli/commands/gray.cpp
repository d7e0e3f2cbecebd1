// `faltung gray`.
#include <faltung/faltung.h>

#include <algorithm>
#include <utility>

#include "commands/commands.h"
#include "formats/npy.h"
#include "messages.h"
#include "strips/strips.h"

namespace faltung::cli {
namespace {

void gray_array(Job& job, const GrayOptions& options) {
  const std::string path = job.input.path();
  if (job.format != Format::npy) {
    throw Error(path + ": a .npy array gives a .npy array, not a " + name_of(job.format) +
                " image");
  }
  NpyReader input(std::move(job.input));
  const std::optional<DType> dtype = input.dtype();
  if (!dtype) {
    throw TypeError("rgb_to_gray: image must be float32, float64, uint8 or uint16, but " + path +
                    " holds " + input.header().type_name());
  }
  const Array gray(naming(path, [&] { return gray_output(input.layout(*dtype), options); }));
  rgb_to_gray(input.read(*dtype).view(), gray.view(), options);
  write_npy(job.output, gray);
}

// Both arrays have alpha after their colours, or neither has.
template <class T>
void gray_pixels(const T* rgb, T* gray, Index count, bool alpha, const GrayOptions& options) {
  const Index from_step = alpha ? 4 : 3;
  const Index to_step = alpha ? 2 : 1;
  if constexpr (std::is_floating_point_v<T> || (std::is_unsigned_v<T> && sizeof(T) <= 2)) {
    rgb_to_gray(ConstView(rgb, {count, from_step}), View(gray, {count}, {to_step}), options);
  } else {
    // The library has no such integers.
    const std::vector<double> wide(rgb, rgb + count * from_step);
    std::vector<double> sums(count);
    rgb_to_gray(ConstView(wide.data(), {count, from_step}), View(sums.data(), {count}), options);
    for (Index i = 0; i < count; ++i) gray[i * to_step] = to_sample<T>(sums[i]);
  }
  for (Index i = 0; alpha && i < count; ++i) gray[2 * i + 1] = rgb[4 * i + 3];
}

void gray_image(const Job& job, const GrayArguments& arguments) {
  const GrayOptions& options = arguments.options;
  if (options.channel_axis != -1) throw Error("--channel-axis is for .npy arrays, not images");
  ReadOptions reading = arguments.files.read;
  reading.keep_cmyk = false;
  const ImageReader image(job.input, reading);
  const ImageShape& from = image.shape();
  if (from.colour != Colour::gray && from.colour != Colour::rgb)
    throw Error("its " + std::to_string(from.channels) + " channels are not red, green and blue");
  ImageShape shape = from;
  shape.colour = Colour::gray;
  shape.channels = from.alpha ? 2 : 1;
  check_fits_in(job.format, shape);

  const Index rows = strip_rows(from, 0);
  const RowRing decoded(from, rows);
  const auto make = [&](Index first, Index count, std::byte* to) {
    image.read(first, count, std::cref(decoded));
    if (from.colour == Colour::gray) {
      std::copy_n(decoded(first), count * from.row_bytes(), to);
      return;
    }
    with_type(from.sample, [&]<class T>(T) {
      gray_pixels(reinterpret_cast<const T*>(decoded(first)), reinterpret_cast<T*>(to),
                  count * from.width, from.alpha, options);
    });
  };
  Strips strips(shape, rows, options.threads > 0 ? options.threads : default_threads(), make);
  save(job.output, job.format, job.progress,
       {shape, std::bind_front(&Strips::row, &strips), &image}, arguments.files.write);
}

}  // namespace

void run_gray(const GrayArguments& arguments) {
  for_each_job(arguments.files, [&](Job& job) {
    if (job.input.format() == Format::npy) return gray_array(job, arguments.options);
    naming(job.input.path(), [&] { gray_image(job, arguments); });
  });
}

}  // namespace faltung::cli
