// `faltung conv`, `faltung explain` and `faltung tune`.
#include <faltung/faltung.h>
#include <faltung/geometry.h>

#include <cstring>
#include <filesystem>
#include <iostream>

#include "commands/commands.h"
#include "commands/flags.h"
#include "files/output_file.h"
#include "formats/npy/npy.h"

namespace faltung::cli {
namespace {

std::optional<Dims> written_shape(const std::string& argument) {
  std::error_code ignored;
  return std::filesystem::exists(argument, ignored) ? std::nullopt : parse_shape(argument);
}

// Of a .npy file, or of a dense array whose shape is written out.
Layout layout_of(const std::string& argument, DType shape_dtype) {
  if (const std::optional<Dims> shape = written_shape(argument)) return {shape_dtype, *shape};
  const NpyReader file(argument);
  return file.layout(file.real_dtype());
}

// A lone number serves for one output channel.
Array read_bias(const std::string& path, const Layout& weight, const Conv2dOptions& options) {
  Array bias = NpyReader(path).read(weight.dtype);
  const bool is_number = bias.layout().shape.size() == 0;
  const bool one_channel =
      weight.shape.size() == rank_of(weight.shape, options) || weight.shape[0] == 1;
  check_bias(is_number && one_channel ? Dims{1} : bias.layout().shape, weight.shape, options);
  if (!is_number) return bias;
  Array vector({weight.dtype, {1}});
  std::memcpy(vector.data<void>(), bias.data<void>(), bias.bytes());
  return vector;
}

// For a signal, two numbers of padding are its two ends.
Conv2dOptions with_rank(Conv2dOptions options, const Layout& input, const Layout& weight) {
  const int rank = rank_of(weight.shape, options, input.shape);
  if (rank > 1) options.rank = rank;  // Otherwise a message may have to say that it was a guess.
  const Padding given = options.padding;
  if (rank == 1 && given.before.count == 2 && given.before.height == given.after.height &&
      given.before.width == given.after.width)
    options.padding = Padding::around(given.before.height, given.before.width);
  return options;
}

Layout row_major_output(const Layout& input, const Layout& weight, const Conv2dOptions& options) {
  Layout output = conv2d_output(input, weight, options);
  output.strides = contiguous_strides(output.shape);
  return output;
}

}  // namespace

void run_conv(const ConvArguments& arguments) {
  NpyReader input(arguments.input);
  NpyReader weight(arguments.weight);
  const DType dtype = input.real_dtype();
  const Conv2dOptions options =
      with_rank(arguments.options, input.layout(dtype), weight.layout(dtype));
  // All that can be refused is, before the large arrays are read.
  const Layout layout = row_major_output(input.layout(dtype), weight.layout(dtype), options);
  check_writable(arguments.output);
  std::optional<Array> bias;
  if (arguments.bias) bias = read_bias(*arguments.bias, weight.layout(dtype), options);
  const Array taps = weight.read(dtype);
  explain(input.layout(dtype), taps.view(), layout, options);  // An algorithm may refuse.

  const Array output(layout);
  conv(input.read(dtype).view(), taps.view(),
       bias ? std::optional<ConstView>(bias->view()) : std::nullopt, output.view(), options);
  write_npy(arguments.output, output);
}

void run_explain(const ConvArguments& arguments) {
  Layout input = layout_of(arguments.input, arguments.shape_dtype);
  const std::optional<Dims> shape = written_shape(arguments.weight);
  std::optional<NpyReader> file;
  Layout weight =
      shape ? Layout(input.dtype, *shape) : file.emplace(arguments.weight).layout(input.dtype);
  if (arguments.on_cuda) input.device = weight.device = Device::cuda();
  const Conv2dOptions options = with_rank(arguments.options, input, weight);
  const Layout output = row_major_output(input, weight, options);
  if (arguments.bias) read_bias(*arguments.bias, weight, options);
  // On the CPU a weight's values may allow a cheaper plan.
  const Explanation explanation =
      file && !arguments.on_cuda ? explain(input, file->read(input.dtype).view(), output, options)
                                 : Plan(input, weight, output, options).explain();
  std::cout << to_string(explanation) << '\n';
  if (explanation.tuned) std::cout << "\ntuning file: " << tuning_file() << '\n';
}

}  // namespace faltung::cli
