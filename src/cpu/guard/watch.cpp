#include "cpu/guard/watch.h"

#include <array>
#include <atomic>
#include <bit>
#include <span>

#include "cpu/cost/cost.h"

namespace faltung::cpu {
namespace {

constexpr Index kGlancedCols = 4;
constexpr Index kLeastScanned = 3;  // A row of narrower windows nearly always has a faint one.

// One group's part of a tile.
template <class T>
struct Suspect {
  Index lane;
  const T* planes;
  T least;         // That every window must reach.
  Index unproven;  // Stretches where a glance did not find that,
  Index faint;     // and of those, the ones that were not zero.
};

// Looks at a few inputs of each window, which settles ordinary data. Gives the number of looks.
// With `scan`, whole rows are tried first, which is quicker where the windows are narrow.
template <class T>
Index glance(const Witnesses& down, const Witnesses& across, const Strides& stride,
             std::span<Suspect<T>> suspects, const ScanKernels<T>* scan) {
  const Index height = down.count();
  const Index width = across.count();
  const Samples all = across.all();
  const Index span = across.fewest();
  const bool by_rows = scan != nullptr && stride.col == 1 && all.step == 1 &&
                       span >= kLeastScanned && span <= 3 * scan->lanes &&
                       all.count >= span + scan->lanes;
  for (Index row = 0; row < height; ++row) {
    const Samples rows = down.at(row);
    const auto settled = [&](const Suspect<T>& suspect) {
      return scan->spans_reach(suspect.planes + rows.first * stride.row + all.first, all.count,
                               span, suspect.least);
    };
    if (by_rows && rows.count > 0 && std::ranges::all_of(suspects, settled)) continue;
    for (Index col = 0; col < width; ++col) {
      const Samples cols = across.at(col);
      if (rows.count <= 0 || cols.count <= 0) {
        for (Suspect<T>& suspect : suspects) ++suspect.unproven;
        continue;
      }
      const Index first = rows.first * stride.row + cols.first * stride.col;
      const Index last = first + (cols.count - 1) * cols.step * stride.col;
      const Index step = cols.count > 1 ? cols.step * stride.col : 0;
      for (Suspect<T>& suspect : suspects) {
        // A mean is at most the maximum, and has no branch to mispredict.
        const T* values = suspect.planes;
        const T mean = (std::abs(values[first]) + std::abs(values[first + step]) +
                        (std::abs(values[last - step]) + std::abs(values[last]))) /
                       4;
        if (mean >= suspect.least) continue;
        ++suspect.unproven;
        suspect.faint += mean > 0 ? 1 : 0;
      }
    }
  }
  return height * width;
}

template <class T>
bool all_reach(const Witnesses& down, const Witnesses& across, const Strides& stride,
               Index channels, const Suspect<T>& suspect) {
  const Index height = down.count();
  const Index width = across.count();
  for (Index row = 0; row < height; ++row) {
    for (Index col = 0; col < width; ++col) {
      if (!reaches({suspect.planes, stride}, channels, down.at(row), across.at(col), suspect.least))
        return false;
    }
  }
  return true;
}

}  // namespace

Index Ledger::entries_for(const Problem& problem) {
  constexpr Index kLeastSide = 32;
  const double wanted = real(Regions(problem, kLeastSide, kLeastSide).count);
  const double room = std::min(0x1p16, static_cast<double>(problem.max_workspace) / 512);
  return static_cast<Index>(std::max(1.0, std::min(wanted, room)));
}

Ledger::Ledger(const Regions& regions, std::uint64_t* entries, Index capacity)
    : regions_(regions),
      entries_(entries),
      sharing_(ceil_div(regions.count, capacity)),
      used_(ceil_div(regions.count, sharing_)) {
  std::fill_n(entries_, used_, 0);
}

void Ledger::note(const Tile& tile, Index group, double peak) const {
  const auto bits = std::bit_cast<std::uint64_t>(peak);  // These sort as the values do.
  const Index first = group * regions_.in_group + tile.image * regions_.down * regions_.across;
  const Index last_row = tile.rows.at(tile.rows.count - 1) / regions_.height;
  const Index last_col = tile.cols.at(tile.cols.count - 1) / regions_.width;
  for (Index row = tile.rows.first / regions_.height; row <= last_row; ++row) {
    for (Index col = tile.cols.first / regions_.width; col <= last_col; ++col) {
      const std::atomic_ref entry(entries_[(first + row * regions_.across + col) / sharing_]);
      std::uint64_t seen = entry.load(std::memory_order_relaxed);
      while (seen < bits && !entry.compare_exchange_weak(seen, bits, std::memory_order_relaxed)) {
      }
    }
  }
}

double Ledger::peak_of(Index region) const {
  return std::bit_cast<double>(entries_[region / sharing_]);
}

bool Ledger::is_clean() const {
  return std::all_of(entries_, entries_ + used_, [](std::uint64_t entry) { return entry == 0; });
}

bool Watch::inspect(const Tile& tile, Range groups, const Peak* peaks) const {
  return problem_.dtype == DType::float32 ? inspect_as<float>(tile, groups, peaks)
                                          : inspect_as<double>(tile, groups, peaks);
}

template <class Stored>
bool Watch::inspect_as(const Tile& tile, Range groups, const Peak* peaks) const {
  std::array<Suspect<Stored>, kMaxLanes> suspects;
  std::size_t count = 0;
  Index wanted = groups.count;
  const Planes<const Stored> image = input_.as<const Stored>().item(tile.image);
  const double floor = std::max<double>(Arithmetic(problem_.compute_type()).floor(),
                                        std::numeric_limits<Stored>::denorm_min());
  for (Index lane = 0; lane < groups.count; ++lane) {
    const Allowance& allowance = facts_.groups[groups.first + lane];
    const double peak = peaks[lane].size;
    if (peak > allowance.ceiling) {
      discard(tile, groups.first + lane);
      --wanted;
    } else if (peak > 0) {  // Zeros transform exactly.
      suspects[count++] = {lane, image.at((groups.first + lane) * problem_.in_channels).data,
                           static_cast<Stored>(std::max(floor, peak * allowance.least_share)), 0,
                           0};
    }
  }
  if (count == 0) return wanted > 0;

  const std::span live(suspects.data(), count);
  // A glance sees only the first channel, which is seldom enough for whole rows where there are
  // more.
  const auto* scan = problem_.in_channels == 1 ? &std::get<ScanKernels<Stored>>(scans_) : nullptr;
  const Index looks = glance<Stored>({rows_, tile.rows, problem_.rows.input, 1},
                                     {cols_, tile.cols, problem_.cols.input, kGlancedCols},
                                     image.stride, live, scan);
  for (const Suspect<Stored>& suspect : live) {
    if (suspect.unproven == 0 ||
        all_reach({rows_, tile.rows, problem_.rows.input}, {cols_, tile.cols, problem_.cols.input},
                  image.stride, problem_.in_channels, suspect))
      continue;
    // Around a bright star, too few outputs would be kept to be worth finishing.
    const bool hopeless = looks >= 16 && 8 * suspect.faint > 7 * looks;
    ledger_.note(tile, groups.first + suspect.lane, hopeless ? HUGE_VAL : peaks[suspect.lane].size);
    wanted -= hopeless ? 1 : 0;
  }
  return wanted > 0;
}

}  // namespace faltung::cpu
