// `faltung conv` and `faltung explain`.
#include <faltung/faltung.h>

#include <cstring>
#include <filesystem>
#include <iostream>

#include "commands.h"
#include "flags.h"
#include "npy.h"
#include "output_file.h"

namespace faltung::cli {
namespace {

// Of a .npy file, or of a dense array whose shape is written out.
Layout layout_of(const std::string& argument, std::optional<DType> dtype, DType shape_dtype) {
  std::error_code ignored;
  const std::optional<Dims> shape = parse_shape(argument);
  if (shape && !std::filesystem::exists(argument, ignored))
    return {dtype.value_or(shape_dtype), *shape};
  const NpyReader file(argument);
  return file.layout(dtype.value_or(file.real_dtype()));
}

// A lone number serves for one output channel.
Array read_bias(const std::string& path, const Layout& weight) {
  Array bias = NpyReader(path).read(weight.dtype);
  const Dims expected{weight.shape.size() == 4 ? weight.shape[0] : 1};
  if (bias.layout().shape == expected) return bias;
  if (bias.layout().shape.size() > 0 || expected[0] != 1) {
    throw ValueError("conv2d: bias must have shape " + to_string(expected) + ", not " +
                     to_string(bias.layout().shape));
  }
  Array vector({weight.dtype, expected});
  std::memcpy(vector.data<void>(), bias.data<void>(), bias.bytes());
  return vector;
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
  // All that can be refused is, before the large arrays are read.
  const Layout layout =
      row_major_output(input.layout(dtype), weight.layout(dtype), arguments.options);
  const Plan plan(input.layout(dtype), weight.layout(dtype), layout, arguments.options);
  check_writable(arguments.output);

  std::optional<Array> bias;
  if (arguments.bias) bias = read_bias(*arguments.bias, weight.layout(dtype));
  const Array output(layout);
  plan.run(input.read(dtype).view(), weight.read(dtype).view(),
           bias ? std::optional<ConstView>(bias->view()) : std::nullopt, output.view());
  write_npy(arguments.output, output);
}

void run_explain(const ConvArguments& arguments) {
  Layout input = layout_of(arguments.input, std::nullopt, arguments.shape_dtype);
  Layout weight = layout_of(arguments.weight, input.dtype, input.dtype);
  if (arguments.on_cuda) input.device = weight.device = Device::cuda();
  const Plan plan(input, weight, row_major_output(input, weight, arguments.options),
                  arguments.options);
  if (arguments.bias) read_bias(*arguments.bias, weight);
  std::cout << to_string(plan.explain()) << '\n';
}

}  // namespace faltung::cli
