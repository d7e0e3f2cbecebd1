// The command line. Exit status: 0 done, 1 bad data or a failure, 2 bad usage.
#include <faltung/faltung.h>

#include <CLI/CLI.hpp>
#include <iostream>

#include "commands/commands.h"
#include "commands/flags.h"
#include "formats/array.h"
#include "formats/formats.h"
#include "messages.h"

namespace faltung::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kBadUsage = 2;

// A flag whose text `parse` turns into `value`. What the parser refuses is bad usage.
template <class Value, class Parse>
void add_parsed(CLI::App& command, const std::string& flag, const std::string& form, Value& value,
                Parse parse, const std::string& help) {
  const auto assign = [&value, parse, flag](const std::string& text) {
    try {
      value = parse(text);
    } catch (const ValueError& error) {
      throw CLI::ValidationError(flag, error.what());
    }
  };
  command.add_option_function<std::string>(flag, assign, help)->type_name(form);
}

void add_threads(CLI::App& command, int& threads) {
  add_parsed(command, "--threads", "N", threads, parse_threads,
             "Default: FALTUNG_THREADS, OMP_NUM_THREADS, or all cores");
}

void add_conv_options(CLI::App& command, ConvArguments& arguments) {
  Conv2dOptions& options = arguments.options;
  add_parsed(
      command, "--bias", "FILE", arguments.bias, [](const std::string& path) { return path; },
      "A .npy file of shape (K)");
  add_parsed(command, "--stride", "N[,N[,N]]", options.stride, parse_step, "Default: 1");
  add_parsed(command, "--padding", "PADDING", options.padding, parse_padding_flag,
             "N, one or two numbers for each axis, valid (default), same or full");
  add_parsed(command, "--dilation", "N[,N[,N]]", options.dilation, parse_step, "Default: 1");
  add_parsed(command, "--rank", "N", options.rank, parse_rank,
             "Axes to convolve: 1, 2 or 3. Default: by the shapes");
  add_parsed(command, "--groups", "N", options.groups, parse_count, "Default: 1");
  add_parsed(command, "--border", "NAME", options.border, parse_border,
             "zeros (default), edge, symmetric, reflect or wrap");
  add_parsed(command, "--algorithm", "NAME", options.algorithm, parse_algorithm,
             "auto (default), direct, fft, winograd or separable");
  add_parsed(command, "--precision", "NAME", options.precision, parse_precision,
             "auto (default), fast or high");
  add_parsed(command, "--max-workspace", "SIZE", options.max_workspace, parse_bytes,
             "Scratch memory, such as 64M. Default: 1G");
  add_threads(command, options.threads);
}

void add_tune_flag(CLI::App& command, ConvArguments& arguments) {
  command.add_flag("--tune", arguments.options.tune,
                   "Choose the plan by the clock, and remember it");
}

void add_conv(CLI::App& app, ConvArguments& arguments) {
  CLI::App& command =
      *app.add_subcommand("conv", "Convolve .npy arrays, as PyTorch's conv1d to conv3d do");
  command
      .add_option("INPUT", arguments.input,
                  "(N, C, ...), (C, ...) or (...), with one to three axes for the dots")
      ->required();
  command.add_option("WEIGHT", arguments.weight, "(K, C/groups, ...), or (...)")->required();
  command.add_option("-o,--output", arguments.output, "The .npy file to write")->required();
  add_conv_options(command, arguments);
  add_tune_flag(command, arguments);
  command.callback([&] { run_conv(arguments); });
}

void add_problem(CLI::App& command, ConvArguments& arguments) {
  command.add_option("INPUT", arguments.input, "A .npy file, or a shape such as 1,128,256,256")
      ->required();
  command.add_option("WEIGHT", arguments.weight, "Likewise")->required();
  add_parsed(command, "--dtype", "NAME", arguments.shape_dtype, parse_real_dtype,
             "Of an input given as a shape: float32 (default) or float64");
  add_conv_options(command, arguments);
}

void add_explain(CLI::App& app, ConvArguments& arguments) {
  CLI::App& command = *app.add_subcommand("explain", "Show how a convolution would be computed");
  add_problem(command, arguments);
  command.add_flag("--cuda", arguments.on_cuda, "Plan for a GPU, which need not be here");
  add_tune_flag(command, arguments);
  command.callback([&] { run_explain(arguments); });
}

void add_tune(CLI::App& app, ConvArguments& arguments) {
  CLI::App& command =
      *app.add_subcommand("tune", "Time a convolution's plans, and remember the fastest");
  add_problem(command, arguments);
  command.add_flag("--cuda", arguments.on_cuda, "Tune for the first GPU");
  command.callback([&] {
    arguments.options.tune = true;
    run_explain(arguments);
  });
}

void add_files(CLI::App& command, FileArguments& files, const std::string& inputs) {
  command.add_option("INPUT", files.inputs, inputs)->required();
  command.add_option("-o,--output", files.output, "The file to write, or a folder")->required();
  add_parsed(command, "--format", "NAME", files.format, parse_format,
             "png, jpeg, tiff, fits or npy. Default: by the output's name, else the input's");
  add_parsed(command, "--quality", "N", files.write.quality, parse_quality,
             "Of a JPEG output, from 1 to 100. Default: 95");
  command.add_flag_function(
      "--compress,!--no-compress",
      [&files](std::int64_t votes) { files.write.compress = votes > 0; },
      "Deflate a TIFF, or compress nothing. Default: as the input, without loss");
  add_parsed(command, "--page", "N", files.read.page, parse_count,
             "The one page to take of a stack, from 1. Default: all");
  add_parsed(
      command, "--hdu", "NAME|N", files.read.hdu, [](const std::string& name) { return name; },
      "The part of a FITS file, such as SCI, SCI,2 or 0. Default: its first image");
  command.add_flag("--lenient", files.read.lenient, "Take what can be read of a damaged image");
}

void add_image_options(CLI::App& command, ImageArguments& arguments) {
  add_parsed(command, "--type", "NAME", arguments.type, parse_type,
             "Of the output's samples, such as float32, uint16 or input. Default: the input's, but "
             "floats for measured integers");
  add_parsed(command, "--nodata", "VALUE", arguments.nodata, parse_nodata,
             "A value that is missing, beside NaN and the file's own");
  add_parsed(command, "--precision", "NAME", arguments.precision, parse_precision,
             "auto (default), fast or high");
  add_files(command, arguments.files, "PNG, JPEG, TIFF or FITS images, or .npy arrays");
  add_parsed(command, "--channel-axis", "N", arguments.files.read.channel_axis, parse_axis,
             "Of a .npy array. Default: the last of three or more, if it is at most 4 long");
  add_threads(command, arguments.threads);
}

void add_filter(CLI::App& app, FilterArguments& arguments) {
  CLI::App& command = *app.add_subcommand("filter", "Convolve each colour channel of images");
  command
      .add_option("-k,--kernel", arguments.kernel,
                  "gaussian:SIGMA, box:SIZE, disk:RADIUS, motion:LENGTH,ANGLE, a table such as "
                  "\"1 2 1; 2 4 2; 1 2 1\", or a file: text, .npy or an image. One of three axes, "
                  "such as gaussian:1,2,2, filters a stack as a volume")
      ->required();
  add_parsed(command, "--border", "NAME", arguments.border, parse_border,
             "reflect (default), symmetric, edge, wrap or zeros");
  command.add_flag("--normalize", arguments.normalize, "Divide the kernel by its sum");
  command.add_flag("--correlate", arguments.correlate, "Do not flip the kernel");
  add_parsed(command, "--missing", "NAME", arguments.missing, parse_missing,
             "spread (default) makes every output that reads a missing pixel missing; ignore "
             "averages the pixels that are present");
  command.add_flag("--keep-holes", arguments.keep_holes,
                   "What was missing stays so, where --missing ignore would fill it");
  add_image_options(command, arguments);
  command.callback([&] { run_filter(arguments); });
}

void add_deconvolve(CLI::App& app, DeconvolveArguments& arguments) {
  CLI::App& command =
      *app.add_subcommand("deconvolve", "Undo a known blur, by Richardson and Lucy's iteration");
  command
      .add_option("--psf", arguments.kernel,
                  "The blur, in any form of filter's --kernel. One of three axes takes a stack as "
                  "a volume")
      ->required();
  add_parsed(command, "--iterations", "N", arguments.iterations, parse_count,
             "More sharpen more, and amplify noise. Default: 30");
  add_parsed(command, "--border", "NAME", arguments.border, parse_border,
             "symmetric (default), reflect, edge, wrap or zeros");
  add_image_options(command, arguments);
  command.callback([&] { run_deconvolve(arguments); });
}

void add_sample(CLI::App& app, std::string& output) {
  CLI::App& command = *app.add_subcommand("sample", "Draw a picture to try filters on");
  command.add_option("-o,--output", output, "The image to write")->required();
  command.callback([&] { run_sample(output); });
}

void add_gray(CLI::App& app, GrayArguments& arguments) {
  CLI::App& command = *app.add_subcommand("gray", "Convert images or .npy arrays to gray");
  add_files(command, arguments.files,
            "PNG, JPEG, TIFF or FITS images, or .npy arrays of float32, float64, uint8 or uint16");
  add_parsed(command, "--weights", "WEIGHTS", arguments.options.weights, parse_weights_flag,
             "bt601 (default), bt709, kernelbot, opencv, pillow, or RED,GREEN,BLUE");
  add_parsed(command, "--order", "NAME", arguments.options.order, parse_channel_order,
             "rgb (default) or bgr");
  command.add_option("--channel-axis", arguments.options.channel_axis,
                     "Of a .npy array. Default: -1, the last");
  add_threads(command, arguments.options.threads);
  command.callback([&] { run_gray(arguments); });
}

void add_bench(CLI::App& app, BenchArguments& arguments) {
  CLI::App& command = *app.add_subcommand("bench", "Time and check KernelBot's two problems");
  command.add_option("--suite", arguments.suite, "Default: all")
      ->check(CLI::IsMember({"all", "conv", "gray"}));
  command.add_flag("--quick", arguments.quick, "Use the small test shapes");
  add_parsed(command, "--repeats", "N", arguments.repeats, parse_count, "Default: 5");
  add_threads(command, arguments.threads);
  command.callback([&] { run_bench(arguments); });
}

void add_info(CLI::App& app) {
  app.add_subcommand("info", "Show the version, instruction set and threads")->callback([] {
    const Info about = info();
    std::cout << "version: " << about.version << "\nsimd: " << about.simd
              << "\nthreads: " << about.threads << "\ncuda: "
              << (about.cuda ? "yes" : (about.cuda_built ? "built, but no GPU found" : "not built"))
              << "\nimages: " << image_support() << '\n';
  });
}

// A mistyped word is the likely cause of whatever else CLI11 misses, so it is named first.
std::string usage_message(const CLI::App* app, const CLI::Error& error) {
  const std::vector<std::string> unknown = app->remaining(true);
  const auto chosen = app->get_subcommands();
  const std::string name = chosen.empty() ? "" : chosen.front()->get_name() + " ";
  std::string reason = error.what();
  if (!unknown.empty()) reason = '"' + printable(unknown.front()) + "\" was not expected";
  if (!unknown.empty() && chosen.empty()) {
    reason += "; begin with one of";
    for (const CLI::App* command : app->get_subcommands({})) reason += " " + command->get_name();
  }
  return "faltung: " + reason + "\nSee faltung " + name + "--help.\n";
}

int run(int argc, char** argv) {
  CLI::App app("Fast 2D convolution for large kernels, and RGB-to-gray conversion", "faltung");
  app.set_version_flag("--version", version());
  app.require_subcommand(0, 1);
  app.failure_message(usage_message);
  ConvArguments conv;
  GrayArguments gray;
  FilterArguments filter;
  DeconvolveArguments deconvolution;
  std::string sample;
  BenchArguments bench;
  add_conv(app, conv);
  add_filter(app, filter);
  add_deconvolve(app, deconvolution);
  add_gray(app, gray);
  add_sample(app, sample);
  add_explain(app, conv);
  add_tune(app, conv);
  add_bench(app, bench);
  add_info(app);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kBadUsage;
  }
  if (app.get_subcommands().empty()) {
    std::cerr << app.help();
    return kBadUsage;
  }
  if (!std::cout.flush()) throw Error("cannot write to standard output");
  return 0;
}

}  // namespace
}  // namespace faltung::cli

int main(int argc, char** argv) {
  faltung::cli::keep_freed_memory();
  try {
    return faltung::cli::run(argc, argv);
  } catch (const faltung::cli::UsageError& error) {
    faltung::cli::tell(error.what());
    return faltung::cli::kBadUsage;
  } catch (const std::exception& error) {
    faltung::cli::tell(error.what());
    return faltung::cli::kFailure;
  }
}
