// Bad arguments get a message that names the cause, and leave the output alone.
#include <gtest/gtest.h>

#include "support/cases.h"
#include "support/errors.h"

namespace faltung::test {
namespace {

class Errors : public testing::Test {
 protected:
  template <class Exception = ValueError>
  std::string refusal(const Conv2dOptions& options = {}) {
    std::string text = message_of<Exception>([&] { conv2d(input, weight, bias, output, options); });
    EXPECT_TRUE(output_array.is_untouched());
    return text;
  }

  Array<float> input_array = Array<float>::filled({1, 4, 8, 8}, 1);
  Array<float> weight_array = Array<float>::filled({8, 4, 3, 3}, 1);
  Array<float> output_array{{1, 8, 6, 6}};
  ConstView input = input_array.view();
  ConstView weight = weight_array.view();
  std::optional<ConstView> bias;
  View output = output_array.view();
};

TEST_F(Errors, Channels) {
  EXPECT_EQ(refusal({.groups = 3}),
            "conv2d: weight (8, 4, 3, 3) has 8 output channels, which groups=3 does not divide");
  input.shape[1] = 6;
  EXPECT_EQ(refusal(),
            "conv2d: input has 6 channels but weight (8, 4, 3, 3) with groups=1 expects 4");
}

TEST_F(Errors, Options) {
  EXPECT_EQ(refusal({.stride = {1, 0}}), "conv2d: stride must be from 1 to 16777216, not (1, 0)");
  EXPECT_EQ(refusal({.dilation = -1}), "conv2d: dilation must be from 1 to 16777216, not (-1, -1)");
  EXPECT_EQ(refusal({.padding = {1'000'000'000, 0}}),
            "conv2d: padding must be from 0 to 16777216, not (1000000000, 0)");
  EXPECT_EQ(refusal({.groups = 0}), "conv2d: groups must be at least 1, not 0");
  EXPECT_EQ(refusal({.stride = 2, .padding = Padding::same()}),
            "conv2d: padding \"same\" needs stride 1, not (2, 2)");
  EXPECT_EQ(refusal({.threads = -1}), "conv2d: threads must be from 1 to 1024, not -1");
  EXPECT_EQ(refusal({.border = static_cast<Border>(9)}), "conv2d: there is no border number 9");
}

TEST_F(Errors, KernelDoesNotFit) {
  EXPECT_EQ(refusal({.dilation = 4}),
            "conv2d: weight (8, 4, 3, 3) spans (9, 9) pixels, more than the padded input's (8, 8)");
}

TEST_F(Errors, Ranks) {
  weight = ConstView(weight.data, Layout(DType::float32, {3, 3}));
  EXPECT_EQ(
      refusal(),
      "conv2d: weight must have shape (K, C/groups, kh, kw) for input (1, 4, 8, 8), not (3, 3)");
  input = ConstView(input.data, Layout(DType::float32, {8, 8, 3}));
  EXPECT_NE(refusal().find("the input is read as (C, H, W)"), std::string::npos);
  input = ConstView(input.data, Layout(DType::float32, {8}));
  EXPECT_EQ(refusal(), "conv2d: input must have shape (N, C, H, W), (C, H, W) or (H, W), not (8,)");
}

TEST_F(Errors, Types) {
  const double offsets[8] = {};
  bias = ConstView(offsets, {8});
  EXPECT_EQ(refusal<TypeError>(), "conv2d: bias must be float32, not float64");
  input.dtype = DType::int32;
  input.device = weight.device = output.device = Device::cuda();
  EXPECT_EQ(refusal<TypeError>(),
            "conv2d: input must hold floats, or integers of up to 16 bits, on CUDA, not int32");
  weight.dtype = DType::uint8;
  EXPECT_EQ(refusal<TypeError>(), "conv2d: weight must be float32 or float64, not uint8");
}

TEST_F(Errors, Output) {
  output.strides[2] = 0;
  EXPECT_EQ(
      refusal(),
      "conv2d: out has elements that share memory: shape (1, 8, 6, 6), strides (288, 36, 0, 1)");
  output.shape[3] = 5;
  EXPECT_EQ(refusal(), "conv2d: out must have shape (1, 8, 6, 6), not (1, 8, 6, 5)");
}

TEST_F(Errors, Bias) {
  bias = ConstView(weight.data, Layout(DType::float32, {7}));
  EXPECT_EQ(refusal(), "conv2d: bias must have shape (8,), not (7,)");
}

TEST_F(Errors, Addresses) {
  input.data = static_cast<const char*>(input.data) + 1;
  EXPECT_EQ(refusal(), "conv2d: input is not aligned to its 4-byte elements");
  input.data = nullptr;
  EXPECT_EQ(refusal(), "conv2d: input has a null pointer");
}

TEST_F(Errors, ImpossibleShapes) {
  input.shape[0] = -1;
  EXPECT_EQ(refusal(), "conv2d: input shape (-1, 4, 8, 8) has a negative extent");
  input.shape[0] = Index{1} << 60;
  EXPECT_EQ(refusal(),
            "conv2d: input shape (1152921504606846976, 4, 8, 8) has more than 2^48 elements");
}

TEST_F(Errors, AlgorithmThatCannotServe) {
  const std::string text = refusal({.algorithm = Algorithm::fft, .max_workspace = 100});
  EXPECT_TRUE(text.starts_with("conv2d: algorithm \"fft\" cannot serve float32 input (1, 4, 8, 8)"))
      << text;
  EXPECT_TRUE(text.ends_with("bytes of workspace but max_workspace is 100")) << text;
}

TEST(Names, UnknownOnesListTheKnown) {
  EXPECT_EQ(message_of<ValueError>([] { parse_precision("best"); }),
            R"(precision must be "auto", "fast" or "high", not "best")");
  EXPECT_EQ(parse_border(to_string(Border::symmetric)), Border::symmetric);
}

}  // namespace
}  // namespace faltung::test
