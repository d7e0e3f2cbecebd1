// The 2D FFT of one tile by one block, which has a warp for each band of 32 rows.
//
// A spectrum lives in registers: the thread in lane u of warp b holds band b of column u.
#pragma once

#include "cuda/kernels/tiles.cuh"

namespace faltung::cuda {

// Odd, so that lanes reach different banks whether they run along rows or along columns.
inline constexpr int kLinePitch = kBand + 1;

// A warp's part of shared memory.
struct BandMemory {
  float2 lines[kBand * kLinePitch];  // [row][point]
  const float* row_starts[kBand];
  BandTwiddles row_twiddles;
  BandTwiddles column_twiddles;
  Tile tile;
  Extremes* marks;  // Of that tile.

  __device__ __forceinline__ float2* own_row() { return lines + lane_index() * kLinePitch; }
  __device__ __forceinline__ float2* own_column() { return lines + lane_index(); }
};

__device__ __forceinline__ BandMemory& own_band() {
  return shared_memory<BandMemory>()[warp_index()];
}

__device__ __forceinline__ void prepare_twiddles(int bands) {
  own_band().row_twiddles.fill_for_rows();
  own_band().column_twiddles.fill_for_band(warp_index(), bands);
  __syncwarp();
}

// The index in the plane of sample `which`, or -1 for a zero.
__device__ __forceinline__ Index source_of(const Samples& samples, Index which, Index length,
                                           Border border) {
  return which < samples.count ? source_index(samples.first + which * samples.step, length, border)
                               : -1;
}

__device__ __forceinline__ const float* row_start(const Patch& patch, Index which) {
  const Index row = source_of(patch.rows, which, patch.height, patch.border);
  return row < 0 ? nullptr : patch.plane.at(0, row).data;
}

// Each thread names a row, null for zeros, and gets its transform. The warp reads the rows one by
// one, so that reads are coalesced. All rows have the columns of `patch`. The
// row's values are added to `seen`, unless that is null.
__device__ __forceinline__ void transform_rows(const float* row, const Patch& patch,
                                               Extremes* const& seen, Point (&x)[kBand]) {
  BandMemory& band = own_band();
  const Index left = source_of(patch.cols, lane_index(), patch.width, patch.border);
  const Index right = source_of(patch.cols, lane_index() + kBand, patch.width, patch.border);
  const Index left_offset = left * patch.plane.stride.col;
  const Index right_offset = right * patch.plane.stride.col;
  band.row_starts[lane_index()] = row;
  __syncwarp();
  FALTUNG_UNROLL
  for (int i = 0; i < kBand; ++i) {
    const float* start = band.row_starts[i];
    x[i] = {start != nullptr && left >= 0 ? __ldg(start + left_offset) : 0.0F,
            start != nullptr && right >= 0 ? __ldg(start + right_offset) : 0.0F};
  }
  store_band(x, band.own_column(), kLinePitch);
  __syncwarp();
  load_band(x, band.own_row(), 1);
  if (seen != nullptr) seen->add(x);
  forward_band(x, band.row_twiddles);
}

// The pass across bands, which splits x^(32 bands) - 1 into the bands' own moduli, or joins them.
template <int Bands, bool Inverse>
__device__ __forceinline__ void mix_bands() {
  BandMemory* memory = shared_memory<BandMemory>();
  FALTUNG_NO_UNROLL
  for (int row = warp_index(); row < kBand; row += Bands) {
    const int at = row * kLinePitch + lane_index();
    const auto load = [=](int j) {
      const Point value = point_of(memory[j].lines[at]);
      return Inverse ? swapped(value) : value;
    };
    const auto store = [=](int k, Point value) {
      memory[k].lines[at] = pair_of(Inverse ? swapped(value) : value);
    };
    dft<Bands, float>(load, store);
  }
}

template <bool Inverse, int Bands = kMaxBands>
__device__ __forceinline__ void mix_any_bands(int bands) {
  if constexpr (Bands > 1) {
    if (bands == Bands) {
      mix_bands<Bands, Inverse>();
    } else {
      mix_any_bands<Inverse, Bands - 1>(bands);
    }
  }
}

// Afterwards a thread may reuse its own column of its warp's lines.
__device__ __forceinline__ void forward_tile(const Patch& patch, Extremes* const& seen, int bands,
                                             Point (&x)[kBand]) {
  BandMemory& band = own_band();
  transform_rows(row_start(patch, thread_index()), patch, seen, x);
  store_band(x, band.own_row(), 1);
  __syncthreads();
  mix_any_bands<false>(bands);
  __syncthreads();
  load_band(x, band.own_column(), kLinePitch);
  forward_band(x, band.column_twiddles);
}

// Inverts a spectrum, and stores the outputs that are valid. Begins by writing its own column.
__device__ __forceinline__ void finish_tile(Point (&x)[kBand], int bands, const Tile& tile,
                                            Index channel, const Results& results) {
  BandMemory& band = own_band();
  inverse_band(x, band.column_twiddles);
  store_band(x, band.own_column(), kLinePitch);
  __syncthreads();
  mix_any_bands<true>(bands);
  __syncthreads();
  const int first_row = warp_index() * kBand;
  if (first_row >= tile.rows.count || tile.cols.count <= 0) return;
  load_band(x, band.own_row(), 1);
  inverse_band(x, band.row_twiddles);
  store_band(x, band.own_row(), 1);
  __syncwarp();

  const float scale = 1.0F / static_cast<float>(bands * kBand * kBand);
  const float bias = results.bias == nullptr ? 0.0F : results.bias[channel * results.bias_stride];
  const Planes<float> to =
      results.output.item(tile.image)
          .at(channel, tile.rows.first + first_row * tile.rows.step, tile.cols.first)
          .every(tile.rows.step, tile.cols.step);
  const int lane = lane_index();
  const int rows =
      static_cast<int>(tile.rows.count - first_row < kBand ? tile.rows.count - first_row : kBand);
  for (int row = 0; row < rows; ++row) {
    const float2 halves = band.own_column()[row * kLinePitch];
    if (lane < tile.cols.count) *to.at(0, row, lane).data = mul_add(halves.x, scale, bias);
    if (lane + kBand < tile.cols.count)
      *to.at(0, row, lane + kBand).data = mul_add(halves.y, scale, bias);
  }
}

}  // namespace faltung::cuda
