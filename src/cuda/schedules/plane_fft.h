// The FFT for depthwise layers and few planes: spectra first, and then a block for each tile of
// each output channel.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "core/workspace.h"
#include "cuda/kernels/plane_fft.cuh"
#include "cuda/schedules/tiled.h"

namespace faltung::cuda {

// Whether a tile transforms the inputs of each piece of a kernel itself, or as shared_inputs.cuh
// says.
enum class Pieces { apart, shared };

template <class T>
class PlaneFft {
 public:
  using Real = T;

  // The most terms of one running sum, whose error grows with their number, and the most such sums.
  static constexpr Index kSummedTerms = 256;
  static constexpr Index kMostLines = 64;

  // A round is as large as the problem's max_workspace allows.
  PlaneFft(const Problem& problem, int bands, Pieces pieces)
      : tiles_(tiles_for(problem, bands, pieces)),
        patches_(pieces == Pieces::shared ? PatchGrid::of(tiles_) : PatchGrid()),
        groups_(pieces == Pieces::shared ? 1 : problem.groups),
        outputs_(problem.out_channels),
        slab_(tiles_.count()) {
    const auto is_too_large = [&] {
      return real(groups_) * real(outputs_) * real(slab_) >
                 real(kMaxBlocks / kSummedTerms / lines()) ||
             workspace_bytes() > problem.max_workspace;
    };
    while (groups_ * outputs_ * slab_ > 1 && is_too_large()) {
      Index& cut = groups_ > 1 && (is_fused() || groups_ * outputs_ > slab_ / 8) ? groups_
                   : outputs_ > slab_                                            ? outputs_
                   : slab_ > 1                                                   ? slab_
                                                                                 : groups_;
      cut = ceil_div(cut, 2);
    }
  }

  static std::vector<PlaneFft> choices(const Problem& problem) {
    std::vector<PlaneFft> all;
    for (int bands = 1; bands <= kMaxBands<T>; ++bands) {
      if (tiles_for(problem, bands, Pieces::apart).terms() <= kSummedTerms)
        all.emplace_back(problem, bands, Pieces::apart);
      if (can_share(problem, bands)) all.emplace_back(problem, bands, Pieces::shared);
    }
    return all;
  }

  const Tiles& tiles() const { return tiles_; }
  bool shares_inputs() const { return patches_.is_on(); }
  std::string detail() const {
    if (shares_inputs()) {
      return describe(tiles_) + ", sharing inputs among " + std::to_string(tiles_.phases()) +
             " pieces";
    }
    return describe(tiles_) + (is_fused() ? ", each from load to store" : ", each summed") +
           " in one block";
  }

  Smear smear() const {
    const double terms = real(tiles_.terms());
    const double running = real(line_terms() * line_terms() + lines() * lines() - 1);
    return {std::sqrt(900 + 8 * terms), 0, std::sqrt(256 + 4 * terms),
            std::sqrt(25 + running / 16)};
  }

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
    PlaneRound<T> round = first_round(operands, carver);
    round.guard = guard;
    for (Index some = 0; some * groups_ < problem.groups; ++some) {
      round.groups = part_of(problem.groups, groups_, some);
      for (Index part = 0; part * outputs_ < problem.out_channels; ++part) {
        round.outputs = part_of(problem.out_channels, outputs_, part);
        for (Index slab = 0; slab * slab_ < tiles_.count(); ++slab) {
          round.slab = part_of(tiles_.count(), slab_, slab);
          round.first_spectrum = slab == 0 ? 0 : round.filter_spectra();
          enqueue_spectra(round, launch);
          if (guard.is_on() && is_tallied()) enqueue_cores(round, launch);
          enqueue_tiles(round, launch);
        }
      }
    }
  }

 private:
  // Taller kernels are cut into pieces, so that a quarter of a tile's rows give outputs at least.
  static Tiles tiles_for(const Problem& problem, int bands, Pieces pieces) {
    const Index height = Index{bands} * kBand;
    if (pieces == Pieces::apart) return make_tiles(problem, bands, height * 3 / 4);
    const auto by_pieces = [](const Axis& axis, Index length) {
      const Phases phases(axis, length / 2);
      AxisTiling tiling(phases, length);
      if (phases.tap_phases() == 1) return tiling;
      tiling.cut_tiles(length, phases.taps());  // To at most a piece's size,
      tiling.round_tiles_to(phases.taps());     // and then to just that.
      return tiling;
    };
    return {{by_pieces(problem.rows, height), by_pieces(problem.cols, kTileCols), problem.batch,
             problem.in_channels},
            problem};
  }

  static bool can_share(const Problem& problem, int bands) {
    const auto is_plain = [](const Axis& axis) { return axis.stride == 1 && axis.dilation == 1; };
    if (!is_plain(problem.rows) || !is_plain(problem.cols)) return false;
    const Tiles tiles = tiles_for(problem, bands, Pieces::shared);
    return tiles.cols.tap_phases() > 1 && tiles.rows.tap_phases() <= kMostLines &&
           tiles.cols.tap_phases() * tiles.in_channels <= kSummedTerms;
  }

  Index lines() const { return shares_inputs() ? tiles_.rows.tap_phases() : 1; }
  Index line_terms() const { return tiles_.terms() / lines(); }

  // Of the inputs that all of a tile's windows hold.
  double core_size() const {
    const Problem& problem = tiles_.problem;
    return real(problem.in_channels) *
           real(std::max<Index>(0, problem.rows.kernel - tiles_.rows.tile_outputs() + 1)) *
           real(problem.cols.kernel - tiles_.cols.tile_outputs() + 1);
  }

  // Witnesses vouch for smaller kernels, and for float64 with its wide margin.
  bool is_tallied() const {
    constexpr double kLeastCore = 4096;
    return sizeof(T) == 4 && shares_inputs() && tiles_.problem.precision != Precision::fast &&
           core_size() >= kLeastCore;
  }

  bool is_fused() const { return kCanFuse<T> && tiles_.terms() * tiles_.problem.out_channels == 1; }

  PlaneRound<T> first_round(const Operands& operands, Carver& carver) const {
    const Index spectra = groups_ * tiles_.terms() * outputs_ +
                          (shares_inputs() ? patches_.most_for(tiles_, slab_) * tiles_.in_channels
                           : is_fused()    ? 0
                                           : groups_ * tiles_.terms() * slab_);
    return {.tiles = tiles_,
            .arrays = {tiles_.problem, operands},
            .guard = {},
            .groups = {},
            .outputs = {},
            .slab = {},
            .bands = bands_of(tiles_),
            .terms = static_cast<int>(tiles_.terms()),
            .line_terms = static_cast<int>(line_terms()),
            .fused = is_fused(),
            .patches = patches_,
            .first_spectrum = 0,
            .spectra = carver.take<PairOf<T>>(spectra * tiles_.rows.length() * kBand),
            .marks = carver.take<Mark>(spectra),
            .cores = is_tallied() ? carver.take<float>(slab_ * kCoreWarps) : nullptr};
  }

  Index input_spectra(const PlaneRound<T>& round) const {
    if (shares_inputs()) {
      return tiles_.in_channels * (patches_.end_of(tiles_, round.slab.end() - 1) -
                                   patches_.first_of(tiles_, round.slab.first));
    }
    return is_fused() ? 0 : round.groups.count * round.slab.count * round.terms;
  }

  template <class Launch>
  void enqueue_spectra(const PlaneRound<T>& round, Launch& launch) const {
    const TileWork<T> each(tiles_, round.guard);
    const Index filters = round.filter_spectra() - round.first_spectrum;
    const Index blocks = filters + input_spectra(round);
    if (blocks == 0) return;
    const double count = real(blocks);
    const Index taps = filters * tiles_.rows.taps() * tiles_.cols.taps();
    launch(transform_planes<T>, tile_grid<T>(blocks, round.bands), round,
           Work{"spectra",
                real(taps * bytes_in(tiles_.problem.dtype)) +
                    real(input_spectra(round)) * each.input_bytes + count * each.spectrum_bytes,
                count * each.forward, count * each.shared_bytes, count * each.forward_issued});
  }

  template <class Launch>
  void enqueue_cores(const PlaneRound<T>& round, Launch& launch) const {
    if constexpr (std::is_same_v<T, float>) {
      const double inputs = real(round.slab.count) * core_size();
      const double bytes = inputs * real(bytes_in(tiles_.problem.input_type()));
      launch(
          tally_cores, Grid{round.slab.count, kCoreWarps * kWarp}, round,
          Work{"guard: tally of cores", 0, 2 * inputs, bytes, inputs * code::kTalliedInput, bytes});
    }
  }

  template <class Launch>
  void enqueue_tiles(const PlaneRound<T>& round, Launch& launch) const {
    const TileWork<T> each(tiles_, round.guard);
    const Index blocks = round.groups.count * round.outputs.count * round.slab.count;
    const double count = real(blocks);
    const double loaded = is_fused() ? count : 0;
    const double products = count * round.terms;
    const double cached = (2 * products - loaded) * each.spectrum_bytes;
    // On noise a warp hears this many rounds of witnesses for each of its rows.
    const double hearing =
        round.guard.is_on() ? 0.35 * code::kWitnessRound * kWarp * real(tiles_.rows.tile_outputs())
                            : 0;
    launch(
        convolve_tiles<T>, tile_grid<T>(blocks, round.bands), round,
        Work{"tiles",
             real(round.filter_spectra() + input_spectra(round)) * each.spectrum_bytes +
                 loaded * each.input_bytes + count * each.output_bytes,
             loaded * each.forward + products * 4 * kPrice<T> * each.points + count * each.inverse,
             (loaded + count) * each.shared_bytes + cached,
             loaded * (each.forward_issued - each.threads * code::kTileSetup) +
                 products * 6 * each.points + count * (each.inverse_issued + hearing),
             cached});
  }

  Tiles tiles_;
  PatchGrid patches_;
  // In a round.
  Index groups_;
  Index outputs_;
  Index slab_;
};

}  // namespace faltung::cuda
