// What the two FFT schedules share: their tiles, and the work of transforming one.
#pragma once

#include <string>

#include "cuda/kernels/tile_fft.cuh"
#include "cuda/schedules/model.h"

namespace faltung::cuda {

// Wider kernels are cut into pieces: more taps would leave a tile too few outputs.
inline constexpr Index kMaxColTaps = 40;

// Keeps counts of terms, and the grids made from them, within 32 bits.
inline constexpr Index kMaxTerms = Index{1} << 20;
inline constexpr Index kMaxBlocks = Index{1} << 30;

inline Tiles make_tiles(const Problem& problem, int bands, Index most_row_taps) {
  return {{AxisTiling(Phases(problem.rows, most_row_taps), Index{bands} * kBand),
           AxisTiling(Phases(problem.cols, kMaxColTaps), kTileCols), problem.batch,
           problem.in_channels},
          problem};
}

inline std::string describe(const Tiles& tiles) {
  return std::to_string(tiles.count()) + (tiles.count() == 1 ? " tile of " : " tiles of ") +
         std::to_string(tiles.rows.length()) + "x" + std::to_string(kTileCols);
}

inline Results results_of(const Operands& operands) {
  return {operands.output.as<float>(), static_cast<const float*>(operands.bias),
          operands.bias_stride};
}

inline Grid tile_grid(Index blocks, int bands) {
  return {blocks, bands * kWarp, bands * Index{sizeof(BandMemory)}};
}

// For one row.
inline double marking_instructions(const Marks& marks) {
  return marks.tile_count > 0 ? 2 * kTileCols : 0;
}

// For one tile of one plane.
struct TileWork {
  TileWork(const Tiles& tiles, const Marks& marks)
      : points(real(tiles.rows.length() * kBand)),
        spectrum_bytes(points * sizeof(float2)),
        input_bytes(sizeof(float) * real(tiles.rows.tile_outputs() + tiles.rows.taps() - 1) *
                    real(tiles.cols.tile_outputs() + tiles.cols.taps() - 1)),
        output_bytes(sizeof(float) * real(tiles.rows.tile_outputs() * tiles.cols.tile_outputs())),
        forward(instructions(tiles, kForwardInstructions) +
                real(tiles.rows.length()) * marking_instructions(marks)),
        inverse(instructions(tiles, kInverseInstructions)),
        shared_bytes(8 * spectrum_bytes) {}

  double points;
  double spectrum_bytes;
  double input_bytes;  // Overlaps count again for each tile.
  double output_bytes;
  double forward;  // Instructions.
  double inverse;
  double shared_bytes;  // Of one transform.

 private:
  // A thread has a row and a band of a column.
  static double instructions(const Tiles& tiles, int each_band) {
    return real(2 * tiles.rows.length() * each_band +
                kBand * kBand * codelets::dft_instructions(tiles.bands()));
  }
};

}  // namespace faltung::cuda
