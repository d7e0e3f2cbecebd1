// The cost model. An algorithm counts its work in units that all share, and one table prices them
// in cycles of one core.
//
// Costs depend on the problem, the processor's maker, its instruction set and its cache sizes, but
// never on the clock or the thread count, so the same call always gets the same plan and the same
// bits.
#pragma once

#include <array>
#include <span>
#include <string_view>

#include "core/algorithm.h"
#include "runtime/host.h"

namespace faltung::cpu {

enum class Unit {
  // Vector multiply-adds in each kernel, and vector loads where those are the limit.
  row_sum,
  row_load,
  panel_sum,
  sweep_sum,
  sweep_load,
  product_sum,
  tap_sum,
  sum_end,  // Clearing, adding and storing one accumulator.
  // Complex vectors.
  fft,  // Times FftRecipe::cycles.
  fft_uncached,
  short_fft,
  row_fft,
  pointwise,
  square,              // Its two passes and its transposition.
  crowded_row,         // A vector that an FFT reads or writes in one of many rows of an array.
  winograd_transform,  // One vector of a transformed tile.
  // Copies.
  vector_copy,
  transposing_copy,
  scalar_copy,
  copy_row,
  // Cache lines of scratch memory that come from further away than the level before.
  l2_line,
  l3_line,
  memory_line,
  strided_line,   // From beyond the second level, on top of those.
  uncached_line,  // Written past the caches.
  // Lines of users' arrays, and the jumps between them that defeat the hardware's prefetching.
  array_line,
  array_memory_line,
  array_jump,
  prefetched_line,
  prefetched_jump,
  guard,  // Cycles that it expects to spend on judging and mending.
  call,
  stage,  // Starting a stage's tasks,
  tail,   // and cycles of the last one, which other threads wait for.
  count,
};

struct Price {
  std::string_view unit;
  double cycles;
};

// In the order of Unit.
std::span<const Price> prices();

constexpr double real(Index count) { return static_cast<double>(count); }

// A pitch that keeps strided accesses from crowding into a few cache sets.
constexpr Index odd(Index count) { return count | 1; }

class Work {
 public:
  void add(Unit unit, double amount) { amounts_.at(static_cast<std::size_t>(unit)) += amount; }
  void add(const Work& other, double times = 1);

  // Adds `rounds` stages, which together run `tasks` such tasks.
  void add_stage(const Work& task, double tasks, double rounds = 1);

  // Passing over scratch memory that belongs to a working set of the given size.
  void add_traffic(double bytes, double working_set);

  double cycles() const;
  std::span<const double> amounts() const { return amounts_; }

 private:
  std::array<double, static_cast<std::size_t>(Unit::count)> amounts_{};
};

// The share of accesses to a working set that miss a cache. Other data takes some of the room.
inline double miss_rate(double working_set, Index cache) {
  const double room = 0.6 * static_cast<double>(cache);
  return working_set <= room ? 0 : 1 - room / working_set;
}

// A window's copy between one of the user's arrays and a buffer.
struct Transfer {
  enum class Array { input, weight, output };

  Array array;
  Extents size;
  Packing buffer;
  Index col_step = 1;
  Index channel_step = 1;
  bool prefetched = false;
};

// What every algorithm's model asks about a problem on this processor.
class Machine {
 public:
  explicit Machine(const Problem& problem);

  // A copy between two buffers, or from an array whose lines are counted elsewhere.
  Work copy(Extents size, Packing from, Packing to) const;
  // The wait for a window's lines in its array, which is all that it costs if it stays there.
  Work lines(const Transfer& transfer) const;
  // Both.
  Work transfer(const Transfer& transfer) const;

  // Whether the outputs would not stay in the last cache, and so are better written past it.
  bool outputs_overflow() const;

  const Problem& problem;
  const Caches& cache = caches();
  Index scalar_bytes;
  Index lanes;
  double multiply_add;  // How many of the table's, which are fused, one is worth.
  // The same in sums that wait for nothing else, with few loads and those aligned.
  double aligned_multiply_add;
};

// Of the direct sum.
double direct_flops(const Problem& problem);

Candidate priced(const Work& work, Candidate candidate);
void add_work(Candidate& candidate, Unit unit, double amount);

// The best few of an algorithm's shapes. Fitting the workspace comes first, then speed.
template <class Shape>
class Shortlist {
 public:
  struct Entry {
    Shape shape;
    Work work;
    double cycles;
    std::size_t bytes;
  };

  Shortlist(std::size_t most, std::size_t max_workspace) : most_(most), limit_(max_workspace) {}

  // Returns whether it is the best so far.
  bool consider(const Shape& shape, const Work& work, std::size_t bytes) {
    const double cycles = work.cycles();
    auto place = entries_.begin();
    while (place != entries_.end() &&
           (bytes > limit_ || place->bytes > limit_ ? place->bytes <= bytes
                                                    : place->cycles <= cycles)) {
      if (place->cycles == cycles) return false;  // The same shape, reached twice.
      ++place;
    }
    const auto rank = static_cast<std::size_t>(place - entries_.begin());
    if (rank < most_) entries_.insert(place, {shape, work, cycles, bytes});
    if (entries_.size() > most_) entries_.pop_back();
    return rank == 0;
  }

  const std::vector<Entry>& entries() const { return entries_; }

  // `describe` gives a shape's Candidate, but for its cost and workspace.
  template <class Describe>
  void add_to(Offer& offer, const Describe& describe) const {
    for (const Entry& entry : entries_) {
      offer.candidates.push_back(priced(entry.work, describe(entry.shape)));
      offer.candidates.back().workspace_bytes = entry.bytes;
    }
  }

 private:
  std::size_t most_;
  std::size_t limit_;
  std::vector<Entry> entries_;
};

}  // namespace faltung::cpu
