#include "cpu/guard/line_sieve.h"

#include <array>
#include <numeric>
#include <optional>

#include "core/dispatch.h"
#include "cpu/guard/credit.h"

namespace faltung::cpu {
namespace {

constexpr Index kPatch = 128;
constexpr Index kBlock = 32;  // Of taps.
constexpr Index kLongestSegment = 2048;

template <class Stored>
class LineSieve {
 public:
  LineSieve(const Problem& problem, const Operands& operands, Index filter)
      : problem_(problem),
        cols_(problem.cols),
        operands_(operands),
        filter_(filter),
        taps_(operands.weight.as<const Stored>().item(filter).data),
        length_(std::min(kLongestSegment, cols_.kernel / kBlock * kBlock)) {
    load_bias<Stored>(operands, {filter, 1}, &bias_);
  }

  // Among a few samples.
  bool meets_fraction(const Tile& tile) const {
    constexpr Index kSamples = 32;
    const Index row =
        std::clamp<Index>(problem_.rows.position(tile.rows.first, 0), 0, problem_.rows.input - 1);
    const Planes<const Stored> line = operands_.input.as<const Stored>()
                                          .item(tile.image)
                                          .at(filter_ / problem_.out_channels, row);
    for (Index look = 0; look < kSamples; ++look) {
      const Index col =
          cols_.position(tile.cols.at(look * tile.cols.count / kSamples), cols_.kernel / 2);
      const Stored value = *line.at(0, 0, std::clamp<Index>(col, 0, cols_.input - 1)).data;
      if (std::abs(value - std::trunc(value)) > 0) return true;
    }
    return false;
  }

  // False as soon as it looks like taking more cycles.
  bool settle(const Tile& tile, double least, double cycles) {
    left_ = cycles;
    for (Index row = 0; row < tile.rows.count; ++row) {
      const Index source = source_index(problem_.rows.position(tile.rows.at(row), 0),
                                        problem_.rows.input, problem_.border);
      if (source < 0) return false;
      input_ = operands_.input.as<const Stored>()
                   .item(tile.image)
                   .at(filter_ / problem_.out_channels, source);
      const Planes<Stored> outputs =
          operands_.output.as<Stored>().item(tile.image).at(filter_, tile.rows.at(row));
      const Index end = tile.cols.first + tile.cols.count;
      for (Index col = tile.cols.first, unproved = kBlock; col < end;) {
        const Index proved = vouch(col, least);
        col += proved;
        // Where patches keep failing, they are tried less often.
        unproved = proved > 0 ? kBlock : unproved + unproved / 8;
        for (const Index stop = std::min(end, col + (proved > 0 ? 0 : unproved)); col < stop;
             ++col) {
          if (!settle_output(col, least, *outputs.at(0, 0, col).data)) return false;
        }
      }
    }
    return true;
  }

 private:
  struct Segment {
    Index first;
    TapTally tally;
  };

  // The part of the kernel that is strongest, and its two ends.
  const Segment& segment(std::size_t which) {
    std::optional<Segment>& known = segments_.at(which);
    if (known) return *known;
    constexpr Stored kNoClip = std::numeric_limits<Stored>::infinity();
    const auto sum = [&](Index first, Index count, Stored clip) {
      return kernels_.clipped_sum(taps_ + first, 0, 1, count, clip);
    };
    Index first = which == 1 ? 0 : cols_.kernel - length_;
    Stored total = sum(first, length_, kNoClip);
    for (Index other = 0; which == 0 && other + length_ < cols_.kernel; other += length_) {
      const Stored own = sum(other, length_, kNoClip);
      if (own <= 2 * total) continue;
      first = other;
      total = own;
    }
    const auto clip = static_cast<Stored>(kTapClip * total / real(length_));
    if (!is_moderate_clip<Stored>(clip)) return known.emplace(Segment{first, {}});
    // A patch meets at most so many blocks.
    std::array<double, kPatch / kBlock + 1> met{};
    double least = HUGE_VAL;
    for (Index block = 0; block < length_ / kBlock; ++block) {
      met.at(block % met.size()) = sum(first + block * kBlock, kBlock, clip);
      if (block + 1 >= std::ssize(met))
        least = std::min(least, std::accumulate(met.begin(), met.end(), 0.0));
    }
    return known.emplace(Segment{first, TapTally::of(clip, kPatch + kBlock, least)});
  }

  // Adjacent values, perhaps in a copy.
  const Stored* inputs(Range some) {
    const Planes<const Stored> first = input_.at(0, 0, some.first);
    if (first.stride.col == 1) return first.data;
    for (Index i = 0; i < some.count; ++i) copy_[i] = first.data[i * first.stride.col];
    return copy_.data();
  }

  // For how many outputs from this one on. It takes the last patches that a segment meets, as those
  // stay under it longest.
  Index vouch(Index output, double least) {
    for (std::size_t which = 0; which < segments_.size(); ++which) {
      const auto& [first, tally] = segment(which);
      const Index start = cols_.position(output, first);
      double bound = 0;
      for (Index at = std::min(cols_.input, start + length_) - kPatch;
           tally.clip > 0 && at >= std::max<Index>(0, start); at -= kPatch) {
        const double credit = Credit::of(kernels_, inputs({at, kPatch}), 0, 1, kPatch).under(tally);
        left_ -= kPatch;
        bound += credit;
        if (bound >= least) return at - start + 1;
        if (credit * real(length_ / kPatch) < least - bound) break;
      }
    }
    return 0;
  }

  bool settle_output(Index col, double least, Stored& output) {
    constexpr double kTermsCycles = 60;
    left_ -= 2;
    if (std::abs(output - bias_) >=
        least + 4 * Arithmetic(dtype_of<Stored>()).rounding * std::abs(bias_))
      return true;
    const Index start = cols_.position(col, 0);
    const Range inside = inside_part({start, 1, cols_.kernel}, cols_.input);
    Terms terms;
    for (Index tap = inside.first; tap < inside.end(); tap += kPatch / 2) {
      const Index count = std::min(kPatch / 2, inside.end() - tap);
      const Extent all{0, static_cast<std::int32_t>(count)};
      kernels_.add_terms(
          {inputs({start + tap, count}), 0, &all, 0, taps_ + tap, 0, {0, 1}, count, least}, terms);
      left_ -= kTermsCycles;
      if (left_ < 0) return false;
      if (terms.magnitudes >= least) return true;
    }
    if (problem_.border != Border::zeros && inside.count < cols_.kernel) return false;
    output = static_cast<Stored>(terms.sum + bias_);
    return true;
  }

  const Problem& problem_;
  const Axis& cols_;
  const Operands& operands_;
  Index filter_;
  const Stored* taps_;
  Index length_;  // Of a segment.
  Stored bias_ = 0;
  Planes<const Stored> input_;
  double left_ = 0;  // Cycles.
  std::array<std::optional<Segment>, 3> segments_;
  std::array<Stored, kPatch> copy_{};
  StackKernels<Stored> kernels_ = stack_kernels<Stored>();
};

}  // namespace

bool suits_line_sieve(const Problem& problem) {
  const Axis& cols = problem.cols;
  return problem.in_channels * problem.rows.kernel * cols.stride * cols.dilation == 1 &&
         cols.kernel >= 3 * kPatch &&
         real(cols.kernel / 32 + kPatch) * 0x1p-52 <= tolerance_of(problem);
}

void sieve_lines(const MendPlan& plan, const Operands& operands, const Survey& survey,
                 const Ledger& ledger, double cycles, const Team& team) {
  const Problem& problem = plan.problem;
  const TileGrid& grid = plan.shape.grid;
  if (ledger.is_shared() || operands.weight.stride.col != 1) return;
  const Arithmetic stored(problem.dtype);
  const double each = cycles / real(plan.shape.count * problem.out_channels);
  team.for_each_apart(plan.shape.count, [&](Index region, int /*worker*/) {
    const Tile tile = grid.at(region % grid.tiles());
    for (Index out = 0; out < problem.out_channels && !tile.empty(); ++out) {
      const Index filter = region / grid.tiles() * problem.out_channels + out;
      const FilterSize& size = survey.filters[filter];
      const double over_norm = ledger.of(region, out).error;
      const double error = stored.error(over_norm, size);
      // A huge error could make an output overflow.
      if (over_norm == 0 || !(error <= stored.huge * stored.rounding)) continue;
      const bool settled = with_real_type(problem.dtype, [&]<class Stored>(Stored) {
        LineSieve<Stored> sieve(problem, operands, filter);
        // Whole sums may need rounding.
        return (!size.whole || sieve.meets_fraction(tile)) &&
               sieve.settle(tile, error / tolerance_of(problem), each);
      });
      if (settled) ledger.acquit(region, out);
    }
  });
}

}  // namespace faltung::cpu
