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
#include "cuda/kernels/tensor_product.cuh"
#include "cuda/schedules/tiled.h"

namespace faltung::cuda {

enum class Product { float32, tensor_cores };

class ChannelFft {
 public:
  using Real = float;

  // In float32 `group_tiles` is one of kGroupTiles. Slabs are as large as the problem's
  // max_workspace allows.
  ChannelFft(const Problem& problem, int bands, int group_tiles, Product product)
      : tiles_(make_tiles(problem, bands, kBand)), group_tiles_(group_tiles), product_(product) {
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

  static std::vector<ChannelFft> choices(const Problem& problem) {
    std::vector<ChannelFft> all;
    if (make_tiles(problem, 1, kBand).terms() > kMaxTerms) return all;
    for (int bands = 1; bands <= kMaxBands<float>; ++bands) {
      // A block's time goes with a filter transform, which costs about five tiles, plus its tiles.
      const Index tiles = make_tiles(problem, bands, kBand).count();
      const auto cost = [&](int size) { return ceil_div(tiles, size) * (5 + size); };
      const int group = *std::min_element(std::begin(kGroupTiles), std::end(kGroupTiles),
                                          [&](int a, int b) { return cost(a) < cost(b); });
      const auto offer = [&](int size, int smallest, Product product) {
        // Smaller groups are for when the workspace is tight.
        const ChannelFft best(problem, bands, size, product);
        all.push_back(best.workspace_bytes() <= problem.max_workspace
                          ? best
                          : ChannelFft(problem, bands, smallest, product));
      };
      offer(group, kGroupTiles[0], Product::float32);
      offer(static_cast<int>(even_part(tiles, kTensorTiles)), 1, Product::tensor_cores);
    }
    return all;
  }

  const Tiles& tiles() const { return tiles_; }
  Product product() const { return product_; }
  std::string detail() const {
    return describe(tiles_) +
           (product_ == Product::float32 ? ", fused product of " : ", tensor cores on ") +
           std::to_string(group_tiles_) + " at a time";
  }

  // Both products move a running sum after this many additions.
  Smear smear() const { return smear_of_kept_outputs(tiles_, Index{kStepsPerSum} * kStepTerms); }

  std::size_t workspace_bytes() const {
    Carver carver;
    first_round({}, carver);
    return carver.used();
  }

  template <class Launch>
  void enqueue(const Operands& operands, std::byte* workspace, Launch& launch,
               const Guard& guard = {}) const {
    const Problem& problem = tiles_.problem;
    Carver carver(workspace);
    ChannelRound round = first_round(operands, carver);
    round.guard = guard;
    for (round.group = 0; round.group < problem.groups; ++round.group) {
      for (Index slab = 0; slab * slab_tiles_ < tiles_.count(); ++slab) {
        round.slab = part_of(tiles_.count(), slab_tiles_, slab);
        round.tile_groups = static_cast<int>(ceil_div(round.slab.count, group_tiles_));
        enqueue_inputs(round, launch);
        if (guard.is_on() && is_tallied()) enqueue_tally(round, launch);
        for (Index part = 0; part * round_outputs_ < problem.out_channels; ++part) {
          round.outputs = part_of(problem.out_channels, round_outputs_, part);
          // If one round holds all the filters, later slabs find their rows still there.
          if (slab == 0 || round_outputs_ < problem.out_channels)
            enqueue_filter_rows(round, launch);
          product_ == Product::float32 ? enqueue_product(round, launch)
                                       : enqueue_tensor_product(round, launch);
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

  bool is_tallied() const {
    return tiles_.problem.precision != Precision::fast && tiles_.terms() <= kMostTalliedTerms;
  }
  Index tally_size() const { return slab_tiles_ * tiles_.rows.length() * kTileCols; }

  ChannelRound first_round(const Operands& operands, Carver& carver) const {
    return {.tiles = tiles_,
            .arrays = {tiles_.problem, operands},
            .guard = {},
            .group = 0,
            .slab = {},
            .outputs = {},
            .bands = bands_of(tiles_),
            .padded_terms = static_cast<int>(padded_terms()),
            .filter_rows = static_cast<int>(filter_rows()),
            .group_tiles = group_tiles_,
            .tile_groups = 0,
            .input_spectra = carver.take<float2>(input_spectra()),
            .row_spectra = carver.take<float2>(row_spectra()),
            .output_spectra = carver.take<float2>(output_spectra()),
            .marks = carver.take<Mark>(slab_tiles_ * tiles_.terms()),
            .tally = is_tallied() ? carver.take<float>(2 * tally_size()) : nullptr};
  }

  template <class Launch>
  void enqueue_inputs(const ChannelRound& round, Launch& launch) const {
    const TileWork<float> each(tiles_, round.guard);
    const Index blocks = Index{round.padded_terms} * round.tile_groups * group_tiles_;
    const double count = real(blocks);
    launch(transform_inputs, tile_grid<float>(blocks, round.bands), round,
           Work{"input transforms", count * (each.input_bytes + each.spectrum_bytes),
                count * each.forward, count * (each.shared_bytes + 2 * each.spectrum_bytes),
                count * (each.forward_issued + each.threads * kTurnInstructions)});
  }

  template <class Launch>
  void enqueue_tally(const ChannelRound& round, Launch& launch) const {
    const TallyArgs args{tiles_,      round.arrays,
                         round.group, round.slab,
                         round.marks, round.tally == nullptr ? nullptr : round.tally + tally_size(),
                         round.tally};
    const Grid grid{round.slab.count * tiles_.rows.length() / kTallyWarps, kTallyWarps * kWarp,
                    sizeof(float) * kTallyWarps * kTileCols};
    const double places = real(round.slab.count * tiles_.rows.length() * kTileCols);
    const double bytes =
        real(round.slab.count * tiles_.terms()) * TileWork<float>(tiles_, round.guard).input_bytes;
    const double inputs = places * real(tiles_.terms());
    launch(tally_rows, grid, args,
           Work{"guard: tally of rows", bytes, 2 * inputs, bytes,
                inputs * code::kTalliedInput + places * code::kTileSetup / 2});
    const double sums = places * real(tiles_.rows.taps());
    launch(tally_columns, grid, args,
           Work{"guard: tally of columns", 8 * places, sums, 4 * sums, 3 * sums});
  }

  template <class Launch>
  void enqueue_filter_rows(const ChannelRound& round, Launch& launch) const {
    const double rows = real(round.row_pitch());
    const double taps =
        real(round.outputs.count * tiles_.terms() * tiles_.rows.taps() * tiles_.cols.taps());
    const double staging = tiles_.cols.taps() <= kBand ? code::kNarrowRows : code::kStagedRows;
    const double spectra = rows * kBand * sizeof(float2);
    launch(transform_filter_rows,
           tile_grid<float>(round.row_pitch() / (kRowWarps * kWarp), kRowWarps), round,
           Work{"filter rows", taps * sizeof(float) + spectra, rows * kForwardInstructions,
                3 * spectra, rows * (code::kTileSetup + staging + code::kForwardBand + 2 * kBand)});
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
    const double turns = threads * real(steps);
    const Work work{
        "filter columns and product",
        product_bytes(round),
        turns * step_instructions + threads * real(ceil_div(steps, kStepsPerSum)) * 5 * sums,
        turns * step_points * sizeof(float2),
        turns * (code::kProductStep -
                 (kGroupTiles[2] - group_tiles_) * kStepTerms * (3 * kThreadOutputs + 4)) +
            threads * code::kTileSetup,
        turns * real(round.filter_rows + group_tiles_) * sizeof(float2)};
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
  void enqueue_tensor_product(const ChannelRound& round, Launch& launch) const {
    const Index blocks =
        ceil_div(round.bands, kTensorBands) * round.tile_groups * round.output_blocks();
    const double threads = real(blocks) * kBand * kTensorThreads;
    // For each frequency, two low parts and four sums. The inputs' low parts are shared.
    constexpr double kStepInstructions = kForwardInstructions + 6 * kBand + 4 * kStepTerms;
    // Half a column is written, and a whole one read, with its twiddles. Inputs are written, read,
    // written again in parts, and read by each warp.
    constexpr double kStepPoints = 2 * kBand + 8 * kStepTerms + 2 * kBand;
    const Index steps = round.padded_terms / kStepTerms;
    for_each_part(steps, kTensorStepsPerSum, [&](Range some) {
      const double turns = threads * real(some.count);
      launch(
          multiply_on_tensor_cores, Grid{blocks, kTensorThreads, sizeof(TensorMemory), kBand},
          TensorRound{round, static_cast<int>(some.first), static_cast<int>(some.end())},
          Work{"filter columns and product", product_bytes(round) * real(some.count) / real(steps),
               turns * kStepInstructions, turns * kStepPoints * sizeof(float2),
               turns * code::kTensorStep + threads * code::kTensorEnds,
               turns * (real(round.filter_rows) / kTensorBands + group_tiles_) * sizeof(float2),
               turns * 3 * kBand * (16 * 8 * 8) / kWarp});
    });
  }

  static double product_bytes(const ChannelRound& round) {
    return kBand * sizeof(float2) *
           (real(round.bands) * real(round.input_band_pitch() + round.output_band_pitch()) +
            real(round.row_pitch()));
  }

  template <class Launch>
  void enqueue_outputs(const ChannelRound& round, Launch& launch) const {
    const TileWork<float> each(tiles_, round.guard);
    const Index blocks = round.outputs.count * round.slab.count;
    const double count = real(blocks);
    launch(invert_outputs, tile_grid<float>(blocks, round.bands), round,
           Work{"inverse transforms", count * (each.spectrum_bytes + each.output_bytes),
                count * each.inverse, count * (each.shared_bytes + 2 * each.spectrum_bytes),
                count * (each.inverse_issued + each.threads * kTurnInstructions)});
  }

  Tiles tiles_;
  int group_tiles_;
  Product product_;
  Index round_outputs_;
  Index slab_tiles_;
};

}  // namespace faltung::cuda
