// Shows how each workload would spread over many cores, on a machine that has few.
//
//   faltung_stages_bench bench/workloads.tsv [CORES]
//
// A plan is run for that many workers, but on one thread, and each stage is timed. If a stage's
// tasks are equal, it would take ceil(tasks / workers) of them in turn.
#include <faltung/faltung.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <fstream>
#include <random>
#include <sstream>
#include <string>
#include <vector>

#include "api/describe.h"
#include "planner/plan_cache.h"
#include "runtime/arena.h"

namespace faltung {
namespace {

constexpr int kRepeats = 5;

double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

struct Stage {
  Index tasks;
  double seconds;
};

// Stages of one task never reach a pool, and so count as serial.
class Recorder final : public ThreadPool {
 public:
  int size() const override { return kMaxThreads; }

  void run(int workers, Work work, void* context) override {
    const double start = now();
    for (int worker = 0; worker < workers; ++worker) work(context, worker);
    stages.push_back({tasks, now() - start});
  }

  Index tasks = 0;
  std::vector<Stage> stages;
};

template <class T>
struct Noise {
  Noise(Index items, Extents size)
      : values(items * size.channels * size.rows * size.cols),
        tensor{values.data(),
               size.channels * size.rows * size.cols,
               {size.rows * size.cols, size.cols, 1}} {
    std::minstd_rand random;  // NOLINT(bugprone-random-generator-seed): any values will do.
    std::uniform_real_distribution<T> draw(-1, 1);
    for (T& value : values) value = draw(random);
  }

  template <class Void>
  Tensor<Void> operand() const {
    return {tensor.data, tensor.item_stride, tensor.stride};
  }

  std::vector<T> values;
  Tensor<T> tensor;
};

template <class T>
void report(const std::string& name, const Problem& problem, int cores) {
  const Index outputs = problem.groups * problem.out_channels;
  const Noise<T> input(problem.batch, {problem.groups * problem.in_channels, problem.rows.input,
                                       problem.cols.input});
  const Noise<T> weight(outputs, {problem.in_channels, problem.rows.kernel, problem.cols.kernel});
  const Noise<T> output(problem.batch, {outputs, problem.rows.output(), problem.cols.output()});
  const auto plan = solve(problem);
  const int workers = plan->workers(problem, cores);
  const ArenaLease workspace(plan->executable->workspace_bytes(workers));
  std::vector<Stage> stages;
  double total = HUGE_VAL;
  for (int repeat = 0; repeat < kRepeats; ++repeat) {
    Recorder recorder;
    const double start = now();
    plan->executable->run({.input = input.template operand<const void>(),
                           .weight = weight.template operand<const void>(),
                           .output = output.template operand<void>()},
                          {workspace.data(), Team(workers, &recorder, &recorder.tasks)});
    const double seconds = now() - start;
    if (seconds >= total) continue;
    total = seconds;
    stages = recorder.stages;
  }

  double serial = total;
  double spread = 0;
  Stage longest{1, 0};
  Index fewest = stages.empty() ? 1 : stages.front().tasks;
  for (const Stage& stage : stages) {
    serial -= stage.seconds;
    spread += stage.seconds * static_cast<double>(ceil_div(stage.tasks, workers)) /
              static_cast<double>(stage.tasks);
    fewest = std::min(fewest, stage.tasks);
    if (stage.seconds > longest.seconds) longest = stage;
  }
  std::printf("| %s | %d | %zu | %ld | %ld | %.2f%% | %.0f |\n", name.c_str(), workers,
              stages.size(), static_cast<long>(longest.tasks), static_cast<long>(fewest),
              100 * serial / total, total / (serial + spread));
  std::fflush(stdout);
}

void report_row(const std::string& line, int cores) {
  std::istringstream row(line);
  std::string name;
  std::string suite;
  std::string padding;
  std::string type;
  std::string kernel;
  Dims input{0, 0, 0, 0};
  Dims weight{0, 0, 0, 0};
  Index stride = 0;
  Conv2dOptions options;
  row >> name >> suite >> input[0] >> input[1] >> weight[0] >> input[2] >> input[3] >> weight[2] >>
      weight[3] >> options.groups >> stride >> padding >> type >> kernel;
  if (!row || options.groups < 1) throw Error("cannot read the row '" + line + "'");
  weight[1] = input[1] / options.groups;
  options.stride = stride;
  if (padding == "same") options.padding = {weight[2] / 2, weight[3] / 2};
  const DType dtype = type == "float32" ? DType::float32 : DType::float64;
  Problem problem = describe({dtype, input}, {dtype, weight}, options);
  // Its weights here are not separable, which changes the values and not the work.
  problem.separable = kernel == "gaussian";
  dtype == DType::float32 ? report<float>(name, problem, cores)
                          : report<double>(name, problem, cores);
}

}  // namespace
}  // namespace faltung

int main(int argc, char** argv) {
  try {
    std::ifstream file(argc > 1 ? argv[1] : "");
    std::string line;
    if (!std::getline(file, line)) throw faltung::Error("cannot read the table of workloads");
    const int cores = std::clamp(argc > 2 ? std::stoi(argv[2]) : 64, 1, faltung::kMaxThreads);
    std::printf(
        "| Workload | Workers | Stages | Tasks in the longest | Fewest tasks | Serial share | Most "
        "speed-up |\n|---|--:|--:|--:|--:|--:|--:|\n");
    while (std::getline(file, line)) faltung::report_row(line, cores);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\nusage: %s WORKLOADS.tsv [CORES]\n", error.what(), argv[0]);
    return 1;
  }
}
