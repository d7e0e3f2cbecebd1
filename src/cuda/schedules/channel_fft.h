// The fused tiled FFT, for many channels.
//
// For a slab of tiles it transforms the inputs; then, for a range of output channels, it transforms
// the filters' rows, runs the fused product and inverts the outputs. The filters' full spectra
// never reach memory, which is what lets tiles be tall.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "core/workspace.h"
#include "cuda/kernels/channel_product.cuh"
#include "cuda/schedules/tiled.h"

namespace faltung::cuda {

class ChannelFft {
 public:
  // `group_tiles` is one of kGroupTiles. Slabs are as large as the problem's max_workspace allows.
  ChannelFft(const Problem& problem, int bands, int group_tiles)
      : tiles_(make_tiles(problem, bands, kBand)), group_tiles_(group_tiles) {
    const Index terms = round_up(tiles_.terms(), kStepTerms);
    round_outputs_ = std::min(round_up(problem.out_channels, kBlockOutputs), kMaxRoundOutputs);
    slab_tiles_ =
        std::min(round_up(std::max<Index>(tiles_.count(), 1), group_tiles),
                 kMaxBlocks / std::max(terms, round_outputs_) / group_tiles * group_tiles);
    while (workspace_bytes() > problem.max_workspace) {
      const bool filters_dominate = 2 * row_spectra() > input_spectra();
      if (round_outputs_ > kBlockOutputs && (filters_dominate || slab_tiles_ == group_tiles)) {
        round_outputs_ = round_up(round_outputs_ / 2, kBlockOutputs);
      } else if (slab_tiles_ > group_tiles) {
        slab_tiles_ = round_up(slab_tiles_ / 2, group_tiles);
      } else {
        break;
      }
    }
  }

  // Seven tiles' sums are what a thread's registers hold.
  static constexpr int kGroupTiles[] = {2, 5, 7};

  static constexpr Index kSummedTerms = Index{kStepsPerSum} * kStepTerms;

  static std::vector<ChannelFft> choices(const Problem& problem) {
    std::vector<ChannelFft> all;
    if (make_tiles(problem, 1, kBand).terms() > kMaxTerms) return all;
    for (int bands = 1; bands <= kMaxBands; ++bands) {
      // A block's time goes with a filter transform, which costs about five tiles, plus its tiles.
      const Index tiles = make_tiles(problem, bands, kBand).count();
      const auto cost = [&](int size) { return ceil_div(tiles, size) * (5 + size); };
      const int group = *std::min_element(std::begin(kGroupTiles), std::end(kGroupTiles),
                                          [&](int a, int b) { return cost(a) < cost(b); });
      // Smaller groups are for when the workspace is tight.
      const ChannelFft best(problem, bands, group);
      all.push_back(best.workspace_bytes() <= problem.max_workspace
                        ? best
                        : ChannelFft(problem, bands, kGroupTiles[0]));
    }
    return all;
  }

  const Tiles& tiles() const { return tiles_; }
  std::string detail() const {
    return describe(tiles_) + ", fused product of " + std::to_string(group_tiles_) + " at a time";
  }

  std::size_t workspace_bytes() const {
    Carver carver;
    first_round({}, carver);
    return carver.used();
  }

  template <class Launch>
  void enqueue(const Operands& operands, std::byte* workspace, Launch& launch,
               const Marks& marks = {}) const {
    const Problem& problem = tiles_.problem;
    Carver carver(workspace);
    ChannelRound round = first_round(operands, carver);
    round.marks = marks;
    for (round.group = 0; round.group < problem.groups; ++round.group) {
      for (Index slab = 0; slab * slab_tiles_ < tiles_.count(); ++slab) {
        round.slab = part_of(tiles_.count(), slab_tiles_, slab);
        round.tile_groups = static_cast<int>(ceil_div(round.slab.count, group_tiles_));
        enqueue_inputs(round, launch);
        for (Index part = 0; part * round_outputs_ < problem.out_channels; ++part) {
          round.outputs = part_of(problem.out_channels, round_outputs_, part);
          // If one round holds all the filters, later slabs find their rows still there.
          if (slab == 0 || round_outputs_ < problem.out_channels)
            enqueue_filter_rows(round, launch);
          enqueue_product(round, launch);
          enqueue_outputs(round, launch);
        }
      }
    }
  }

 private:
  static constexpr Index kMaxRoundOutputs = 1024;

  Index padded_terms() const { return round_up(tiles_.terms(), kStepTerms); }
  Index filter_rows() const { return round_up(tiles_.rows.taps(), 2); }
  Index input_spectra() const {
    return kBand * tiles_.rows.length() * padded_terms() * slab_tiles_;
  }
  Index row_spectra() const { return kBand * filter_rows() * padded_terms() * round_outputs_; }
  Index output_spectra() const {
    return kBand * tiles_.rows.length() * round_outputs_ * slab_tiles_;
  }

  ChannelRound first_round(const Operands& operands, Carver& carver) const {
    return {.tiles = tiles_,
            .input = operands.input.as<const float>(),
            .weight = operands.weight.as<const float>(),
            .results = results_of(operands),
            .marks = {},
            .group = 0,
            .slab = {},
            .outputs = {},
            .bands = tiles_.bands(),
            .padded_terms = static_cast<int>(padded_terms()),
            .filter_rows = static_cast<int>(filter_rows()),
            .group_tiles = group_tiles_,
            .tile_groups = 0,
            .input_spectra = carver.take<float2>(input_spectra()),
            .row_spectra = carver.take<float2>(row_spectra()),
            .output_spectra = carver.take<float2>(output_spectra())};
  }

  template <class Launch>
  void enqueue_inputs(const ChannelRound& round, Launch& launch) const {
    const TileWork each(tiles_, round.marks);
    const Index blocks = Index{round.padded_terms} * round.tile_groups * group_tiles_;
    launch(transform_inputs, tile_grid(blocks, round.bands), round,
           Work{"input transforms", real(blocks) * (each.input_bytes + each.spectrum_bytes),
                real(blocks) * each.forward,
                real(blocks) * (each.shared_bytes + 2 * each.spectrum_bytes)});
  }

  template <class Launch>
  void enqueue_filter_rows(const ChannelRound& round, Launch& launch) const {
    const double rows = real(round.row_pitch());
    const double taps =
        real(round.outputs.count * tiles_.terms() * tiles_.rows.taps() * tiles_.cols.taps());
    const double spectra = rows * kBand * sizeof(float2);
    launch(transform_filter_rows, tile_grid(round.row_pitch() / (kRowWarps * kWarp), kRowWarps),
           round,
           Work{"filter rows", taps * sizeof(float) + spectra, rows * kForwardInstructions,
                4 * spectra});
  }

  template <class Launch>
  void enqueue_product(const ChannelRound& round, Launch& launch) const {
    const Index blocks = Index{round.bands} * round.tile_groups * round.output_blocks();
    const Index steps = round.padded_terms / kStepTerms;
    const double threads = real(blocks) * kBand * kProductThreads;
    const int sums = kThreadOutputs * group_tiles_;
    const double step_instructions =
        kForwardInstructions + kStepTerms * (3 * sums + kThreadOutputs + group_tiles_);
    // A column is written, then read and written one and a half times; twiddles and operands are
    // read.
    const double step_points =
        4.5 * kBand + kStepTerms * (kThreadOutputs + group_tiles_) + group_tiles_;
    const double points =
        kBand * (real(round.bands) * real(round.input_band_pitch() + round.output_band_pitch()) +
                 real(round.row_pitch()));
    const Work work{"filter columns and product", points * sizeof(float2),
                    threads * (real(steps) * step_instructions +
                               real(ceil_div(steps, kStepsPerSum)) * 5 * sums),
                    threads * real(steps) * step_points * sizeof(float2)};
    const auto with = [&]<int GroupTiles>(std::integral_constant<int, GroupTiles>) {
      if (group_tiles_ != GroupTiles) return;
      launch(multiply_columns<GroupTiles>,
             Grid{blocks, kProductThreads, sizeof(ProductMemory<GroupTiles>), kBand}, round, work);
    };
    with(std::integral_constant<int, kGroupTiles[0]>());
    with(std::integral_constant<int, kGroupTiles[1]>());
    with(std::integral_constant<int, kGroupTiles[2]>());
  }

  template <class Launch>
  void enqueue_outputs(const ChannelRound& round, Launch& launch) const {
    const TileWork each(tiles_, round.marks);
    const Index blocks = round.outputs.count * round.slab.count;
    launch(invert_outputs, tile_grid(blocks, round.bands), round,
           Work{"inverse transforms", real(blocks) * (each.spectrum_bytes + each.output_bytes),
                real(blocks) * each.inverse,
                real(blocks) * (each.shared_bytes + 2 * each.spectrum_bytes)});
  }

  Tiles tiles_;
  int group_tiles_;
  Index round_outputs_;
  Index slab_tiles_;
};

}  // namespace faltung::cuda
