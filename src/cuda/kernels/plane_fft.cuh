// The FFT for depthwise layers and few planes: a block takes one tile of one output channel from
// load to store, and no tile's spectrum ever leaves its registers.
#pragma once

#include "cuda/kernels/tile_fft.cuh"

namespace faltung::cuda {

struct PlaneRound {
  Tiles tiles;
  Tensor<const float> input;
  Tensor<const float> weight;
  Results results;
  Marks marks;
  Range outputs;  // Among all groups' channels.
  Range slab;
  int bands;
  int terms;
  float2* filter_spectra;  // [output][term][band][v][u]

  __device__ __forceinline__ float2* own_spectrum(Index output, int term) const {
    return filter_spectra + ((output * terms + term) * bands + warp_index()) * kBand * kBand +
           lane_index();
  }
};

// A block for each output channel and each term.
static __global__ void __launch_bounds__(kMaxBands* kWarp, 2)
    transform_filters(const PlaneRound round) {
  const Index output = blockIdx.x / round.terms;
  const int term = static_cast<int>(blockIdx.x % round.terms);
  prepare_twiddles(round.bands);
  Point x[kBand];
  forward_tile(round.tiles.filter(round.weight, round.outputs.first + output, term), nullptr,
               round.bands, x);
  store_band(x, round.own_spectrum(output, term), kBand);
}

// A block for each output channel and each tile. One term needs half the registers of several.
template <bool OneTerm>
__global__ void __launch_bounds__(kMaxBands* kWarp, OneTerm ? 2 : 1)
    convolve_tiles(const PlaneRound round) {
  const auto tiles = static_cast<unsigned>(round.slab.count);
  const Index output = blockIdx.x / tiles;
  const Index channel = round.outputs.first + output;
  // Kept in shared memory, where it takes no registers during the transforms.
  Tile& tile = own_band().tile;
  Extremes*& marks = own_band().marks;
  const Index group = channel / round.tiles.problem.out_channels;
  if (lane_index() == 0) {
    const Index index = round.slab.first + blockIdx.x % tiles;
    tile = round.tiles.at(index);
    marks = round.marks.of_tile(group, index);
  }
  prepare_twiddles(round.bands);

  Point sums[kBand] = {};
  FALTUNG_NO_UNROLL
  for (int term = 0; term < (OneTerm ? 1 : round.terms); ++term) {
    Point x[kBand];
    forward_tile(round.tiles.input(round.input, tile, group, term), marks, round.bands, x);
    __syncwarp();  // Keeps the filter from being loaded early, into registers that are not free.
    const float2* filter = round.own_spectrum(output, term);
    FALTUNG_UNROLL
    for (int v = 0; v < kBand; ++v) {
      const float2 factor = filter[v * kBand];
      const Point product = times(x[v], Point{factor.x, -factor.y});
      sums[v] = OneTerm ? product : plus(sums[v], product);
    }
  }
  __syncwarp();  // Likewise for the twiddles.
  finish_tile(sums, round.bands, tile, channel, round.results);
}

}  // namespace faltung::cuda
