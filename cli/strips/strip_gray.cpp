#include "strips/strip_gray.h"

#include "formats/samples.h"

namespace faltung::cli {
namespace {

// Pixels whose three colours, as doubles, stay in the second-level cache.
constexpr Index kBatch = 4096;

// False if the library does not take these samples as they are.
bool weigh_in_place(const PageJob& job, const std::byte* from, std::byte* to, Index count,
                    const GrayOptions& options) {
  if (job.from.scaled() || !job.from.nodata.empty()) return false;
  return with_type(job.from.sample, [&]<class T>(T) {
    constexpr bool kTaken =
        std::is_floating_point_v<T> || (std::is_unsigned_v<T> && sizeof(T) <= 2);
    if constexpr (kTaken) {
      const Index step = job.from.channels;
      rgb_to_gray(
          ConstView(reinterpret_cast<const T*>(from), {count, std::min<Index>(step, 4)}, {step, 1}),
          View(reinterpret_cast<T*>(to), {count}, {job.to.channels}), options);
    }
    return kTaken;
  });
}

void weigh_as_doubles(const PageJob& job, const std::byte* from, std::byte* to, Index count,
                      const GrayOptions& options) {
  std::vector<double> colours(3 * kBatch);
  std::vector<double> gray(kBatch);
  for (Index done = 0; done < count; done += kBatch) {
    const Index size = std::min(kBatch, count - done);
    for (Index colour = 0; colour < 3; ++colour)
      decode(job.from, from + done * job.from.pixel_bytes(), colour, &colours[colour * kBatch],
             size);
    rgb_to_gray(ConstView(colours.data(), {size, 3}, {1, kBatch}), View(gray.data(), {size}),
                options);
    encode(job.to, gray.data(), to + done * job.to.pixel_bytes(), 0, size);
  }
}

void carry_over(const PageJob& job, const std::byte* from, std::byte* to, Index channel,
                Index count) {
  const Index source = channel + job.from.channels - job.to.channels;
  if (channel == job.to.alpha) return copy_alpha(job.from, from, job.to, to, count);
  if (job.from.sample == job.to.sample && job.from.nodata == job.to.nodata &&
      job.from.scaled() == job.to.scaled()) {
    const Index bytes = bytes_of(job.to.sample);
    return copy_samples(job.to.sample, from + source * bytes, job.from.channels,
                        to + channel * bytes, job.to.channels, count);
  }
  std::vector<double> values(count);
  decode(job.from, from, source, values.data(), count);
  encode(job.to, values.data(), to, channel, count);
}

}  // namespace

std::unique_ptr<Strips> gray_strips(const PageJob& job, const GrayOptions& options) {
  const Index rows =
      strip_rows(std::max(job.from.row_bytes(), job.to.row_bytes()), job.from.height, 0);
  auto make = [job, options, read = job.file.rows(job.index),
               decoded = std::make_shared<RowRing>(job.from, rows)](Index first, Index count,
                                                                    std::byte* to) {
    read(first, count, std::cref(*decoded));
    const std::byte* from = (*decoded)(first);
    const Index pixels = count * job.from.width;
    const bool has_colours = job.from.channels > job.to.channels;
    if (has_colours && !weigh_in_place(job, from, to, pixels, options))
      weigh_as_doubles(job, from, to, pixels, options);
    for (Index channel = has_colours ? 1 : 0; channel < job.to.channels; ++channel)
      carry_over(job, from, to, channel, pixels);
  };
  return std::make_unique<Strips>(job.to, rows, job.threads, std::move(make));
}

}  // namespace faltung::cli
