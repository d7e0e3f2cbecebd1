// Times each kernel of each candidate plan on noise, and of the default plan on other scenes, with
// the L2 cache cleared. bench/gpu_plans.py makes the tables.
//
//   faltung_card_times N C K H W KH KW GROUPS STRIDE PAD_H PAD_W
//
// A line is: scene, plan, the worst error over S of some outputs, kernel, and milliseconds:
// measured, modelled, and for memory and for the rest at their peaks.
#include <cstdio>

#include "cuda/algorithms/launch.h"
#include "device_plans.h"
#include "scenes.h"

namespace faltung::test {
namespace {

constexpr int kRepeats = 3;
constexpr double kMostOverDefault = 30;  // By the model. Slower plans would only waste time.

struct Mark {
  cuda::Grid grid;
  cuda::Work work;
  cudaEvent_t end;
};
std::vector<Mark> marks;

void mark(const cuda::Grid& grid, const cuda::Work& work) {
  cudaEvent_t end = nullptr;
  require_success(cudaEventCreate(&end));
  require_success(cudaEventRecord(end, test_stream()));
  marks.push_back({grid, work, end});
}

class Timer {
 public:
  explicit Timer(const Case& shape)
      : shape_(shape),
        input_(shape.input),
        weight_(Array<float>::normal(shape.weight, random_)),
        output_(shape.output()),
        flushed_(2 * l2_bytes()) {}

  void run() {
    const Mirror weight(weight_);
    const Mirror input(input_);
    const Mirror output(output_);
    const Operands operands{as_tensor<const void>(input.view()),
                            as_tensor<const void>(weight.view()), nullptr, 0,
                            as_tensor(output.view())};
    const Ranking ranking = rank(describe(input.view(), weight.view(), shape_.options));
    const Candidate& usual = ranking.entries.front().candidate;
    for (const Scene scene : kScenes) {
      paint(input_, scene, random_);
      input.upload();
      for (const auto& [candidate, source] : ranking.entries) {
        if (&candidate != &usual &&
            (scene != Scene::noise || candidate.cycles > kMostOverDefault * usual.cycles))
          break;
        time(candidate, operands, output, scene);
      }
    }
  }

 private:
  static std::size_t l2_bytes() {
    cudaDeviceProp card{};
    require_success(cudaGetDeviceProperties(&card, 0));
    return card.l2CacheSize;
  }

  void time(const Candidate& candidate, const Operands& operands, const Mirror<float>& output,
            Scene scene) {
    const auto plan = candidate.build();
    const DeviceMemory workspace(plan->workspace_bytes(1));
    const std::size_t output_bytes = output_.memory().size_bytes();
    std::vector<float> least;
    for (int repeat = 0; repeat < kRepeats; ++repeat) {
      marks.clear();
      require_success(cudaMemsetAsync(operands.output.data, 0xFF, output_bytes, test_stream()));
      require_success(
          cudaMemsetAsync(flushed_.bytes().data(), 0, flushed_.bytes().size(), test_stream()));
      mark({}, {});
      plan->run(operands, {workspace.bytes().data(), Team(1), test_stream()});
      require_success(cudaStreamSynchronize(test_stream()));
      least.resize(marks.size(), HUGE_VALF);
      for (std::size_t i = 1; i < marks.size(); ++i) {
        float milliseconds = 0;
        require_success(cudaEventElapsedTime(&milliseconds, marks[i - 1].end, marks[i].end));
        least[i] = std::min(least[i], milliseconds);
      }
      for (const Mark& each : marks) cudaEventDestroy(each.end);
    }
    output.download();
    const double error = worst_error();
    for (std::size_t i = 1; i < marks.size(); ++i) {
      const cuda::Work& work = marks[i].work;
      std::printf("%s\t%s\t%g\t%s\t%g\t%g\t%g\t%g\n", name_of(scene), candidate.detail.c_str(),
                  error, work.name, least[i], 1e3 * modelled_seconds(marks[i].grid, work),
                  1e3 * work.bytes / cuda::kBytesPerSecond, 1e3 * busy_seconds(work));
    }
    std::fflush(stdout);
  }

  double worst_error() {
    const Dims& outputs = output_.shape();
    const Dims& taps = shape_.weight;
    const Conv2dOptions& options = shape_.options;
    double worst = 0;
    for (int sample = 0; sample < 12; ++sample) {
      Dims at = outputs;
      for (int axis = 0; axis < 4; ++axis) at[axis] = random_.between(0, outputs[axis] - 1);
      double sum = 0;
      double magnitudes = 1e-300;
      for_each_index({taps[1], taps[2], taps[3]}, [&](const Dims& tap) {
        const Index row = at[2] * options.stride.height + tap[1] - options.padding.before.height;
        const Index col = at[3] * options.stride.width + tap[2] - options.padding.before.width;
        if (row < 0 || row >= shape_.input[2] || col < 0 || col >= shape_.input[3]) return;
        const Index channel = at[1] / (taps[0] / options.groups) * taps[1] + tap[0];
        const double term =
            double{input_[{at[0], channel, row, col}]} * weight_[{at[1], tap[0], tap[1], tap[2]}];
        sum += term;
        magnitudes += std::abs(term);
      });
      const double error = std::abs(output_[at] - sum) / magnitudes;
      worst = std::isnan(error) ? HUGE_VAL : std::max(worst, error);
    }
    return worst;
  }

  Case shape_;
  Random random_{1};
  Array<float> input_;
  Array<float> weight_;
  Array<float> output_;
  DeviceMemory flushed_;
};

}  // namespace
}  // namespace faltung::test

int main(int /*argc*/, char** argv) try {
  const auto number = [&](int at) -> std::int64_t { return std::stoll(argv[at]); };
  faltung::cuda::after_launch = faltung::test::mark;
  faltung::test::Timer(
      {{number(1), number(2), number(4), number(5)},
       {number(3), number(2) / number(8), number(6), number(7)},
       {.stride = number(9), .padding = {number(10), number(11)}, .groups = number(8)}})
      .run();
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
