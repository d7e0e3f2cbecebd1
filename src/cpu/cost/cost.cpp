#include "cpu/cost/cost.h"

#include <algorithm>
#include <iterator>

#include "cpu/kernels/fft/spectrum.h"
#include "cpu/simd/isa.h"

namespace faltung::cpu {
namespace {

// Printed by bench/model/fit.py.
constexpr Price kPrices[] = {
    {"row_sum", 0.64},
    {"row_load", 0.712},
    {"panel_sum", 0.658},
    {"sweep_sum", 0.408},
    {"sweep_load", 0.577},
    {"product_sum", 0.697},
    {"tap_sum", 0.601},
    {"sum_end", 2.86},
    {"fft", 1.7},
    {"fft_uncached", 0.392},
    {"short_fft", 1.57},
    {"row_fft", 2.08},
    {"pointwise", 4.28},
    {"square", 27.5},
    {"crowded_row", 0.673},
    {"winograd_transform", 6.48},
    {"vector_copy", 3.78},
    {"transposing_copy", 3.94},
    {"scalar_copy", 1.76},
    {"copy_row", 0.831},
    {"l2_line", 0.422},
    {"l3_line", 1.34},
    {"memory_line", 2.26},
    {"strided_line", 7.2},
    {"uncached_line", 11.8},
    {"array_line", 0.73},
    {"array_memory_line", 7.19},
    {"array_jump", 5.98},
    {"prefetched_line", 1.23},
    {"prefetched_jump", 12.3},
    {"guard", 1},
    {"call", 152},
    {"stage", 16100},
    {"tail", 0.286},
};
static_assert(std::size(kPrices) == static_cast<std::size_t>(Unit::count));

// Most Xeons have two 512-bit multiply-add units, where Zen 4 has one.
bool has_two_wide_units() { return active_isa() == Isa::avx512 && is_intel(); }

struct UsersArray {
  Packing packing;
  Index channels;
  Index width;
};

UsersArray array_of(const Problem& problem, Transfer::Array array) {
  if (array == Transfer::Array::output)
    return {problem.output_packing, problem.groups * problem.out_channels, problem.cols.output()};
  const Index channels = problem.groups * problem.in_channels;
  if (array == Transfer::Array::weight) return {Packing::planar, channels, problem.cols.kernel};
  return {problem.input_packing, channels, problem.cols.input};
}

}  // namespace

std::span<const Price> prices() { return kPrices; }

void Work::add(const Work& other, double times) {
  for (std::size_t unit = 0; unit < amounts_.size(); ++unit) {
    amounts_[unit] += other.amounts_[unit] * times;
  }
}

void Work::add_stage(const Work& task, double tasks, double rounds) {
  add(task, tasks);
  add(Unit::stage, rounds);
  add(Unit::tail, rounds * task.cycles());
}

void Work::add_traffic(double bytes, double working_set) {
  const Caches& cache = caches();
  const double lines = bytes / kCacheLine;
  add(Unit::l2_line, lines * miss_rate(working_set, cache.l1));
  add(Unit::l3_line, lines * miss_rate(working_set, cache.l2));
  add(Unit::memory_line, lines * miss_rate(working_set, cache.l3));
}

double Work::cycles() const {
  double sum = 0;
  for (std::size_t unit = 0; unit < amounts_.size(); ++unit) {
    sum += amounts_[unit] * kPrices[unit].cycles;
  }
  return sum;
}

Machine::Machine(const Problem& given)
    : problem(given),
      scalar_bytes(static_cast<Index>(size_of(given.compute_type()))),
      lanes(scalar_bytes == 4 ? spectrum_kernels<float>().lanes : spectrum_kernels<double>().lanes),
      multiply_add(active_isa() == Isa::sse4 || active_isa() == Isa::scalar ? 1.5 : 1),
      aligned_multiply_add(has_two_wide_units() ? 2.0 / 3 : multiply_add) {}

Work Machine::copy(Extents size, Packing from, Packing to) const {
  const Index strip = 16 / scalar_bytes;
  const double pixels = real(size.rows) * real(size.cols);
  const double rows = real(size.channels) * real(size.rows);
  const double row_vectors = rows * real(ceil_div(size.cols, lanes));
  const double pixel_vectors = pixels * real(ceil_div(size.channels, lanes));
  Work work;
  work.add(Unit::call, 1);
  if (from == to && from != Packing::scattered) {
    work.add(Unit::vector_copy, from == Packing::planar ? row_vectors : pixel_vectors);
    work.add(Unit::copy_row, from == Packing::planar ? rows : pixels * (size.channels != lanes));
  } else if (from != Packing::scattered && to != Packing::scattered &&
             std::min(size.channels, size.cols) >= strip) {
    work.add(Unit::transposing_copy, to == Packing::planar ? row_vectors : pixel_vectors);
  } else {
    work.add(Unit::scalar_copy, rows * real(size.cols));
    work.add(Unit::copy_row, to == Packing::planar ? rows : pixels);
  }
  return work;
}

Work Machine::lines(const Transfer& transfer) const {
  const Extents& size = transfer.size;
  const auto [packing, channels, width] = array_of(problem, transfer.array);
  const bool planar = packing == Packing::planar;

  // Runs of adjacent lines, and their length.
  const double element = real(static_cast<Index>(size_of(problem.dtype)));
  const double rows = real(size.rows) * (planar ? real(size.channels) : 1);
  const double pixel = element * real(transfer.col_step) * (planar ? 1 : real(channels));
  const double used = planar ? element : element * real(size.channels * transfer.channel_step);
  const double row_bytes = real(size.cols) * std::min(pixel, used + kCacheLine * 0.75);
  const bool whole_rows = size.cols * transfer.col_step >= width;
  const bool gaps = pixel >= used + kCacheLine;
  const double jumps =
      gaps ? rows * real(size.cols) / 4 : (whole_rows ? rows / real(size.rows) : rows);
  const double count = rows * row_bytes / kCacheLine + (gaps ? 0 : jumps);

  const double arrays =
      element * real(problem.groups) *
      (real(problem.batch) *
           (real(problem.in_channels) * real(problem.rows.input) * real(problem.cols.input) +
            real(problem.out_channels) * real(problem.rows.output()) *
                real(problem.cols.output())) +
       real(problem.in_channels * problem.out_channels) * real(problem.rows.kernel) *
           real(problem.cols.kernel));
  const double far = miss_rate(arrays, cache.l2);
  const double furthest = miss_rate(arrays, cache.l3);
  Work work;
  if (transfer.prefetched && !(gaps && used <= kCacheLine)) {
    work.add(Unit::prefetched_line, count * (far + furthest));
    work.add(Unit::prefetched_jump, jumps * (far + 2 * furthest));
  } else {
    work.add(Unit::array_line, count * far);
    work.add(Unit::array_memory_line, count * furthest);
    work.add(Unit::array_jump, jumps * (far + 2 * furthest));
  }
  return work;
}

Work Machine::transfer(const Transfer& transfer) const {
  const bool output = transfer.array == Transfer::Array::output;
  const Extents& size = transfer.size;
  const auto [packing, channels, width] = array_of(problem, transfer.array);
  const bool planar = packing == Packing::planar;
  const bool shuffled = transfer.buffer == Packing::planar && size.cols > lanes &&
                        problem.dtype == problem.compute_type() &&
                        (planar ? transfer.col_step == 2 && !output
                                : transfer.col_step == 1 && size.channels == 3 && channels == 3);
  const bool adjacent = (planar ? transfer.col_step : transfer.channel_step) == 1;
  const Packing array = shuffled ? Packing::planar : (adjacent ? packing : Packing::scattered);
  Work work = output ? copy(size, transfer.buffer, array) : copy(size, array, transfer.buffer);
  if (shuffled) {
    work.add(Unit::transposing_copy,
             real(size.channels * size.rows) * real(size.cols) / real(lanes));
  }
  work.add(lines(transfer));
  return work;
}

bool Machine::outputs_overflow() const {
  return real(problem.batch * problem.groups * problem.out_channels) * real(problem.rows.output()) *
             real(problem.cols.output()) * real(scalar_bytes) >
         real(cache.l3) / 3;
}

double direct_flops(const Problem& problem) {
  double flops = 2;
  for (const Index factor :
       {problem.batch, problem.groups, problem.out_channels, problem.in_channels,
        problem.rows.output(), problem.cols.output(), problem.rows.kernel, problem.cols.kernel}) {
    flops *= real(factor);
  }
  return flops;
}

Candidate priced(const Work& work, Candidate candidate) {
  candidate.cycles = work.cycles();
  candidate.work.assign(work.amounts().begin(), work.amounts().end());
  return candidate;
}

void add_work(Candidate& candidate, Unit unit, double amount) {
  const auto place = static_cast<std::size_t>(unit);
  candidate.cycles += amount * kPrices[place].cycles;
  candidate.work.resize(std::size(kPrices));
  candidate.work[place] += amount;
}

}  // namespace faltung::cpu
