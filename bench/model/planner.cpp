// Times every plan of seeded random problems, to see how well the cost model chooses.
//
//   faltung_planner_bench [FIRST_SEED [COUNT [FILE]]]
//
// FILE gets each plan's time and amounts of work, from which fit.py refits the prices. The fit uses
// seeds from 1000 on, so the default ones are problems that the model has never seen.
#include <faltung/faltung.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <fstream>
#include <random>
#include <string>

#include "api/describe.h"
#include "api/taps.h"
#include "cpu/cost/cost.h"
#include "planner/trial.h"

namespace faltung {
namespace {

constexpr double kSecondsForEach = 1;

// Plans that the model puts further behind are not timed. Its worst error is far smaller.
constexpr double kMostBehind = 6;

// From tens of microseconds to tens of milliseconds; a few dense layers go further.
constexpr double kLeastCycles = 2e5;
constexpr double kMostCycles = 1.5e8;

class Draw {
 public:
  explicit Draw(unsigned seed) : engine_(seed) {}

  // Each doubling is as likely as the next.
  Index between(double least, double most) {
    return static_cast<Index>(least * std::pow((most + 1) / least, share()));
  }
  bool one_in(int count) { return share() * count < 1; }

 private:
  double share() { return static_cast<double>(engine_()) / 0x1p32; }

  std::mt19937 engine_;
};

// Dense layers, depthwise layers, single planes, or a few channels in each of some groups.
std::optional<Problem> draw_problem(Draw& draw, unsigned kind) {
  Conv2dOptions options;
  const bool dense = kind == 0;
  const Index inputs = dense ? draw.between(3, 384) : (kind == 3 ? draw.between(1, 12) : 1);
  const Index outputs = dense ? draw.between(8, 384) : (kind == 3 ? draw.between(1, 24) : 1);
  if (kind == 1 || (kind == 3 && draw.one_in(3)))
    options.groups = draw.between(2, kind == 1 ? 768 : 32);
  const Index batch = kind == 2 && !draw.one_in(4) ? 1 : draw.between(1, 16);
  const Index height = kind == 2 ? draw.between(48, 4000) : draw.between(7, kind == 3 ? 700 : 300);
  const Index width =
      draw.one_in(2) ? height : std::max<Index>(1, height * draw.between(4, 16) / 8);
  const Index rows =
      dense && draw.one_in(3) ? 3 : draw.between(dense ? 1 : 2, kind == 2 ? 200 : 40);
  const Index cols = draw.one_in(5) ? draw.between(1, 40) : rows;
  if (draw.one_in(6)) options.stride = draw.between(2, 4);
  if (draw.one_in(8)) options.dilation = draw.between(2, 4);
  if (!draw.one_in(3))
    options.padding = {rows / 2 * options.dilation.height, cols / 2 * options.dilation.width};
  if (draw.one_in(4)) options.border = Border::reflect;
  const DType dtype = draw.one_in(6) ? DType::float64 : DType::float32;
  const Dims shape{batch, options.groups * inputs, height, width};
  const Layout input(dtype, shape,
                     draw.one_in(4) ? channels_last_strides(shape) : contiguous_strides(shape));
  const bool separable = inputs == 1 && draw.one_in(5);
  try {
    Problem problem =
        describe(input, {dtype, {options.groups * outputs, inputs, rows, cols}}, options);
    problem.separable = separable;
    return cropped(problem, reaching_part(problem, unknown_taps(problem).support));
  } catch (const ValueError&) {
    return std::nullopt;  // The kernel is larger than the image.
  }
}

Problem random_problem(unsigned seed) {
  for (Draw draw(seed);;) {
    const std::optional<Problem> problem = draw_problem(draw, seed % 4);
    if (!problem) continue;
    // The size is judged without the model, so that a refit keeps the same problems.
    const double inputs = cpu::real(problem->batch * problem->groups * problem->in_channels *
                                    problem->rows.input * problem->cols.input);
    const double taps = cpu::real(problem->rows.kernel * problem->cols.kernel);
    const double sum = cpu::direct_flops(*problem) / 32;
    const double outputs = 16 * sum / taps / cpu::real(problem->in_channels);
    const double weights =
        cpu::real(problem->groups * problem->in_channels * problem->out_channels) * taps;
    const double cycles = sum * std::min(1.0, 6 / taps) + 3 * (inputs + outputs) + 8 * weights;
    if (cycles >= kLeastCycles && cycles <= kMostCycles * (seed % 16 == 0 ? 8 : 1)) return *problem;
  }
}

int run(unsigned first_seed, unsigned count, const std::string& path) {
  std::ofstream file;
  if (!path.empty()) {
    file.open(path);
    if (!file) throw Error("cannot write " + path);
    file << "seed\tproblem\tplan\tthreads\tseconds";
    for (const cpu::Price& price : cpu::prices()) file << '\t' << price.unit << '=' << price.cycles;
    file << '\n';
  }
  const int threads = default_threads();
  std::vector<double> ratios;
  std::printf("| Seed | Problem | Chosen | ms | Fastest | Ratio |\n|--:|---|---|--:|---|--:|\n");
  for (unsigned seed = first_seed; seed < first_seed + count; ++seed) {
    const Problem problem = random_problem(seed);
    std::vector<Ranking::Entry> entries = rank(problem).entries;
    const double least = entries.front().candidate.cycles;
    std::erase_if(entries,
                  [&](const auto& entry) { return entry.candidate.cycles > kMostBehind * least; });
    const std::vector<double> seconds = time_candidates(problem, entries, threads, kSecondsForEach);
    const auto name = [&](std::size_t index) {
      return std::string(to_string(entries[index].candidate.algorithm)) + ", " +
             entries[index].candidate.detail;
    };
    const std::string text =
        to_string(problem) +
        (problem.input_packing == Packing::channels_last ? ", channels-last" : "");
    for (std::size_t i = 0; i < entries.size(); ++i) {
      if (std::isinf(seconds[i])) throw Error(name(i) + " is wrong for " + text);
      const Candidate& candidate = entries[i].candidate;
      file << seed << '\t' << text << '\t' << name(i) << '\t'
           << useful_workers(candidate.cycles, threads) << '\t' << seconds[i];
      for (const double amount : candidate.work) file << '\t' << amount;
      file << std::endl;
    }
    const auto best = std::min_element(seconds.begin(), seconds.end());
    ratios.push_back(seconds.front() / *best);
    std::printf("| %u | %s | %s | %.3f | %s | %.2f |\n", seed, text.c_str(), name(0).c_str(),
                1e3 * seconds.front(), name(best - seconds.begin()).c_str(), ratios.back());
    std::fflush(stdout);
  }
  std::sort(ratios.begin(), ratios.end());
  std::printf(
      "\nThe default plan's time over the fastest plan's, on %u problems with %d threads: "
      "median %.3f, 90th percentile %.2f, worst %.2f.\n",
      count, threads, ratios[count / 2], ratios[count * 9 / 10], ratios.back());
  return 0;
}

}  // namespace
}  // namespace faltung

int main(int argc, char** argv) {
  try {
    const unsigned long first_seed = argc > 1 ? std::stoul(argv[1]) : 0;
    const unsigned long count = argc > 2 ? std::max(1UL, std::stoul(argv[2])) : 100;
    return faltung::run(first_seed, count, argc > 3 ? argv[3] : "");
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\nusage: %s [FIRST_SEED [COUNT [FILE]]]\n", error.what(), argv[0]);
    return 1;
  }
}
