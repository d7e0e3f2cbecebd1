// What the sieve knows of one filter of a stack.
#pragma once

#include <algorithm>
#include <array>

#include "cpu/guard/credit.h"
#include "cpu/kernels/guard/bounds.h"

namespace faltung::cpu {

// Along one axis: each block of outputs has a cell of inputs, which all of its windows hold among
// the kernel's middle taps.
struct CellAxis {
  explicit CellAxis(const Axis& axis)
      : taps{std::max<Index>(0, axis.kernel - 31) / 2, std::min<Index>(axis.kernel, 31)},
        cell((taps.count + 1) / 2),
        block(taps.count - cell + 1),
        blocks(ceil_div(axis.output(), block)),
        outputs(axis.output()) {}

  Index start_of(Index number) const {
    return taps.first + std::min(outputs, (number + 1) * block) - 1;
  }

  Range taps;
  Index cell;
  Index block;
  Index blocks;
  Index outputs;
};

struct Cells {
  explicit Cells(const Problem& problem) : rows(problem.rows), cols(problem.cols) {}

  // Of a plane. Small ones would cost more than they save.
  Index count() const { return rows.cell * cols.cell < 100 ? 0 : rows.blocks * cols.blocks; }

  CellAxis rows;
  CellAxis cols;
};

template <class Stored>
struct StackTaps {
  static constexpr Index kWitnesses = 96;

  // The largest taps of a few planes, whose inputs then stay in the cache.
  struct List {
    Index channel;  // The middle one.
    double total;
    std::array<Witness<Stored>, kWitnesses> witnesses;
  };

  // Also fills a tally for each plane, if there are cells.
  void take(const Problem& problem, Planes<const Stored> filter, TapTally* tallies) {
    const Cells cells(problem);
    const Index middle = problem.in_channels / 2;
    const auto total = [&](Index channel, Range rows, Range cols) {
      double sum = 0;
      for (Index row = rows.first; row < rows.end(); ++row) {
        for (Index col = cols.first; col < cols.end(); ++col)
          sum += std::abs(*filter.at(channel, row, col).data);
      }
      return sum;
    };
    Index strongest = middle;
    double most = 2 * total(middle, cells.rows.taps, cells.cols.taps);
    for (Index channel = 0; channel < problem.in_channels; ++channel) {
      const double sum = total(channel, cells.rows.taps, cells.cols.taps);
      if (sum > most) strongest = channel;
      most = std::max(most, sum);
      if (cells.count() > 0) tallies[channel] = tally_of(cells, filter.at(channel), sum);
    }
    const std::array channels{strongest, Index{0}, problem.in_channels - 1};
    for (std::size_t i = 0; i < lists.size(); ++i)
      lists.at(i) = list_of(problem, filter, channels.at(i));
  }

  static TapTally tally_of(const Cells& cells, Planes<const Stored> plane, double total) {
    const Range rows = cells.rows.taps;
    const Range cols = cells.cols.taps;
    const auto clip = static_cast<Stored>(kTapClip * total / real(rows.count * cols.count));
    if (!is_moderate_clip<Stored>(clip)) return {};
    const Extents patch{1, cells.rows.cell, cells.cols.cell};
    return TapTally::of(clip, real(patch.rows * patch.cols),
                        patch_kernels<Stored>().least_sum({plane.at(0, rows.first, cols.first),
                                                           rows.count, cols.count, patch, 0, 1,
                                                           rows.count - patch.rows, clip, 0}));
  }

  static List list_of(const Problem& problem, Planes<const Stored> filter, Index channel) {
    // Equal taps should not crowd into one corner, which a border of zeros could hide.
    const auto is_better = [](const Witness<Stored>& a, const Witness<Stored>& b) {
      const auto mixed = [](std::int32_t offset) {
        return static_cast<std::uint32_t>(offset) * 0x9E3779B1U;
      };
      return a.size != b.size ? a.size > b.size : mixed(a.offset) > mixed(b.offset);
    };
    const Index planes = std::min(problem.in_channels, ceil_div(kWitnesses, problem.kernel_taps()));
    const Index first = std::clamp<Index>(channel - planes / 2, 0, problem.in_channels - planes);
    // Whenever these are full, the better half stays.
    std::array<Witness<Stored>, 2 * kWitnesses> held{};
    Witness<Stored> worst{0, 0};
    auto end = held.begin();
    const auto cull = [&] {
      end = held.begin() + kWitnesses;
      std::nth_element(held.begin(), end - 1, held.end(), is_better);
      worst = end[-1];
    };
    for (Index line = first * problem.rows.kernel; line < (first + planes) * problem.rows.kernel;
         ++line) {
      const Index own = line / problem.rows.kernel;
      const Index row = line % problem.rows.kernel;
      const Index start = (own * problem.rows.input + row) * problem.cols.input;
      for (Index col = 0; col < problem.cols.kernel && start + col <= INT32_MAX; ++col) {
        const Witness<Stored> tap{static_cast<std::int32_t>(start + col),
                                  std::abs(*filter.at(own, row, col).data)};
        if (is_better(tap, worst)) *end++ = tap;
        if (end == held.end()) cull();
      }
    }
    std::sort(held.begin(), end, is_better);
    List list{channel, 0, {}};
    std::copy_n(held.begin(), kWitnesses, list.witnesses.begin());
    for (const Witness<Stored>& each : list.witnesses) list.total += each.size;
    return list;
  }

  std::array<List, 3> lists;  // Around the strongest plane, the first and the last.
};

}  // namespace faltung::cpu
