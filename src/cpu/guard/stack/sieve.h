// Judges the outputs of a stack where its inputs lie, and sums the few that fail.
//
// A block of outputs passes by the cells that its windows hold. One output passes by its own
// magnitude, by the filter's largest taps, or by adding up the magnitudes of its terms until they
// are enough. One that runs out of terms has its direct sum.
#pragma once

#include <algorithm>
#include <atomic>

#include "cpu/guard/mend/mend_plan.h"
#include "cpu/guard/stack/census.h"

namespace faltung::cpu {

template <class Stored>
struct SieveBuffers {
  SieveBuffers(const RegionShape& shape, int workers, Carver&& carver)
      : pitch(round_up(shape.width(), kMaxLanes)),
        each(shape.height() * pitch),
        sums(carver.take<Stored>(workers * each)),
        needs(carver.take<Stored>(workers * each)),
        bytes(carver.used()) {}

  Index pitch;
  Index each;
  Stored* sums;
  Stored* needs;
  std::size_t bytes;
};

// Of each output's terms: those that are not zero, or those that were NaN.
enum class Counted { nothing, values, nans };

// The input is finite.
template <class Stored>
struct Sieve {
  static constexpr Index kRimWitnesses = 384;
  static constexpr Arithmetic kStored{dtype_of<Stored>()};

  // What one filter's outputs in a region are judged by, and with what.
  struct Verdict {
    Index out;
    Stored bias;
    double least;  // That S must reach.
    bool may_cancel;
    Planes<Stored> sums;
    Planes<Stored> needs;
    double cycles;  // That are left for close looks.
  };

  // Discards in `rest` the regions that would take more than so many cycles, and counts them.
  Index run(const Ledger& ledger, const Ledger& rest, double most_cycles,
            const Context& context) const {
    const SieveBuffers<Stored> buffers(shape, context.team.size(), Carver(context.workspace));
    std::atomic<Index> left = 0;
    context.team.for_each_apart(shape.count, [&](Index region, int worker) {
      const Tile tile = shape.grid.at(region);
      for (Index out = 0; out < problem.out_channels && !tile.empty(); ++out) {
        const Strides strides{0, buffers.pitch, 1};
        if (settle(tile, out, ledger.of(region, out), most_cycles / real(problem.out_channels),
                   {buffers.sums + worker * buffers.each, strides},
                   {buffers.needs + worker * buffers.each, strides}))
          continue;
        rest.discard(tile, 0);
        ++left;
        break;
      }
    });
    return left;
  }

  bool settle(const Tile& tile, Index out, const Estimate& estimate, double most_cycles,
              Planes<Stored> sums, Planes<Stored> needs) const {
    const FilterSize& size = survey.filters[out];
    if (estimate.error == 0) return true;
    const double error = size.total == 0 ? 0 : kStored.error(estimate.error, size);
    // With more, the error alone could make an output overflow.
    if (!std::isfinite(estimate.error) || !(error <= kStored.huge * kStored.rounding)) return false;
    if (error == 0) return true;
    const Planes<Stored> target = target_of(tile, out);
    Stored bias = 0;
    load_bias<Stored>(operands, {out, 1}, &bias);
    double least = error / tolerance_of(problem);
    if (census.whole && size.whole && bias == std::trunc(bias)) {
      const double largest = error / exposure.smear.peak / Arithmetic(exposure.sums).rounding;
      if (rounds_to_truth(error, largest, bias, kStored.rounding)) {
        for (Index row = 0; row < tile.rows.count; ++row)
          scan.round(target.at(0, row).data, target.stride.col, tile.cols.count);
        return true;
      }
      least = std::max(least, kStored.inexact());
    }
    if (least > kStored.huge) return false;
    Verdict verdict{out,  bias,  least,      census.contents.negative || size.mixed,
                    sums, needs, most_cycles};
    const Cells& cells = census.cells;
    if (cells.count() == 0 || !verdict.may_cancel) return settle_part(tile, verdict);
    const auto blocks_in = [](const Samples& outputs, const CellAxis& axis) {
      const Index first = outputs.first / axis.block;
      return Range{first, outputs.at(outputs.count - 1) / axis.block + 1 - first};
    };
    const auto outputs_of = [](const Samples& outputs, const CellAxis& axis, Range blocks) {
      const Index first = std::max(outputs.first, blocks.first * axis.block);
      return Samples{first, 1,
                     std::min(outputs.at(outputs.count), blocks.end() * axis.block) - first};
    };
    const Range rows = blocks_in(tile.rows, cells.rows);
    const Range cols = blocks_in(tile.cols, cells.cols);
    for (Index row = rows.first; row < rows.end(); ++row) {
      const auto fails = [&](Index col) {
        return !cell_passes(tile.image, row * cells.cols.blocks + col, verdict);
      };
      const auto part_of = [&](Index first, Index end) -> Tile {
        return {tile.image, outputs_of(tile.rows, cells.rows, {row, 1}),
                outputs_of(tile.cols, cells.cols, {first, end - first})};
      };
      for (Index first = cols.first, end = 0; first < cols.end(); first = end) {
        end = first + 1;
        if (!fails(first)) continue;
        // Blocks at the sides have few taps in common with any other.
        while (end < cols.end() &&
               census.live_taps(part_of(first, end + 1).cols, false).count == problem.cols.kernel &&
               fails(end))
          ++end;
        if (!settle_part(part_of(first, end), verdict)) return false;
      }
    }
    return true;
  }

  bool cell_passes(Index image, Index cell, const Verdict& verdict) const {
    double bound = 0;
    for (Index channel = 0; channel < problem.in_channels && bound < verdict.least; ++channel) {
      bound += census.credit(image * problem.stack_step + channel, cell)
                   .under(tallies[verdict.out * problem.in_channels + channel]);
    }
    return bound >= verdict.least;
  }

  bool settle_part(const Tile& tile, Verdict& verdict) const {
    const auto& [out, bias, least, may_cancel, sums, needs, cycles] = verdict;
    const Planes<Stored> target = target_of(tile, out);
    const Index first = tile.image * problem.stack_step;
    const auto& lists = taps[out].lists;
    const auto live = std::ranges::find_if(lists, [&](const auto& list) {
      return census.plane(first + list.channel).contents.values > 0;
    });
    BoundArgs<Stored> bounds{inputs_at(first, tile.rows.first, tile.cols.first),
                             problem.cols.input,
                             (live == lists.end() ? lists.front() : *live).witnesses.data(),
                             StackTaps<Stored>::kWitnesses,
                             1,
                             tile.rows.count,
                             tile.cols.count};
    const auto need = static_cast<Stored>(least);
    if (may_cancel && counted == Counted::nothing && census.cells.count() == 0) {
      Doubt<Stored> doubt{need, 0};
      bounder.screen(bounds, &doubt, 1);
      if (doubt.left == 0) return true;
    }
    copier.copy_strictly(target.read_only(), sums, {1, tile.rows.count, tile.cols.count});
    const auto near = static_cast<Stored>(least + 4 * kStored.rounding * std::abs(bias));
    Index open = 0;
    for (Index row = 0; row < tile.rows.count; ++row) {
      Stored* const own = needs.at(0, row).data;
      const Index doubted =
          levels.doubt_all(sums.at(0, row).data, own, tile.cols.count, bias, near, need);
      std::fill(own + tile.cols.count, own + round_up(tile.cols.count, kMaxLanes), Stored{0});
      if (doubted > 0) open += doubted - clear_voids(tile, out, row, bias, own, target.at(0, row));
    }
    if (open == 0 || !may_cancel) return open == 0 || look_closely(tile, open, verdict);
    std::array<Witness<Stored>, kRimWitnesses> rim;
    if (const Index count = list_for_rim(tile, out, rim); count > 0) {
      bounds.witnesses = rim.data();
      bounds.count = count;
    }
    open -= bounder.clear_reached(bounds, need, needs.data, needs.stride.row);
    return open == 0 || look_closely(tile, open, verdict);
  }

  // Where most taps meet a border of zeros, lists the others as they come, and counts them.
  Index list_for_rim(const Tile& tile, Index out,
                     std::array<Witness<Stored>, kRimWitnesses>& list) const {
    const Range rows = census.live_taps(tile.rows, true);
    const Range cols = census.live_taps(tile.cols, false);
    if (std::min(rows.count, cols.count) <= 0 ||
        5 * rows.count * cols.count > problem.kernel_taps())
      return 0;
    const Planes<const Stored> filter = operands.weight.as<const Stored>().item(out);
    Index count = 0;
    for (Index line = 0; line < problem.in_channels * rows.count && count < kRimWitnesses; ++line) {
      const Index channel = line / rows.count;
      const Index row = rows.first + line % rows.count;
      const Index start = (channel * problem.rows.input + row) * problem.cols.input;
      if (start + cols.end() > INT32_MAX) break;
      if (census.plane(tile.image * problem.stack_step + channel).contents.values == 0) continue;
      for (Index col = cols.first; col < cols.end() && count < kRimWitnesses; ++col)
        list[count++] = {static_cast<std::int32_t>(start + col),
                         std::abs(*filter.at(channel, row, col).data)};
    }
    while (count % kWitnessesAtOnce != 0) list[count++] = {0, 0};
    return count;
  }

  // Settles the outputs of a row whose terms are all zero or hold a NaN, and counts those that were
  // in doubt.
  Index clear_voids(const Tile& tile, Index out, Index row, Stored bias, Stored* needs,
                    Planes<Stored> to) const {
    if (counted == Counted::nothing) return 0;
    const Stored* const terms =
        counts.item(tile.image).at(out, tile.rows.at(row), tile.cols.first).data;
    Index cleared = 0;
    for (Index col = 0; col < tile.cols.count; ++col) {
      const bool is_void = (terms[col] < 0.5F) == (counted == Counted::values);
      Stored& output = to.data[col * to.stride.col];
      cleared += is_void && needs[col] > 0 ? 1 : 0;
      needs[col] = is_void ? 0 : needs[col];
      output = is_void ? bias : output;
    }
    return cleared;
  }

  // False as soon as it looks like taking more cycles.
  bool look_closely(const Tile& tile, Index open, Verdict& verdict) const {
    auto& [out, bias, least, may_cancel, sums, needs, most_cycles] = verdict;
    const Planes<Stored> target = target_of(tile, out);
    constexpr double kOutputCycles = 100;
    const Index lines = problem.in_channels * problem.rows.kernel;
    const Planes<const Stored> filter = operands.weight.as<const Stored>().item(out);
    if (real(open) * kOutputCycles > most_cycles ||
        (filter.stride.col != 1 && problem.cols.kernel > 1) ||
        real(lines + 4 * problem.cols.kernel) * 0x1p-52 > tolerance_of(problem))
      return false;
    double left = most_cycles / 4;
    const double allowance = (most_cycles - left) / real(open);
    for (Index row = 0; row < tile.rows.count; ++row) {
      const Stored* const own = needs.at(0, row).data;
      if (levels.count_between(own, tile.cols.count, std::numeric_limits<Stored>::denorm_min(),
                               std::numeric_limits<Stored>::infinity()) == 0)
        continue;
      for (Index col = 0; col < tile.cols.count; ++col) {
        if (own[col] == 0) continue;
        left += allowance - kOutputCycles;
        const Terms terms =
            terms_of(filter, tile.image, tile.rows.at(row), tile.cols.at(col), own[col], left);
        if (terms.magnitudes < own[col])
          *target.at(0, row, col).data = static_cast<Stored>(terms.sum + bias);
        if (left < 0) return false;
      }
    }
    most_cycles = left;
    return true;
  }

  // It stops once their magnitudes are enough, and takes what that cost off `cycles`.
  Terms terms_of(Planes<const Stored> filter, Index image, Index row, Index col, double enough,
                 double& cycles) const {
    Terms terms;
    for (Index channel = 0; channel < problem.in_channels && terms.magnitudes < enough; ++channel) {
      const Index plane = image * problem.stack_step + channel;
      const Range live = census.plane(plane).rows;
      const Index first = std::max<Index>(0, live.first - row);
      const Range rows{first, std::min(problem.rows.kernel, live.end() - row) - first};
      if (rows.count <= 0) continue;
      kernels.add_terms(
          {inputs_at(plane, row, col), problem.cols.input, census.extents(plane) + row, col,
           filter.at(channel).data, filter.stride.row, rows, problem.cols.kernel, enough},
          terms);
      cycles -= real(10 + 2 * rows.count);
    }
    cycles -= real(terms.rows * (6 + problem.cols.kernel / 3));
    return terms;
  }

  Planes<Stored> target_of(const Tile& tile, Index out) const {
    return operands.output.as<Stored>().item(tile.image).at(out, tile.rows.first, tile.cols.first);
  }
  const Stored* inputs_at(Index plane, Index row, Index col) const {
    return static_cast<const Stored*>(operands.input.data) +
           (plane * problem.rows.input + row) * problem.cols.input + col;
  }

  const Problem& problem;
  const RegionShape& shape;
  const Operands& operands;
  const Survey& survey;
  const StackCensus& census;
  Exposure exposure;
  const StackTaps<Stored>* taps;  // [filter]
  const TapTally* tallies;        // [filter][channel]
  Counted counted;
  Tensor<const Stored> counts;
  StackKernels<Stored> kernels = stack_kernels<Stored>();
  BoundKernels<Stored, Stored> bounder = bound_kernels<Stored, Stored>();
  LevelKernels<Stored> levels = level_kernels<Stored>();
  ScanKernels<Stored> scan = scan_kernels<Stored>();
  CopyKernels<Stored, Stored> copier = copy_kernels<Stored, Stored>();
};

}  // namespace faltung::cpu
