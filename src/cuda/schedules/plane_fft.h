// The FFT for depthwise layers and few planes: the filters' spectra, then one fused kernel.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "cuda/kernels/plane_fft.cuh"
#include "cuda/schedules/tiled.h"

namespace faltung::cuda {

class PlaneFft {
 public:
  // The most terms. They are added in one running sum, whose error grows with their number.
  static constexpr Index kSummedTerms = 256;

  // Taller kernels are cut into pieces, so that a quarter of a tile's rows give outputs at least.
  PlaneFft(const Problem& problem, int bands)
      : tiles_(make_tiles(problem, bands, Index{bands} * kBand * 3 / 4)) {
    const auto fitting = static_cast<Index>(problem.max_workspace / output_bytes());
    round_outputs_ = even_part(outputs(), std::clamp<Index>(fitting, 1, kMaxBlocks / kSummedTerms));
  }

  static std::vector<PlaneFft> choices(const Problem& problem) {
    std::vector<PlaneFft> all;
    for (int bands = 1; bands <= kMaxBands; ++bands) {
      if (make_tiles(problem, bands, Index{bands} * kBand * 3 / 4).terms() <= kSummedTerms)
        all.emplace_back(problem, bands);
    }
    return all;
  }

  const Tiles& tiles() const { return tiles_; }
  std::string detail() const { return describe(tiles_) + ", each from load to store in one block"; }
  std::size_t workspace_bytes() const {
    return static_cast<std::size_t>(round_outputs_) * output_bytes();
  }

  template <class Launch>
  void enqueue(const Operands& operands, std::byte* workspace, Launch& launch,
               const Marks& marks = {}) const {
    PlaneRound round{.tiles = tiles_,
                     .input = operands.input.as<const float>(),
                     .weight = operands.weight.as<const float>(),
                     .results = results_of(operands),
                     .marks = marks,
                     .outputs = {},
                     .slab = {},
                     .bands = tiles_.bands(),
                     .terms = static_cast<int>(tiles_.terms()),
                     .filter_spectra = reinterpret_cast<float2*>(workspace)};
    const TileWork each(tiles_, round.marks);
    const double terms = round.terms;
    const Index slab_tiles = kMaxBlocks / round_outputs_;
    for (Index part = 0; part * round_outputs_ < outputs(); ++part) {
      round.outputs = part_of(outputs(), round_outputs_, part);
      const double filters = real(round.outputs.count) * terms;
      const double tap_bytes = sizeof(float) * real(tiles_.rows.taps() * tiles_.cols.taps());
      launch(transform_filters, tile_grid(round.outputs.count * round.terms, round.bands), round,
             Work{"filter transforms", filters * (tap_bytes + each.spectrum_bytes),
                  filters * each.forward, filters * each.shared_bytes});
      for (Index slab = 0; slab * slab_tiles < tiles_.count(); ++slab) {
        round.slab = part_of(tiles_.count(), slab_tiles, slab);
        const Index blocks = round.outputs.count * round.slab.count;
        launch(
            round.terms == 1 ? convolve_tiles<true> : convolve_tiles<false>,
            tile_grid(blocks, round.bands), round,
            Work{"tiles",
                 filters * each.spectrum_bytes +
                     real(blocks) * (terms * each.input_bytes + each.output_bytes),
                 real(blocks) * (terms * (each.forward + 6 * each.points) + each.inverse),
                 real(blocks) * ((terms + 1) * each.shared_bytes + terms * each.spectrum_bytes)});
      }
    }
  }

 private:
  Index outputs() const { return tiles_.problem.groups * tiles_.problem.out_channels; }
  std::size_t output_bytes() const {
    return static_cast<std::size_t>(tiles_.terms() * tiles_.rows.length() * kBand) * sizeof(float2);
  }

  Tiles tiles_;
  Index round_outputs_;
};

}  // namespace faltung::cuda
