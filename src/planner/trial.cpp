#include "planner/trial.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstring>
#include <limits>
#include <optional>
#include <random>

#include "compose/compositions.h"
#include "core/border.h"
#include "cuda/backend.h"
#include "planner/solution.h"
#include "runtime/arena.h"

namespace faltung {
namespace {

constexpr int kLeastRounds = 2;
constexpr int kMostRounds = 25;
// A short run mostly measures what the plan before it left in the caches, so a turn has several.
constexpr int kMostRuns = 3;
constexpr double kLongTurn = 3e-3;  // Seconds.
constexpr int kCheckedOutputs = 48;
constexpr double kWrong = std::numeric_limits<double>::infinity();

// A dense array on the host, with a twin on the problem's device if that is a GPU.
template <class T>
class TrialArray {
 public:
  TrialArray(const Dims& shape, Packing packing, Device device)
      : count_(element_count(shape)),
        bytes_(static_cast<std::size_t>(count_) * sizeof(T)),
        host_(bytes_),
        tensor_(tensor_of(View(static_cast<void*>(host_.data()),
                               compose::dense(dtype_of<T>(), shape, packing)))
                    .template as<T>()) {
    if (device.kind == Device::Kind::cuda) twin_.emplace(bytes_);
  }

  std::span<T> values() const { return {tensor_.data, static_cast<std::size_t>(count_)}; }
  T& at(Index item, Index channel, Index plane, Index row, Index col) const {
    return tensor_.item(item).at(channel, row, col).data[plane * tensor_.depth_stride];
  }

  template <class Void>
  Tensor<Void> operand() const {
    return {twin_ ? twin_->data() : host_.data(), tensor_.item_stride, tensor_.stride,
            tensor_.depth_stride};
  }
  void upload() const {
    if (twin_) twin_->upload(host_.data(), bytes_);
  }
  void download() const {
    if (twin_) twin_->download(host_.data(), bytes_);
  }

 private:
  Index count_;
  std::size_t bytes_;
  Pages host_;
  Tensor<T> tensor_;
  std::optional<cuda::Memory> twin_;
};

template <class T>
class Trial {
 public:
  explicit Trial(const Problem& problem)
      : problem_(problem),
        outputs_(problem.groups * problem.out_channels),
        input_(problem.input_shape(), problem.input_packing, problem.device),
        weight_(problem.weight_shape(), Packing::planar, problem.device),
        output_(problem.output_shape(), problem.output_packing, problem.device) {
    for (T& value : input_.values()) value = noise();
    for (T& value : weight_.values()) value = noise();
    if (problem.separable) make_separable();
    input_.upload();
    weight_.upload();
    for (int index = 0; index < kCheckedOutputs; ++index) checks_.push_back(random_check(index));
  }

  double time(const Executable& plan, int workers, std::byte* workspace) const {
    const auto start = std::chrono::steady_clock::now();
    plan.run({.input = input_.template operand<const void>(),
              .weight = weight_.template operand<const void>(),
              .output = output_.template operand<void>()},
             {workspace, Team(workers)});
    if (problem_.device.kind == Device::Kind::cuda) cuda::wait(nullptr);
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

  void spoil_output() const {
    for (const Check& check : checks_) *check.output = std::numeric_limits<T>::quiet_NaN();
    output_.upload();
  }

  bool output_is_right() const {
    output_.download();
    const double terms = static_cast<double>(problem_.in_channels * problem_.kernel_taps());
    const double tolerance = 300 * std::numeric_limits<T>::epsilon() * std::sqrt(terms);
    return std::all_of(checks_.begin(), checks_.end(), [&](const Check& check) {
      return std::abs(*check.output - check.truth) <= tolerance;
    });
  }

 private:
  struct Check {
    T* output;
    double truth;
  };

  // From -1 to 1, with few enough bits that a product of two is exact.
  T noise() { return static_cast<T>(static_cast<int>(random_() % 2047) - 1023) / 1024; }
  Index below(Index count) { return std::uniform_int_distribution<Index>(0, count - 1)(random_); }

  void make_separable() {
    std::vector<T> row(problem_.cols.kernel);
    for (T& value : row) value = noise();
    const std::span<T> weights = weight_.values();
    T column = 0;
    for (std::size_t i = 0; i < weights.size(); ++i) {
      if (i % row.size() == 0) column = noise();
      weights[i] = column * row[i % row.size()];
    }
  }

  // The first two are the array's first and last elements.
  Check random_check(int index) {
    const auto pick = [&](Index count) { return index < 2 ? index * (count - 1) : below(count); };
    const Index image = pick(problem_.batch);
    const Index out = pick(outputs_);
    const Index z = pick(problem_.depth.output());
    const Index y = pick(problem_.rows.output());
    const Index x = pick(problem_.cols.output());
    const Index first = out / problem_.out_channels * problem_.in_channels;
    // Calls visit(tap, input) for the taps that meet more than a zero.
    const auto along = [&](const Axis& axis, Index output, const auto& visit) {
      for (Index tap = 0; tap < axis.kernel; ++tap) {
        const Index source = source_index(axis.position(output, tap), axis.input, problem_.border);
        if (source >= 0) visit(tap, source);
      }
    };
    double sum = 0;
    along(problem_.depth, z, [&](Index h, Index plane) {
      along(problem_.rows, y, [&](Index i, Index row) {
        along(problem_.cols, x, [&](Index j, Index col) {
          for (Index channel = 0; channel < problem_.in_channels; ++channel) {
            sum += double{weight_.at(out, channel, h, i, j)} *
                   input_.at(image, first + channel, plane, row, col);
          }
        });
      });
    });
    return {&output_.at(image, out, z, y, x), sum};
  }

  const Problem& problem_;
  Index outputs_;
  TrialArray<T> input_;
  TrialArray<T> weight_;
  TrialArray<T> output_;
  std::minstd_rand random_;
  std::vector<Check> checks_;
};

template <class T>
std::vector<double> time_with(const Problem& problem, std::span<const Ranking::Entry> entries,
                              int threads, double seconds) {
  std::vector<Solution> plans;
  std::vector<int> workers;
  std::size_t bytes = 0;
  for (const Ranking::Entry& entry : entries) {
    const Solution& plan = plans.emplace_back(entry);
    workers.push_back(plan.workers(problem, threads));
    bytes = std::max(bytes, plan.executable->workspace_bytes(workers.back()));
  }
  std::optional<cuda::Memory> on_device;
  std::optional<ArenaLease> on_host;
  std::byte* workspace = problem.device.kind == Device::Kind::cuda ? on_device.emplace(bytes).data()
                                                                   : on_host.emplace(bytes).data();
  const Trial<T> trial(problem);

  std::vector<double> best;
  double spent = 0;
  for (std::size_t i = 0; i < plans.size(); ++i) {
    trial.spoil_output();
    const double time = trial.time(*plans[i].executable, workers[i], workspace);
    best.push_back(trial.output_is_right() ? time : kWrong);
    spent += time;
  }
  for (int round = 1; round < kMostRounds && (round < kLeastRounds || spent < seconds); ++round) {
    const double fastest = *std::min_element(best.begin(), best.end());
    for (std::size_t i = 0; i < plans.size(); ++i) {
      // The first round also faulted the memory in, so it rules nobody out.
      if (best[i] == kWrong || (round >= kLeastRounds && best[i] > 3 * fastest)) continue;
      const double end = spent + kLongTurn;
      for (int run = 0; run < kMostRuns && spent < end; ++run) {
        const double time = trial.time(*plans[i].executable, workers[i], workspace);
        best[i] = std::min(best[i], time);
        spent += time;
      }
    }
  }
  return best;
}

}  // namespace

std::vector<double> time_candidates(const Problem& problem, std::span<const Ranking::Entry> entries,
                                    int threads, double seconds) {
  std::optional<cuda::DeviceScope> scope;
  if (problem.device.kind == Device::Kind::cuda) scope.emplace(problem.device.index);
  return problem.dtype == DType::float32 ? time_with<float>(problem, entries, threads, seconds)
                                         : time_with<double>(problem, entries, threads, seconds);
}

}  // namespace faltung
