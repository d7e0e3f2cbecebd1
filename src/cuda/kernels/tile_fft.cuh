// The 2D FFT of one tile by one block, which has a warp for each band of 32 rows. A tile is 64
// wide.
//
// A spectrum lives in registers: the thread in lane u of warp b holds band b of column u.
#pragma once

#include "cuda/kernels/marks.cuh"
#include "cuda/kernels/tiles.cuh"

namespace faltung::cuda {

inline constexpr int kTileCols = 2 * kBand;

// As many as the smallest card's shared memory holds.
template <class T>
inline constexpr int kMaxBands = sizeof(T) == 4 ? 8 : 5;
template <class T>
inline constexpr int kTileBlocks = sizeof(T) == 4 ? 2
                                                  : 1;  // That a multiprocessor's registers hold.

// Odd, so that lanes reach different banks whether they run along rows or along columns.
inline constexpr int kLinePitch = kBand + 1;

// Which of a round's, as plane_fft.cuh numbers them.
struct TileJob {
  unsigned tile;  // In the slab.
  unsigned filter;
  unsigned first_input;
};

// A warp's part of shared memory.
template <class T>
struct BandMemory {
  PairOf<T> lines[kBand * kLinePitch];  // [row][point]
  const std::byte* row_starts[kBand];
  BandTwiddles<T> row_twiddles;
  BandTwiddles<T> column_twiddles;
  Tile tile;  // These two take no registers here during the transforms.
  TileJob job;
  Mark inputs;  // These two are of the warp's rows, if they were asked for.
  unsigned largest;

  __device__ __forceinline__ PairOf<T>* own_row() { return lines + lane_index() * kLinePitch; }
  __device__ __forceinline__ PairOf<T>* own_column() { return lines + lane_index(); }
};

template <class T>
__device__ __forceinline__ BandMemory<T>& own_band() {
  return shared_memory<BandMemory<T>>()[warp_index()];
}

template <class T>
__device__ __forceinline__ void prepare_twiddles(int bands) {
  own_band<T>().row_twiddles.fill_for_rows();
  own_band<T>().column_twiddles.fill_for_band(warp_index(), bands);
  __syncwarp();
}

// These two are for after a barrier.
template <class T>
__device__ __forceinline__ Mark mark_of_block(int bands) {
  Mark all;
  FALTUNG_NO_UNROLL
  for (int band = 0; band < bands; ++band) all.add(shared_memory<BandMemory<T>>()[band].inputs);
  return all;
}
template <class T>
__device__ __forceinline__ unsigned largest_in_block(int bands) {
  unsigned all = 0;
  FALTUNG_NO_UNROLL
  for (int band = 0; band < bands; ++band)
    all = std::max(all, shared_memory<BandMemory<T>>()[band].largest);
  return all;
}

// The warp reads its rows one by one, so that reads are coalesced. Narrow ones have no right half.
template <class T, bool Narrow = false>
__device__ __forceinline__ void stage_rows(const Patch& patch) {
  BandMemory<T>& band = own_band<T>();
  const Index left = patch.column(lane_index());
  const Index right = Narrow ? -1 : patch.column(lane_index() + kBand);
  const Index left_offset = left * patch.plane.stride.col;
  const Index right_offset = right * patch.plane.stride.col;
  const auto read = [&]<class Stored>(Stored, int row) -> Complex<T> {
    const std::byte* start = band.row_starts[row];
    return {start != nullptr && left >= 0 ? load_as<T, Stored>(start + left_offset) : 0,
            start != nullptr && right >= 0 ? load_as<T, Stored>(start + right_offset) : 0};
  };
  if (patch.dtype == dtype_of<T>()) {
    Band<T> x;
    FALTUNG_UNROLL
    for (int row = 0; row < kBand; ++row) x[row] = read(T{}, row);
    return store_band(x, band.own_column(), kLinePitch);
  }
  with_stored(patch.dtype, [&](auto stored) {
    constexpr int kTogether = 4;
    FALTUNG_NO_UNROLL
    for (int first = 0; first < kBand; first += kTogether) {
      Complex<T> x[kTogether];
      FALTUNG_UNROLL
      for (int i = 0; i < kTogether; ++i) x[i] = read(stored, first + i);
      FALTUNG_UNROLL
      for (int i = 0; i < kTogether; ++i)
        band.own_column()[(first + i) * kLinePitch] = pair_of(x[i]);
    }
  });
}

// Each thread names a row, null for zeros, and gets its transform. All rows have the columns of
// `patch`.
template <bool Narrow = false, class T>
__device__ __forceinline__ void transform_rows(const std::byte* row, const Patch& patch,
                                               bool marking, Band<T>& x) {
  BandMemory<T>& band = own_band<T>();
  band.row_starts[lane_index()] = row;
  __syncwarp();
  stage_rows<T, Narrow>(patch);
  __syncwarp();
  load_band(x, band.own_row(), 1);
  if (marking) {
    const Mark mark = Mark::of_warp(x);
    if (lane_index() == 0) band.inputs = mark;
  }
  forward_band(x, band.row_twiddles);
}

// The pass across bands, which splits x^(32 bands) - 1 into the bands' own moduli, or joins them.
template <class T, int Bands, bool Inverse>
__device__ __forceinline__ void mix_bands() {
  BandMemory<T>* memory = shared_memory<BandMemory<T>>();
  FALTUNG_NO_UNROLL
  for (int row = warp_index(); row < kBand; row += Bands) {
    const int at = row * kLinePitch + lane_index();
    const auto load = [=](int j) {
      const Complex<T> value = point_of(memory[j].lines[at]);
      return Inverse ? swapped(value) : value;
    };
    const auto store = [=](int k, Complex<T> value) {
      memory[k].lines[at] = pair_of(Inverse ? swapped(value) : value);
    };
    dft<Bands, T>(load, store);
  }
}

template <class T, bool Inverse, int Bands = kMaxBands<T>>
__device__ __forceinline__ void mix_any_bands(int bands) {
  if constexpr (Bands > 1) {
    if (bands == Bands) {
      mix_bands<T, Bands, Inverse>();
    } else {
      mix_any_bands<T, Inverse, Bands - 1>(bands);
    }
  }
}

// Afterwards a thread may reuse its own column of its warp's lines.
template <class T>
__device__ __forceinline__ void forward_tile(const Patch& patch, bool marking, int bands,
                                             Band<T>& x) {
  BandMemory<T>& band = own_band<T>();
  transform_rows(patch.row_start(thread_index()), patch, marking, x);
  store_band(x, band.own_row(), 1);
  __syncthreads();
  mix_any_bands<T, false>(bands);
  __syncthreads();
  load_band(x, band.own_column(), kLinePitch);
  forward_band(x, band.column_twiddles);
}

template <class T>
__device__ __forceinline__ T inverse_scale(int bands) {
  return 1 / static_cast<T>(bands * kBand * kBand);
}

// Leaves the sums, over inverse_scale(), in each warp's lines. Begins by writing its own column.
// Sums that wrap around leave their errors in the others, so marking sees those too.
template <class T>
__device__ __forceinline__ void invert_tile(Band<T>& x, bool marking, int bands) {
  BandMemory<T>& band = own_band<T>();
  inverse_band(x, band.column_twiddles);
  store_band(x, band.own_column(), kLinePitch);
  __syncthreads();
  mix_any_bands<T, true>(bands);
  __syncthreads();
  if (!marking && warp_index() * kBand >= band.tile.rows.count) return;
  load_band(x, band.own_row(), 1);
  inverse_band(x, band.row_twiddles);
  store_band(x, band.own_row(), 1);
  if (!marking) return __syncwarp();
  const unsigned largest = largest_in_warp(x);
  if (lane_index() == 0) band.largest = largest;
  __syncthreads();
}

}  // namespace faltung::cuda
