// What each subcommand does once its arguments are parsed. Failures are exceptions.
#pragma once

#include <faltung/convolve.h>
#include <faltung/gray.h>
#include <faltung/options.h>

#include <optional>
#include <string>

#include "commands/jobs.h"
#include "commands/output_page.h"

namespace faltung::cli {

struct ConvArguments {
  std::string input;
  std::string weight;
  std::optional<std::string> bias;
  std::string output;
  DType shape_dtype =
      DType::float32;    // For `explain` and `tune`, when the input is given as a shape.
  bool on_cuda = false;  // Likewise.
  Conv2dOptions options;
};

struct GrayArguments {
  FileArguments files;
  GrayOptions options;
};

// What `filter` and `deconvolve` share.
struct ImageArguments {
  FileArguments files;
  std::string kernel;
  TypeChoice type;
  std::optional<Value> nodata;
  Precision precision = Precision::automatic;
  int threads = 0;
};

struct FilterArguments : ImageArguments {
  Border border = Border::reflect;
  bool normalize = false;
  bool correlate = false;
  Missing missing = Missing::spread;
  bool keep_holes = false;
};

struct DeconvolveArguments : ImageArguments {
  Border border = Border::symmetric;
  int iterations = 30;
};

struct BenchArguments {
  std::string suite = "all";
  bool quick = false;
  int repeats = 5;
  int threads = 0;
};

void run_conv(const ConvArguments& arguments);
void run_explain(const ConvArguments& arguments);
void run_gray(const GrayArguments& arguments);
void run_filter(const FilterArguments& arguments);
void run_deconvolve(const DeconvolveArguments& arguments);
void run_sample(const std::string& output);
void run_bench(const BenchArguments& arguments);

}  // namespace faltung::cli
