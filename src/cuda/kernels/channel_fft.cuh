// The transforms around the fused product (channel_product.cuh), and the buffers between them.
#pragma once

#include "cuda/kernels/guard/judge.cuh"

namespace faltung::cuda {

inline constexpr int kBlockOutputs = 32;  // Output channels of a block of the product.
inline constexpr int kStepTerms = 4;      // Terms that it takes on at a time.
inline constexpr int kRowWarps = 4;

// One group's work on a slab of tiles and a range of output channels. Spectra count float2s; u
// numbers the frequencies of a row, and v those of a column within a band. Padding holds zeros.
struct ChannelRound {
  Tiles tiles;
  Arrays arrays;
  Guard guard;
  Index group;
  Range slab;
  Range outputs;  // Within the group.

  int bands;
  int padded_terms;  // A multiple of kStepTerms.
  int filter_rows;   // Even, for 16-byte copies.
  int group_tiles;   // Tiles of a block of the product.
  int tile_groups;

  float2* input_spectra;   // [u][band][tile group][term][tile in the group][v]
  float2* row_spectra;     // [u][output block][term][output in the block][filter row]
  float2* output_spectra;  // [u][band][output][tile][v]
  Mark* marks;             // These two are the guard's: [tile][term],
  float* tally;            // and as in TallyArgs, or null.

  constexpr int output_blocks() const {
    return static_cast<int>(ceil_div(outputs.count, kBlockOutputs));
  }
  constexpr Index input_band_pitch() const {
    return Index{tile_groups} * padded_terms * group_tiles * kBand;
  }
  constexpr Index row_pitch() const {
    return Index{output_blocks()} * padded_terms * kBlockOutputs * filter_rows;
  }
  constexpr Index output_band_pitch() const { return outputs.count * slab.count * kBand; }
  constexpr Index channel_of(Index output) const {
    return group * tiles.problem.out_channels + outputs.first + output;
  }
};

// A block for each term and each tile.
static __global__ void __launch_bounds__(kMaxBands<float>* kWarp, 2)
    transform_inputs(const ChannelRound round) {
  const unsigned padded_tiles = round.tile_groups * round.group_tiles;
  const int term = static_cast<int>(blockIdx.x / padded_tiles);
  const int tile = static_cast<int>(blockIdx.x % padded_tiles);
  prepare_twiddles<float>(round.bands);
  const bool real = term < round.tiles.terms() && tile < round.slab.count;
  Patch patch;
  if (real)
    patch =
        round.tiles.input(round.arrays, round.tiles.at(round.slab.first + tile), round.group, term);
  Band<float> x;
  forward_tile(patch, round.guard.is_on(), round.bands, x);

  // The product wants lanes along v.
  store_band(x, own_band<float>().own_column(), kLinePitch);
  __syncwarp();
  load_band(x, own_band<float>().own_row(), 1);
  const Index line =
      (Index{tile / round.group_tiles} * round.padded_terms + term) * round.group_tiles +
      tile % round.group_tiles;
  store_band(
      x,
      round.input_spectra + warp_index() * round.input_band_pitch() + line * kBand + lane_index(),
      round.bands * round.input_band_pitch());
  if (real && round.guard.is_on() && thread_index() == 0)
    round.marks[tile * round.tiles.terms() + term] = mark_of_block<float>(round.bands);
}

// A thread for each row of each filter. A warp's rows all belong to one term.
static __global__ void __launch_bounds__(kRowWarps* kWarp, 4)
    transform_filter_rows(const ChannelRound round) {
  const unsigned warp = blockIdx.x * kRowWarps + warp_index();
  const unsigned filters = warp / round.filter_rows;  // [output block][term]
  const int term = static_cast<int>(filters % round.padded_terms);
  const int within = static_cast<int>(warp % round.filter_rows) * kWarp + lane_index();
  const Index output =
      Index{filters / round.padded_terms} * kBlockOutputs + within / round.filter_rows;
  own_band<float>().row_twiddles.fill_for_rows();
  Patch patch;
  const std::byte* row = nullptr;
  if (term < round.tiles.terms()) {
    const bool real = output < round.outputs.count;
    patch = round.tiles.filter(round.arrays, round.channel_of(real ? output : 0), term);
    if (real) row = patch.row_start(within % round.filter_rows);
  }
  Band<float> x;
  patch.dtype = DType::float32;  // As it was, but now the compiler knows.
  patch.border = Border::zeros;
  if (round.tiles.cols.taps() <= kBand) {
    transform_rows<true>(row, patch, false, x);
  } else {
    transform_rows(row, patch, false, x);
  }
  store_band(x, round.row_spectra + Index{warp} * kWarp + lane_index(), round.row_pitch());
}

// A block for each output channel and each tile.
static __global__ void __launch_bounds__(kMaxBands<float>* kWarp, 2)
    invert_outputs(const ChannelRound round) {
  const auto tiles = static_cast<unsigned>(round.slab.count);
  const Index in_slab = blockIdx.x % tiles;
  BandMemory<float>& band = own_band<float>();
  if (lane_index() == 0) band.tile = round.tiles.at(round.slab.first + in_slab);
  prepare_twiddles<float>(round.bands);
  Band<float> x;
  load_band(x,
            round.output_spectra + warp_index() * round.output_band_pitch() +
                Index{blockIdx.x} * kBand + lane_index(),
            round.bands * round.output_band_pitch());
  store_band(x, band.own_row(), 1);
  __syncwarp();
  load_band(x, band.own_column(), kLinePitch);
  invert_tile(x, round.guard.is_on(), round.bands);
  Evidence<float> evidence{.tile = round.slab.first + in_slab, .inputs = {}};
  if (round.guard.is_on()) {
    const auto terms = static_cast<int>(round.tiles.terms());
    evidence.inputs = Mark::of_all(round.marks + in_slab * terms, terms);
    if (round.tally != nullptr)
      evidence.tally = round.tally + in_slab * round.bands * kBand * kTileCols;
  }
  store_tile(round.tiles.problem, round.arrays, round.guard, round.channel_of(blockIdx.x / tiles),
             round.bands, evidence);
}

}  // namespace faltung::cuda
