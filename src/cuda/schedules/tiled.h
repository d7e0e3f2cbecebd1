// What the two FFT schedules share: their tiles, and the work of transforming one.
#pragma once

#include <string>

#include "cuda/kernels/guard/judge.cuh"
#include "cuda/schedules/machine_code.h"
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

inline int bands_of(const Tiles& tiles) { return static_cast<int>(tiles.rows.length() / kBand); }

inline std::string describe(const Tiles& tiles) {
  return std::to_string(tiles.count()) + (tiles.count() == 1 ? " tile of " : " tiles of ") +
         std::to_string(tiles.rows.length()) + "x" + std::to_string(kTileCols);
}

template <class T>
Grid tile_grid(Index blocks, int bands) {
  return {blocks, bands * kWarp, bands * Index{sizeof(BandMemory<T>)}};
}

// Instructions that take a band through shared memory, and to or from a spectrum in memory.
inline constexpr double kTurnInstructions = 5 * kBand;

// For one tile of one plane.
template <class T>
struct TileWork {
  TileWork(const Tiles& tiles, const Guard& guard)
      : threads(real(tiles.rows.length())),
        points(threads * kBand),
        spectrum_bytes(points * sizeof(PairOf<T>)),
        input_bytes(real(bytes_in(tiles.problem.input_type()) *
                         (tiles.rows.tile_outputs() + tiles.rows.taps() - 1) *
                         (tiles.cols.tile_outputs() + tiles.cols.taps() - 1))),
        output_bytes(real(bytes_in(tiles.problem.output_type()) * tiles.rows.tile_outputs() *
                          tiles.cols.tile_outputs())),
        forward(instructions(tiles, kForwardInstructions)),
        inverse(instructions(tiles, kInverseInstructions)),
        forward_issued(threads * (code::kTileSetup + code::kStagedRows + 2 * code::kForwardBand +
                                  kMixing + (guard.is_on() ? code::kMarking : 0))),
        inverse_issued(threads * (code::kTileSetup + 2 * code::kInverseBand + kMixing +
                                  (guard.is_on() ? code::kMarking : 0)) +
                       real(tiles.rows.tile_outputs()) * kWarp * code::kStoredRow),
        shared_bytes(8 * spectrum_bytes) {}

  double threads;
  double points;
  double spectrum_bytes;
  double input_bytes;  // Overlaps count again for each tile.
  double output_bytes;
  double forward;  // As in Work.
  double inverse;
  double forward_issued;
  double inverse_issued;
  double shared_bytes;  // Of one transform.

 private:
  static constexpr double kMixing = kBand / 8.0 * code::kMixedRow;

  // A thread has a row and a band of a column.
  static double instructions(const Tiles& tiles, int each_band) {
    return kPrice<T> * real(2 * tiles.rows.length() * each_band +
                            kBand * kBand * codelets::dft_instructions(bands_of(tiles)));
  }
};

}  // namespace faltung::cuda
