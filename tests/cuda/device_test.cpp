// The CUDA back end against float64, in the emulator or on a card. It needs no GoogleTest, which
// machines with cards often lack. Arguments name the checks to run; the default is all but the slow
// ones.
#include <unistd.h>

#include <cmath>
#include <filesystem>
#include <iostream>
#include <map>
#include <set>

#include "device_plans.h"
#include "support/errors.h"
#include "support/gray_case.h"
#include "support/ranks.h"

namespace faltung::test {
namespace {

// Each is (size, kernel, channels, batch).
void run_plans(std::initializer_list<Dims> tests, bool all) {
  Random random(1);
  for (const Dims& test : tests) {
    std::set<std::string> kinds;
    run_candidates<float>(
        {{test[3], test[2], test[0], test[0]}, {test[2], test[2], test[1], test[1]}}, random,
        [&](const Candidate& candidate) {
          return kinds.insert(kind_of(candidate.detail)).second || all;
        });
    require(kinds.size() == kKinds, "a kind of plan was not offered");
  }
}

void kernelbot_tests() { run_plans({{32, 4, 16, 1}, {32, 4, 16, 2}}, false); }
void slow_kernelbot_tests() {
  run_plans({{32, 4, 16, 2}, {64, 4, 32, 1}, {64, 8, 32, 2}, {128, 8, 64, 1}}, true);
}

void random_problems() {
  std::map<std::string, int> runs;
  for (unsigned seed = 0; seed < 200; ++seed) {
    Random random(seed);
    Case shape = random_case(random);
    // With small kernels the guard redoes many tiles, which would hide an FFT's faults.
    if (seed % 4 != 0) shape.options.precision = Precision::fast;
    const auto sampled = [&](const Candidate& candidate) {
      return is_quick(candidate) &&
             random.one_in(kind_of(candidate.detail) == "tensor cores" ? 8 : 3);
    };
    for (const std::string& detail : run_candidates<float>(shape, random, sampled))
      ++runs[kind_of(detail)];
  }
  for (const auto& [kind, count] : runs) std::cout << "  " << kind << ": " << count << " runs\n";
  require(runs.size() - runs.count("sharing") == kKinds, "a kind of plan never ran");
}

void filter_and_tuner() {
  const std::filesystem::path file =
      std::filesystem::temp_directory_path() / ("faltung-tuning-" + std::to_string(getpid()));
  setenv("FALTUNG_TUNING_FILE", file.c_str(), 1);
  Random random(3);
  const Case shape{{2, 3, 20, 21}, {5, 3, 9, 8}, {.padding = 2, .tune = true}};
  Data<float> host(shape, random);
  DeviceData<float> data(host);
  const Filter filter(data.weight.view(), data.bias_view(), shape.options,
                      {.stream = test_stream()});
  std::ranges::fill(host.weight.memory(), 0.0F);
  data.weight.upload();
  filter(data.input.view(), data.output.view(), {.stream = test_stream()});
  const bool saved = std::filesystem::remove(file);
  data.require_right("a tuned Filter");
  const Explanation tuned =
      explain(data.input.view(), data.weight.view(), data.output.view(), shape.options);
  require(saved && tuned.tuned && tuned.candidates.front().seconds > 0, "nothing was tuned");
  for (const auto& each : tuned.candidates)
    require(std::isfinite(each.seconds), each.detail + " was found wrong");
}

void every_tile_height() {
  Random random(2);
  // Tensor cores take the bands in pairs, and are slow to emulate.
  const auto all = [](const Candidate& candidate) {
    return kind_of(candidate.detail) != "tensor cores" ||
           candidate.detail.find("tiles of 96x") != std::string::npos;
  };
  const Case tall{{1, 3, 270, 20}, {2, 3, 29, 5}, {.algorithm = Algorithm::fft}};
  require(run_candidates<float>(tall, random, all).size() == 17, "a height was not offered");
  require(run_candidates<double>(tall, random, all).size() == 5,
          "a height was not offered in float64");
  // Kernels in pieces, and more terms than one sum in registers takes.
  for (const Case& shape :
       {Case{{1, 1, 215, 110}, {1, 1, 201, 91}}, Case{{1, 150, 9, 12}, {3, 150, 7, 7}}}) {
    std::set<std::string> kinds;
    run_candidates<float>(shape, random, [&](const Candidate& candidate) {
      return kinds.insert(kind_of(candidate.detail)).second &&
             kind_of(candidate.detail) != "tensor cores";
    });
    require(kinds.size() >= kKinds, "a kind of plan was not offered");
  }
}

// More terms than one launch sums, in more than one block of outputs.
void slow_tensor_sums() {
  Random random(2);
  bool first = true;
  const auto details = run_candidates<float>(
      {{9, 270, 9, 12}, {40, 270, 7, 7}}, random, [&](const Candidate& candidate) {
        return kind_of(candidate.detail) == "tensor cores" && std::exchange(first, false);
      });
  require(details.size() == 1, "tensor cores were not offered");
}

// Forces several slabs of tiles and several rounds of output channels.
void tight_workspace() {
  Random random(3);
  constexpr std::size_t kLimit = std::size_t{1000} << 10;
  std::set<std::string> kinds;
  run_candidates<float>(
      {{3, 4, 28, 70}, {36, 4, 5, 5}, {.algorithm = Algorithm::fft, .max_workspace = kLimit}},
      random, [&](const Candidate& candidate) {
        require(candidate.workspace_bytes <= kLimit, "a plan is over the limit");
        return kinds.insert(kind_of(candidate.detail)).second;
      });
  require(kinds.size() == 3, "a kind of plan was not offered");
  // The FFT for planes also cuts its groups.
  for (const Index groups : {2, 12}) {
    const auto details = run_candidates<float>(
        {{3, 12, 28, 70},
         {12, 12 / groups, 5, 5},
         {.groups = groups, .algorithm = Algorithm::fft, .max_workspace = 130 << 10}},
        random,
        [](const Candidate& candidate) { return kind_of(candidate.detail) == "in one block"; });
    require(!details.empty(), "no plan fits");
  }
}

void types_and_precision() {
  for (unsigned seed = 1000; seed < 1040; ++seed) {
    Random random(seed);
    Case shape = random_case(random);
    run_candidates<double>(shape, random, [&](const Candidate& candidate) {
      return is_quick(candidate) && random.one_in(2);
    });

    shape.options.precision = Precision::high;
    if (seed % 2 == 0) shape.options.algorithm = Algorithm::fft;
    Data<float> host(shape, random);
    const DeviceData<float> data(host);
    convolve(data, shape.options);
    data.output.download();
    const std::vector<double> got = host.output.values<double>();
    for (std::size_t i = 0; i < got.size(); ++i) {
      const double truth = host.truth.values[i];
      require(std::abs(got[i] - truth) <= 0x1p-24 * std::abs(truth) + 1e-13 * host.truth.rms,
              shape.describe() + ": high precision rounded more than once");
    }
  }
}

template <class T>
void gray_of_type() {
  for (unsigned seed = 0; seed < 60; ++seed) {
    Random random(seed);
    auto test = GrayCase<T>::any(random);
    const Mirror<T> image(test.image);
    const Mirror<T> gray(test.gray);
    rgb_to_gray(image.view(), gray.view(), test.options, {.stream = test_stream()});
    gray.download();
    require(test.fault().empty(), test.fault());
  }
  // Dense pixels, whose start may or may not allow 16-byte accesses, with every length of tail.
  Random random(4);
  for (Index pixels = 4090; pixels < 4110; ++pixels) {
    const ChannelOrder order = pixels % 2 == 0 ? ChannelOrder::rgb : ChannelOrder::bgr;
    GrayCase<T> test(Array<T>({pixels, 3}), Array<T>({pixels}), {.order = order, .channel_axis = 1},
                     random);
    const Mirror<T> image(test.image);
    const Mirror<T> gray(test.gray);
    const auto rows = [](View view, Index first, Index count) {
      view.data = static_cast<T*>(view.data) + first * view.strides[0];
      view.shape[0] = count;
      return view;
    };
    const Index split = pixels % 3 * 7;
    for (const Range part : {Range{0, split}, Range{split, pixels - split}}) {
      rgb_to_gray(rows(image.view(), part.first, part.count),
                  rows(gray.view(), part.first, part.count), test.options,
                  {.stream = test_stream()});
    }
    gray.download();
    require(test.fault().empty(), test.fault());
  }
}

void gray() {
  gray_of_type<float>();
  gray_of_type<double>();
  gray_of_type<std::uint8_t>();
  gray_of_type<std::uint16_t>();
}

void streams_and_graphs() {
  Random random(5);
  const Case shape{{1, 5, 30, 30}, {6, 5, 9, 9}, {.algorithm = Algorithm::fft}};
  Data<float> host(shape, random);
  DeviceData<float> data(host);
  convolve(data, shape.options);
  data.require_right("on the library's own workspace");

  // A capture fails if the call waits, and in the emulator also if it allocates.
  const DeviceMemory memory(
      Plan(data.input.view(), data.weight.view(), shape.options).workspace_bytes() + 1);
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  require_success(cudaStreamBeginCapture(test_stream(), cudaStreamCaptureModeGlobal));
  convolve(data, shape.options, memory.bytes().subspan(1));
  require_success(cudaStreamEndCapture(test_stream(), &graph));
  require_success(cudaGraphInstantiate(&executable, graph, 0));
  data.output.download();
  require(host.output.is_untouched(), "work ran outside the captured stream");
  for (int replay = 0; replay < 2; ++replay) {
    require_success(cudaGraphLaunch(executable, test_stream()));
    data.require_right("replayed from a graph");
  }
  require_success(cudaGraphExecDestroy(executable));
  require_success(cudaGraphDestroy(graph));
}

// The gradient of a case's input, from a gradient of its output.
void transposed() {
  for (unsigned seed = 2000, runs = 0; runs < 25; ++seed) {
    Random random(seed);
    Case shape = random_case(random);
    shape.options.border = Border::zeros;
    const Dims outputs = shape.output();
    const Dims filter{shape.weight[1], shape.weight[2], shape.weight[3]};
    if (element_count(outputs) * element_count(filter) > 200'000) continue;
    ++runs;
    Data<float> host(shape, random, false);
    host.output = Array<float>::normal(outputs, random_strides(outputs, random), random);
    const DeviceData<float> data(host);
    Conv2dOptions options = shape.options;
    options.padding = Padding::fitted(options.padding.before);
    conv_transpose(data.output.view(), data.weight.view(), std::nullopt, data.input.view(), options,
                   {.stream = test_stream()});
    data.input.download();

    const std::vector<Index> rows = sources(shape, 2, &Pair::height);
    const std::vector<Index> cols = sources(shape, 3, &Pair::width);
    const Index each_group = shape.weight[0] / options.groups;
    const Dims pitch = contiguous_strides(shape.input);
    Truth truth{std::vector<double>(element_count(shape.input)),
                std::sqrt(static_cast<double>(each_group * filter[1] * filter[2]))};
    for_each_index(outputs, [&](const Dims& out) {
      for_each_index(filter, [&](const Dims& tap) {
        const Index row = rows[out[2] * filter[1] + tap[1]];
        const Index col = cols[out[3] * filter[2] + tap[2]];
        if (row < 0 || col < 0) return;
        const Index channel = out[1] / each_group * filter[0] + tap[0];
        truth.values[out[0] * pitch[0] + channel * pitch[1] + row * pitch[2] + col] +=
            double{host.output[out]} * host.weight[{out[1], tap[0], tap[1], tap[2]}];
      });
    });
    const std::string fault = fault_in(host.input.values<double>(), truth, kTolerance<float>);
    require(fault.empty(), shape.describe() + ": " + fault);
  }
}

// Signals, volumes and their transposes.
void ranks() {
  for (unsigned seed = 3000, runs = 0; runs < 40; ++seed) {
    Random random(seed);
    const RankedCase shape = random_ranked_case(runs % 4 == 0 ? 1 : 3, runs % 3 == 0, random);
    if (element_count(shape.output()) * element_count(shape.weight) > 100'000) continue;
    ++runs;
    Ranked<float> host(shape, random);
    const Mirror<float> input(host.input);
    const Mirror<float> weight(host.weight);
    const Mirror<float> output(host.output);
    std::optional<Mirror<float>> bias;
    if (host.bias) bias.emplace(*host.bias);
    conv(input.view(), weight.view(), bias ? std::optional<ConstView>(bias->view()) : std::nullopt,
         output.view(), shape.options, {.stream = test_stream()});
    output.download();
    const std::string fault = host.broken_promise();
    require(fault.empty(), shape.describe() + ": " + fault);
  }
}

void overlapping_output() {
  Random random(6);
  const Case shape{{2, 3, 40, 40}, {3, 3, 5, 5}, {.padding = 2}};
  Data<float> host(shape, random);
  const DeviceData<float> data(host);
  conv2d(data.input.view(), data.weight.view(), data.bias_view(), data.input.view(), shape.options,
         {.stream = test_stream()});
  data.input.download();
  require(fault_in(host.input.values<double>(), host.truth, kTolerance<float>).empty(),
          "in place, the result is wrong");
}

void refusals() {
  Random random(7);
  Data<float> host({{1, 2, 8, 8}, {2, 2, 3, 3}}, random);
  const DeviceData<float> data(host);
  const auto expect = [](const std::string& got, const std::string& part) {
    require(got.find(part) != std::string::npos, "unexpected message: " + got);
  };
  View input = data.input.view();
  View weight = data.weight.view();
  View output = data.output.view();
  expect(message_of<ValueError>([&] { conv2d(input, host.weight.view(), output); }),
         "conv2d: weight must be on cuda:0, not on cpu");
  input.data = host.input.view().data;
  expect(message_of<ValueError>([&] { conv2d(input, weight, output); }),
         "conv2d: input does not point to memory on cuda:0");
  input.device = weight.device = output.device = Device::cuda(99);
  expect(message_of<DeviceError>([&] { conv2d(input, weight, output); }),
         "conv2d: there is no CUDA device 99");

  int devices = 0;
  require_success(cudaGetDeviceCount(&devices));
  if (devices < 2) return;
  require_success(cudaSetDevice(1));
  conv2d(data.input.view(), data.weight.view(), data.bias_view(), data.output.view(), {},
         {.stream = test_stream()});
  int current = 0;
  require_success(cudaGetDevice(&current));
  require(current == 1, "the caller's current device was changed");
  require_success(cudaSetDevice(0));
  data.output.download();
  require(host.fault().empty(), "with another device current: " + host.fault());
}

// The default plan for KernelBot's last benchmark, in full.
void slow_kernelbot_5() {
  constexpr Index kSamples = 20'000;
  Random random(8);
  auto input = Array<float>::normal({1, 128, 256, 256}, random);
  auto weight = Array<float>::normal({128, 128, 32, 32}, random);
  Array<float> output({1, 128, 225, 225});
  const Mirror<float> device_input(input);
  const Mirror<float> device_weight(weight);
  const Mirror<float> device_output(output);
  const Plan plan(device_input.view(), device_weight.view(), device_output.view());
  plan.run(device_input.view(), device_weight.view(), device_output.view(),
           {.stream = test_stream()});
  device_output.download();
  for (const float value : output.memory())
    require(std::isfinite(value), "an output was not written");

  double squares = 0;
  for (Index sample = 0; sample < kSamples; ++sample) {
    const Dims at{0, random.between(0, 127), random.between(0, 224), random.between(0, 224)};
    double truth = 0;
    for (Index line = 0; line < Index{128} * 32; ++line) {
      const float* pixels = &input.memory()[(line / 32 * 256 + at[2] + line % 32) * 256 + at[3]];
      const float* taps = &weight.memory()[(at[1] * 128 * 32 + line) * 32];
      for (int col = 0; col < 32; ++col) truth += static_cast<double>(pixels[col]) * taps[col];
    }
    const double error = output[at] - truth;
    require(std::abs(error) <= 1e-3 + 1e-3 * std::abs(truth), "outside KernelBot's tolerance");
    squares += error * error;
  }
  const double rms = std::sqrt(squares / kSamples);
  std::cout << "  " << plan.explain().candidates.front().detail << ": rms error " << rms << '\n';
  require(rms <= 1.4e-4, "the rms error is over 1.4e-4");
}

const Check kChecks[] = {
    {"kernelbot_tests", kernelbot_tests},
    {"random_problems", random_problems},
    {"every_tile_height", every_tile_height},
    {"tight_workspace", tight_workspace},
    {"types_and_precision", types_and_precision},
    {"gray", gray},
    {"streams_and_graphs", streams_and_graphs},
    {"overlapping_output", overlapping_output},
    {"refusals", refusals},
    {"transposed", transposed},
    {"ranks", ranks},
    {"filter_and_tuner", filter_and_tuner},
    {"slow_kernelbot_tests", slow_kernelbot_tests},
    {"slow_tensor_sums", slow_tensor_sums},
    {"slow_kernelbot_5", slow_kernelbot_5},
};

}  // namespace
}  // namespace faltung::test

int main(int argc, char** argv) {
  const std::set<std::string_view> named(argv + 1, argv + argc);
  std::size_t passed = 0;
  std::size_t failed = 0;
  std::vector checks(std::begin(faltung::test::kChecks), std::end(faltung::test::kChecks));
  std::ranges::copy(faltung::test::value_checks(), std::back_inserter(checks));
  for (const auto& [name, check] : checks) {
    if (named.empty() ? name.starts_with("slow") : !named.contains(name)) continue;
    try {
      check();
      std::cout << "passed " << name << std::endl;
      ++passed;
    } catch (const std::exception& error) {
      std::cout << "FAILED " << name << ": " << error.what() << std::endl;
      ++failed;
    }
  }
  if (passed + failed < named.size()) std::cout << "FAILED: an argument names no check\n";
  return failed == 0 && passed >= named.size() ? 0 : 1;
}
