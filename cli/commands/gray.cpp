// `faltung gray`.
#include <faltung/faltung.h>

#include <utility>

#include "commands/commands.h"
#include "commands/convert.h"
#include "formats/npy/npy.h"
#include "messages.h"
#include "strips/strip_gray.h"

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

// Any channels after the colours stay as they are.
Page gray_page(Page page) {
  if (page.mask || page.colour == Colour::gray) return page;
  if (page.colour != Colour::rgb)
    throw Error("its " + std::to_string(page.channels) + " channels are not red, green and blue");
  page.colour = Colour::gray;
  page.channels -= 2;
  if (page.alpha) *page.alpha -= 2;
  return page;
}

}  // namespace

void run_gray(const GrayArguments& arguments) {
  const GrayOptions& options = arguments.options;
  for_each_job(arguments.files, [&](Job& job) {
    if (job.input.format() == Format::npy) return gray_array(job, options);
    if (options.channel_axis != -1)
      throw Error(job.input.path() + ": --channel-axis is for .npy arrays, not images");
    const Conversion conversion{
        .to =
            [&](const Page& page) {
              return output_page(gray_page(page), job.input.format(), job.format,
                                 {.as_input = true}, std::nullopt);
            },
        .rows =
            [&](const StackJob& stack) {
              return PageQueue::rows(
                  stack, [&](const PageJob& page) { return gray_strips(page, options); });
            },
        .wants_colours = true};
    convert(job, arguments.files, conversion, options.threads);
  });
}

}  // namespace faltung::cli
