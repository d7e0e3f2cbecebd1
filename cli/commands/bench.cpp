// `faltung bench`: GPU MODE KernelBot's conv2d_v2 and grayscale_v2, on the CPU.
#include <faltung/faltung.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <fstream>
#include <limits>
#include <random>
#include <span>
#include <vector>

#include "commands/commands.h"
#include "formats/array.h"

namespace faltung::cli {
namespace {

using Index = std::int64_t;

struct ConvCase {
  const char* name;
  Index size;
  Index kernel;
  Index channels;
  Index batch;
};

// KernelBot's fourth benchmark repeats its third.
constexpr ConvCase kConvBenchmarks[] = {{"kernelbot-1", 128, 8, 64, 4},
                                        {"kernelbot-2", 128, 16, 64, 4},
                                        {"kernelbot-3", 256, 16, 128, 2},
                                        {"kernelbot-5", 256, 32, 128, 1}};
constexpr ConvCase kConvTests[] = {{"test-1", 32, 4, 16, 1},
                                   {"test-2", 32, 4, 16, 2},
                                   {"test-3", 64, 4, 32, 1},
                                   {"test-4", 64, 8, 32, 2},
                                   {"test-5", 128, 8, 64, 1}};
constexpr Index kGrayBenchmarks[] = {512, 1024, 2048, 4096, 8192, 16384};
constexpr Index kGrayTests[] = {128, 256, 512};
constexpr double kConvTolerance = 1e-3;
constexpr double kGrayTolerance = 1e-4;
constexpr int kConvSamples = 1000;
constexpr int kGraySamples = 100'000;

// Drawing gigabytes afresh would take longer than the benchmark, so arrays are filled with
// stretches from random places in a pool.
class RandomValues {
 public:
  template <class Distribution>
  explicit RandomValues(Distribution distribution) : pool_(std::size_t{1} << 20) {
    for (float& value : pool_) value = distribution(engine_);
  }

  Index below(Index bound) { return std::uniform_int_distribution<Index>(0, bound - 1)(engine_); }

  void fill(const Array& array) {
    constexpr Index kStretch = 1021;
    for (Index done = 0; done < array.size(); done += kStretch) {
      const Index from = below(static_cast<Index>(pool_.size()) - kStretch);
      std::copy_n(pool_.begin() + from, std::min(kStretch, array.size() - done),
                  array.data<float>() + done);
    }
  }

 private:
  std::mt19937_64 engine_{std::random_device()()};
  std::vector<float> pool_;
};

class Errors {
 public:
  explicit Errors(double tolerance) : tolerance_(tolerance) {}

  void add(double got, double truth) {
    const double error = std::abs(got - truth);
    squares_ += error * error;
    largest_ = std::max(largest_, error);
    passed_ = passed_ && error <= tolerance_ * (1 + std::abs(truth));
    ++count_;
  }

  double rms() const { return std::sqrt(squares_ / count_); }
  double largest() const { return largest_; }
  bool passed() const { return passed_; }

 private:
  double tolerance_;
  double squares_ = 0;
  double largest_ = 0;
  bool passed_ = true;
  int count_ = 0;
};

// The best time after a warm-up, with new values before every call.
template <class Refill, class Call>
double best_seconds(int repeats, const Refill& refill, const Call& call) {
  double best = std::numeric_limits<double>::infinity();
  for (int repeat = 0; repeat <= repeats; ++repeat) {
    refill();
    const auto start = std::chrono::steady_clock::now();
    call();
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    if (repeat > 0) best = std::min(best, taken.count());
  }
  return best;
}

// Linux kills a process that touches more than there is, so a failed allocation is no guide.
double available_bytes() {
  double available = std::numeric_limits<double>::infinity();
  std::ifstream meminfo("/proc/meminfo");
  for (std::string word; meminfo >> word;) {
    if (word == "MemAvailable:" && meminfo >> available) available *= 1024;
  }
  for (const char* path :
       {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    if (double limit = 0; std::ifstream(path) >> limit) available = std::min(available, limit);
  }
  return available;
}

double direct_sum(const ConvCase& shape, const float* image, const float* filter) {
  double sum = 0;
  for (Index channel = 0; channel < shape.channels; ++channel) {
    for (Index row = 0; row < shape.kernel; ++row) {
      const float* pixels = image + (channel * shape.size + row) * shape.size;
      const float* taps = filter + (channel * shape.kernel + row) * shape.kernel;
      for (Index col = 0; col < shape.kernel; ++col)
        sum += static_cast<double>(pixels[col]) * taps[col];
    }
  }
  return sum;
}

class Bench {
 public:
  explicit Bench(const BenchArguments& arguments)
      : arguments_(arguments), limits_(measure_limits(arguments.threads)) {
    const Info about = info();
    std::printf("faltung %s, %s, %d threads. Measured limits: %.0f GFLOP/s, %.1f GB/s.\n",
                about.version.c_str(), about.simd.c_str(),
                arguments.threads > 0 ? arguments.threads : about.threads, limits_.flops / 1e9,
                limits_.bytes_per_second / 1e9);
    std::printf(
        "Best of %d calls, each on new values. Errors are against a float64 direct sum, on a "
        "random sample.\n",
        arguments.repeats);
  }

  void convolutions() {
    std::printf(
        "\nconv2d_v2: the filter's transform is timed. \"Of limit\" counts the operations that the "
        "plan performs.\n");
    std::printf("%-12s %-19s %-7s %10s %10s %10s %9s %9s\n", "case", "size,kernel,C,batch",
                "method", "ms", "rms error", "max error", "GFLOP/s", "of limit");
    RandomValues values{std::normal_distribution<float>()};
    using Cases = std::span<const ConvCase>;
    for (const ConvCase& shape : arguments_.quick ? Cases(kConvTests) : Cases(kConvBenchmarks)) {
      convolution(shape, values);
    }
  }

  void grays() {
    std::printf(
        "\ngrayscale_v2: an image that fits in the cache can pass the limit, which is the "
        "memory's.\n");
    std::printf("%-12s %10s %10s %10s %9s %9s\n", "side", "ms", "rms error", "max error", "GB/s",
                "of limit");
    RandomValues values{std::uniform_real_distribution<float>()};
    using Sides = std::span<const Index>;
    for (const Index side : arguments_.quick ? Sides(kGrayTests) : Sides(kGrayBenchmarks))
      gray(side, values);
  }

  bool passed() const { return passed_; }

 private:
  void convolution(const ConvCase& shape, RandomValues& values) {
    const Conv2dOptions options{.threads = arguments_.threads};
    const Array input({DType::float32, {shape.batch, shape.channels, shape.size, shape.size}});
    const Array weight(
        {DType::float32, {shape.channels, shape.channels, shape.kernel, shape.kernel}});
    const Array output(conv2d_output(input.layout(), weight.layout(), options));
    const double seconds = best_seconds(
        arguments_.repeats,
        [&] {
          values.fill(input);
          values.fill(weight);
        },
        [&] { conv2d(input.view(), weight.view(), output.view(), options); });

    Errors errors(kConvTolerance);
    const Index side = shape.size - shape.kernel + 1;
    for (int sample = 0; sample < kConvSamples; ++sample) {
      const Index at = values.below(output.size());
      const Index plane = at / side / side;
      const Index corner = plane / shape.channels * input.layout().strides[0] +
                           at / side % side * shape.size + at % side;
      errors.add(
          output.data<float>()[at],
          direct_sum(shape, input.data<float>() + corner,
                     weight.data<float>() + plane % shape.channels * weight.layout().strides[0]));
    }
    const Explanation::Choice plan =
        Plan(input.layout(), weight.layout(), options).explain().candidates.front();
    std::printf("%-12s %-19s %-7s ", shape.name,
                to_string(Dims{shape.size, shape.kernel, shape.channels, shape.batch}).c_str(),
                std::string(to_string(plan.algorithm)).c_str());
    finish_row(seconds, errors, plan.flops, limits_.flops);
  }

  void gray(Index side, RandomValues& values) {
    std::printf("%-12s ", std::to_string(side).c_str());
    const double bytes = 4.0 * sizeof(float) * static_cast<double>(side * side);
    if (bytes > 0.8 * available_bytes()) {
      std::printf("skipped: it needs %.1f GB of memory\n", bytes / 1e9);
      return;
    }
    const Array image({DType::float32, {side, side, 3}});
    const Array output({DType::float32, {side, side}});
    const GrayOptions options{.weights = kKernelBot, .threads = arguments_.threads};
    const double seconds = best_seconds(
        arguments_.repeats, [&] { values.fill(image); },
        [&] { rgb_to_gray(image.view(), output.view(), options); });

    Errors errors(kGrayTolerance);
    for (int sample = 0; sample < kGraySamples; ++sample) {
      const Index at = values.below(output.size());
      const float* pixel = image.data<float>() + 3 * at;
      errors.add(output.data<float>()[at],
                 0.2989 * pixel[0] + 0.5870 * pixel[1] + 0.1140 * pixel[2]);
    }
    finish_row(seconds, errors, bytes, limits_.bytes_per_second);
  }

  void finish_row(double seconds, const Errors& errors, double work, double limit) {
    std::printf("%10.3f %10.1e %10.1e %9.1f %8.0f%%%s\n", seconds * 1e3, errors.rms(),
                errors.largest(), work / seconds / 1e9, 100 * work / seconds / limit,
                errors.passed() ? "" : "  WRONG");
    std::fflush(stdout);
    passed_ = passed_ && errors.passed();
  }

  const BenchArguments& arguments_;
  MachineLimits limits_;
  bool passed_ = true;
};

}  // namespace

void run_bench(const BenchArguments& arguments) {
  Bench bench(arguments);
  if (arguments.suite != "gray") bench.convolutions();
  if (arguments.suite != "conv") bench.grays();
  if (!bench.passed()) throw Error("bench: a result is outside KernelBot's tolerance");
}

}  // namespace faltung::cli
