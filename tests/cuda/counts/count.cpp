// Prints, for each launch of a problem's default plan, what the model assumes and what the emulator
// counts. bench/gpu_counts.py makes the tables.
//
//   faltung_counts N C K H W KH KW GROUPS STRIDE PAD_H PAD_W     some blocks, without the guard
//   faltung_counts ... INPUT WEIGHT                              all, on these files of float32
//   faltung_counts strided STEP                                  a kernel whose counts are known
#include <cstdio>
#include <fstream>
#include <optional>
#include <string>

#include "cuda/schedules/channel_fft.h"
#include "cuda/schedules/direct.h"
#include "cuda/schedules/guarded.h"
#include "cuda/schedules/plane_fft.h"
#include "cuda/schedules/ranked.h"
#include "traffic.h"

namespace faltung::cuda {
namespace {

struct Counting {
  std::span<std::byte> device;
  bool whole;

  template <class Args>
  void operator()(void (*kernel)(Args), const Grid& grid, const Args& args,
                  const Work& work) const {
    constexpr Index kSamples = 23;
    const Index blocks = grid.blocks * grid.rows;
    emulator::TrafficCounter counter(whole ? 1 : (blocks / kSamples) | 1, grid.shared_bytes,
                                     device.data(), device.size());
    emulator::run_grid(dim3(grid.blocks, grid.rows), dim3(grid.threads), grid.shared_bytes,
                       [&] { kernel(args); });
    const emulator::Traffic& seen = counter.traffic;
    std::printf("%s\t%g\t%g\t%g\t%g\t%g", work.name, modelled_seconds(grid, work),
                roofline_seconds(work), work.bytes, work.issued, work.shared_bytes);
    for (const double count : {seen.global_requests, seen.sectors, seen.needed_sectors,
                               seen.shared_requests, seen.wavefronts, seen.needed_wavefronts})
      std::printf("\t%g", count * real(blocks) / seen.blocks);
    std::printf("\n");
  }
};

// Dense, one after the other.
Operands carve(const Problem& problem, Carver& carver) {
  const auto take = [&](Index items, Index channels, Index rows, Index cols) -> Tensor<void> {
    return {carver.take<float>(items * channels * rows * cols),
            channels * rows * cols,
            {rows * cols, cols, 1}};
  };
  const Axis& rows = problem.rows;
  const Axis& cols = problem.cols;
  const Index outputs = problem.groups * problem.out_channels;
  return {take(problem.batch, problem.groups * problem.in_channels, rows.input, cols.input)
              .as<const void>(),
          take(outputs, problem.in_channels, rows.kernel, cols.kernel).as<const void>(), nullptr, 0,
          take(problem.batch, outputs, rows.output(), cols.output())};
}

template <class Schedule>
void count(const Problem& problem, const Schedule& schedule, std::span<char*> files) {
  Carver sizes;
  carve(problem, sizes);
  std::vector<std::byte> memory(sizes.used() + schedule.workspace_bytes() + 512);
  const std::span device =
      std::span(memory).subspan(-reinterpret_cast<std::uintptr_t>(memory.data()) % 256);
  Carver carver(device.data());
  const Operands operands = carve(problem, carver);
  for (std::size_t i = 0; i < files.size(); ++i) {
    const void* const to = i == 0 ? operands.input.data : operands.weight.data;
    std::ifstream(files[i], std::ios::binary)
        .read(static_cast<char*>(const_cast<void*>(to)),
              static_cast<std::streamsize>(sizes.used()));
  }
  std::printf("%s\n", schedule.detail().c_str());
  const Counting counting{device, !files.empty()};
  schedule.enqueue(operands, carver.take<std::byte>(0), counting);
}

template <class... Schedules>
void count_best(const Problem& problem, std::span<char*> files) {
  const auto seconds = [](const auto& all) {
    return all.empty() ? HUGE_VAL : all.front().tally.seconds;
  };
  const double least = std::min({seconds(ranked<Schedules>(problem))...});
  const auto attempt = [&](const auto& all) {
    if (seconds(all) == least) count(problem, all.front().schedule, files);
    return seconds(all) == least;
  };
  (attempt(ranked<Schedules>(problem)) || ...);
}

struct Strided {
  const float* from;
  int step;
};

void read_strided(Strided args) {
  const int at = thread_index() * args.step;
  shared_memory<float>()[at] = args.from[at];
}

}  // namespace
}  // namespace faltung::cuda

int main(int argc, char** argv) {
  using namespace faltung;
  using namespace faltung::cuda;
  const auto number = [&](int at) -> Index { return std::stoll(argv[at]); };
  if (argc == 3) {
    static float values[1024];
    std::printf("strided\n");
    Counting{std::as_writable_bytes(std::span(values)), true}(
        read_strided, Grid{1, kWarp, sizeof values}, Strided{values, static_cast<int>(number(2))},
        Work{"strided", 0, 0});
    return 0;
  }
  const std::span<char*> files = std::span(argv, argc).subspan(12);
  const Problem problem{.batch = number(1),
                        .groups = number(8),
                        .in_channels = number(2) / number(8),
                        .out_channels = number(3) / number(8),
                        .rows = {number(4), number(6), number(9), 1, number(10), number(10)},
                        .cols = {number(5), number(7), number(9), 1, number(11), number(11)},
                        .precision = files.empty() ? Precision::fast : Precision::automatic,
                        .max_workspace = Conv2dOptions().max_workspace};
  if (files.empty()) {
    count_best<Direct, ChannelFft, PlaneFft<float>>(problem, files);
  } else {
    count_best<Guarded<ChannelFft>, Guarded<PlaneFft<float>>>(problem, files);
  }
}
