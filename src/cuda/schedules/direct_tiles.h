// The tiles of the direct sum, and its work. The guard mends with the same ones.
#pragma once

#include <algorithm>
#include <string>

#include "cuda/kernels/direct.cuh"
#include "cuda/schedules/machine_code.h"
#include "cuda/schedules/model.h"

namespace faltung::cuda {

// With more taps, the running sums of float32 could break the promise.
inline bool sums_in_float64(const Problem& problem) {
  return problem.compute_type() == DType::float64 ||
         real(problem.in_channels) * real(problem.rows.kernel * problem.cols.kernel) > 200'000;
}

// A thread's share of a tile.
struct DirectShare {
  int pixels;
  int channels;
};

inline constexpr DirectShare kLongShare{16, 1};
inline constexpr DirectShare kShortShare{8, 1};
inline constexpr DirectShare kWideShare{8, 8};
inline constexpr DirectShare kWideShareOfDoubles{4, 4};

class DirectTiles {
 public:
  DirectTiles(const Problem& problem, DirectShare share, int lane_rows)
      : share_(share),
        lane_rows_(lane_rows),
        scalar_bytes_(sums_in_float64(problem) ? 8 : 4),
        tiles_(tiles_for(problem)) {}

  // With the lanes in as many rows as is cheapest.
  DirectTiles(const Problem& problem, DirectShare share) : DirectTiles(problem, share, 1) {
    const auto seconds = [](const DirectTiles& some) {
      return modelled_seconds(some.grid(), some.work());
    };
    for (int rows = 2; rows <= kWarp; rows *= 2) {
      const DirectTiles other(problem, share, rows);
      if (seconds(other) <= seconds(*this)) *this = other;
    }
  }

  DirectShare share() const { return share_; }
  const Tiles& tiles() const { return tiles_; }
  const Problem& problem() const { return tiles_.problem; }
  std::string size() const { return std::to_string(lane_rows_) + "x" + std::to_string(width()); }

  DirectArgs args(const Operands& operands) const {
    return {.tiles = tiles_,
            .arrays = {tiles_.problem, operands},
            .lane_rows = lane_rows_,
            .input_pitch = static_cast<int>(input_pitch()),
            .input_size = static_cast<int>(input_pitch() * tiles_.rows.length()),
            .tap_pitch = static_cast<int>(tap_pitch()),
            .tap_size = static_cast<int>(tap_pitch() * tiles_.rows.taps()),
            .channel_blocks = static_cast<unsigned>(channel_blocks()),
            .tile_count = static_cast<unsigned>(tiles_.count()),
            .image_tiles = static_cast<unsigned>(tiles_.rows.tiles() * tiles_.cols.tiles())};
  }

  Grid grid() const {
    const Index scalars = input_pitch() * tiles_.rows.length() + tap_pitch() * tiles_.rows.taps();
    return {tiles_.problem.groups * tiles_.count() * channel_blocks(), kWarp,
            scalars * scalar_bytes_ + tiles_.cols.length() * Index{sizeof(Index)}};
  }

  // These two are by one thread.
  double issued_around_sums() const {
    const double staging =
        real(staged_rows() * ceil_div(staged_cols(), kWarp)) * code::kStagedInput;
    return real(1 + tiles_.phases()) * code::kTileSetup / 2 +
           real(tiles_.terms()) * (staging + 60) +
           real(share_.pixels * share_.channels) * code::kStoredOutput;
  }
  double issued() const {
    const double taps = real(ceil_div(tiles_.rows.taps() * tiles_.cols.taps(), kWarp)) *
                        (code::kStagedTap + 4 * share_.channels);
    return issued_around_sums() + multiply_adds() +
           real(tiles_.terms()) * (taps + loads() + 4 * runs());
  }

  Work work() const {
    const Problem& problem = tiles_.problem;
    const double threads = real(grid().blocks) * kWarp;
    const double images = real(problem.groups) * real(problem.batch);
    const double bytes = images * real(problem.in_channels * bytes_in(problem.input_type())) *
                             real(problem.rows.input) * real(problem.cols.input) +
                         images * real(problem.out_channels * bytes_in(problem.output_type())) *
                             real(problem.rows.output()) * real(problem.cols.output()) +
                         real(problem.groups * problem.out_channels * bytes_in(problem.dtype)) *
                             real(problem.in_channels) *
                             real(problem.rows.kernel * problem.cols.kernel);
    const double turns = threads * real(tiles_.terms());
    const double staged = real(staged_rows() * staged_cols() * scalar_bytes_) / kWarp;
    // With fewer than eight rows, lanes that lie side by side meet in the banks.
    const double conflicts =
        std::clamp(8.0 / lane_rows_, 1.0, real(share_.pixels * scalar_bytes_ / 16));
    return {"direct sum",
            bytes,
            threads * multiply_adds() * real(scalar_bytes_) / 4,
            turns * (2 * staged + 16 * conflicts * window_loads() + 4 * (loads() - window_loads())),
            threads * issued(),
            turns * staged};
  }

 private:
  // Larger kernels are cut into pieces, which leaves room in shared memory for other warps.
  Tiles tiles_for(const Problem& problem) const {
    const Index most = share_.channels > 1 ? kSummedTaps : 2 * kSummedTaps;
    const Phases down(problem.rows, most / kWarp);
    const Phases across(problem.cols,
                        std::min<Index>(most / down.taps(), 8 * kWarp / std::min(8, lane_rows_)));
    return {{{down, lane_rows_ + down.taps() - 1},
             {across, width() + across.taps() - 1},
             problem.batch,
             problem.in_channels},
            problem};
  }

  Index width() const { return Index{kWarp} / lane_rows_ * share_.pixels; }
  Index vector() const { return 16 / scalar_bytes_; }
  Index channel_blocks() const { return ceil_div(tiles_.problem.out_channels, share_.channels); }
  Index input_pitch() const { return (ceil_div(tiles_.cols.length(), vector()) | 1) * vector(); }
  Index tap_pitch() const { return round_up(tiles_.cols.taps() * share_.channels, vector()); }
  Index staged_rows() const { return tiles_.rows.tile_outputs() + tiles_.rows.taps() - 1; }
  Index staged_cols() const { return tiles_.cols.tile_outputs() + tiles_.cols.taps() - 1; }

  // These three are a thread's for one term.
  double runs() const { return real(tiles_.rows.taps() * ceil_div(tiles_.cols.taps(), kRunTaps)); }
  double window_loads() const {
    return runs() * real(ceil_div(share_.pixels + std::min<Index>(kRunTaps, tiles_.cols.taps()) - 1,
                                  vector()));
  }
  double loads() const {
    return window_loads() + real(tiles_.rows.taps() * tap_pitch() / vector());
  }

  double multiply_adds() const {
    const Problem& problem = tiles_.problem;
    return real(share_.pixels * share_.channels * problem.in_channels) *
           real(problem.rows.kernel * problem.cols.kernel);
  }

  DirectShare share_;
  int lane_rows_;
  Index scalar_bytes_;
  Tiles tiles_;
};

}  // namespace faltung::cuda
