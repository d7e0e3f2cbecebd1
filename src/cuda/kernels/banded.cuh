// The direct sum of half-precision inputs on tensor cores, for depthwise layers and their
// gradients. It has the tiles of direct.cuh, of 16 by 32 outputs.
//
// One row of the kernel is a banded matrix, B[k][n] = taps[k - n], and the rows of inputs that it
// meets are A. Products of halves are exact, and so are the taps: they are cut into as many halves
// as they need, which is one if they were halves before. Each row is summed from zero, since tensor
// cores truncate. A zero beside the band would spread a NaN, so a tile with one is summed plainly.
#pragma once

#include "cuda/kernels/direct.cuh"
#include "cuda/kernels/marks.cuh"
#include "cuda/kernels/mma.cuh"

namespace faltung::cuda {

inline constexpr int kBandedRows = 16;
inline constexpr int kBandedPixels = 16;  // Of a thread, where the tile is summed plainly.
inline constexpr int kBandedBlocks = 4;   // Of 8 outputs along a row.
inline constexpr int kBandParts = 5;      // Of 8 inputs, that 8 outputs meet through 32 taps.
// In words, which hold two inputs. The lanes of one load then reach all banks.
inline constexpr int kBandedPitch = 36;

// Over zeros. False if any is not finite.
template <bool Brain>
__device__ __forceinline__ bool stage_halves(const Piece& piece, Index plane,
                                             const DirectMemory<float>& memory) {
  constexpr unsigned kExponent = Brain ? 0x7F80 : 0x7C00;
  constexpr int kPitch = 2 * kBandedPitch;
  unsigned largest = 0;
  const auto copy = [&](std::uint16_t* to, const std::byte* from, Index step, int count) {
    FALTUNG_UNROLL_SOME
    for (int row = 0; row < (from == nullptr ? 0 : count); ++row) {
      const std::uint16_t bits = __ldg(reinterpret_cast<const std::uint16_t*>(from + row * step));
      to[row * kPitch] = bits;
      largest = std::max(largest, bits & kExponent);
    }
  };
  for_each_column(piece, plane, memory.col_offsets, reinterpret_cast<std::uint16_t*>(memory.inputs),
                  kPitch, copy);
  return !any_lane(largest == kExponent);
}

// The leading bits of a row's taps, one in each lane, as halves.
struct TapPart {
  unsigned bits;
  float unit;  // That they count in.
};

// Takes them from `tap`. `largest` is the row's, as size_bits() gives it.
template <bool Brain>
__device__ __forceinline__ TapPart take_part(float& tap, unsigned largest) {
  const unsigned bits = __float_as_uint(tap);
  // The largest has an exponent of 14. A tap too far below it waits for a later part.
  const unsigned floor = (largest >> 23) - (Brain ? 0 : 29);
  const unsigned size = bits & 0x7FFFFFFF;
  const bool taken = size >> 23 > (Brain ? 0 : floor);
  if (taken) tap -= __uint_as_float(bits & (Brain ? 0xFFFF0000 : 0xFFFFE000));
  if constexpr (Brain) {
    return {taken ? bits >> 16 : 0, 1};
  } else {
    return {taken ? (bits >> 16 & 0x8000) | ((size >> 13) - (floor << 10)) : 0,
            __uint_as_float((floor + 15) << 23)};
  }
}

// `inputs` is a thread's first word of A.
template <bool Brain>
__device__ __forceinline__ void add_banded(const unsigned* inputs, TapPart part, int parts,
                                           int blocks, float (&totals)[kBandedBlocks][4]) {
  const unsigned next = __shfl_sync(kAllLanes, part.bits, (lane_index() + 1) % kWarp);
  const unsigned pair = part.bits | next << 16;  // The last lane's wraps around to tap 0.
  unsigned band[kBandParts + 2] = {};            // With zeros on either side.
  FALTUNG_UNROLL
  for (int i = 0; i < kBandParts; ++i) {
    const int tap = 8 * i + 2 * mma_place() - mma_line();
    const unsigned mask =
        (tap >= 0 && tap < kWarp ? 0xFFFF : 0) | (tap >= -1 && tap < kWarp - 1 ? 0xFFFF0000 : 0);
    band[i + 1] = __shfl_sync(kAllLanes, pair, tap & (kWarp - 1)) & mask;
  }
  float sums[kBandedBlocks][4] = {};
  FALTUNG_UNROLL
  for (int step = 0; step < 4; ++step) {
    if (2 * step >= blocks + parts - 1) break;
    const unsigned* const from = inputs + 8 * step;
    const unsigned a[] = {from[0], from[8 * kBandedPitch], from[4], from[8 * kBandedPitch + 4]};
    FALTUNG_UNROLL
    for (int block = 0; block < kBandedBlocks; ++block) {
      const int i = 2 * step - block;
      if (i >= -1 && i < kBandParts && i < parts && block < blocks)
        multiply_halves<Brain>(sums[block], a, {band[i + 1], band[i + 2]});
    }
  }
  FALTUNG_UNROLL
  for (int at = 0; at < 4 * kBandedBlocks; ++at)
    totals[at / 4][at % 4] = mul_add(part.unit, sums[at / 4][at % 4], totals[at / 4][at % 4]);
}

// False if the taps are not finite, or near an end of their range.
template <bool Brain>
__device__ __forceinline__ bool add_piece(Planes<const std::byte> taps, Extents size, int blocks,
                                          const DirectMemory<float>& memory,
                                          float (&totals)[kBandedBlocks][4]) {
  constexpr unsigned kLeast = 40U << 23;
  constexpr unsigned kMost = 220U << 23;
  const auto rows = static_cast<int>(size.rows);
  const int parts = (static_cast<int>(size.cols) + 14) / 8;
  const auto tap_of = [&](int row) {
    return row < rows && lane_index() < size.cols
               ? load_as<float, float>(taps.at(0, row, lane_index()).data)
               : 0.0F;
  };
  const unsigned* inputs =
      reinterpret_cast<const unsigned*>(memory.inputs) + mma_line() * kBandedPitch + mma_place();
  float next = tap_of(0);
  FALTUNG_NO_UNROLL
  for (int row = 0; row < rows; ++row, inputs += kBandedPitch) {
    float tap = next;
    next = tap_of(row + 1);
    FALTUNG_NO_UNROLL
    for (unsigned largest = 0; (largest = __reduce_max_sync(kAllLanes, size_bits(tap))) != 0;) {
      if (largest < kLeast || largest > kMost) return false;
      add_banded<Brain>(inputs, take_part<Brain>(tap, largest), parts, blocks, totals);
    }
  }
  return true;
}

// False if the tile must be summed plainly.
template <bool Brain>
__device__ __forceinline__ bool sum_banded_tile(const DirectArgs& args, const Tile& tile) {
  const Tiles& tiles = args.tiles;
  const DirectMemory<float> memory(args);
  const Index channel = args.first_channel(1);
  const int blocks = (static_cast<int>(tile.cols.count) + 7) / 8;
  float totals[kBandedBlocks][4] = {};
  for (Index term = 0; term < tiles.terms(); term += tiles.in_channels) {
    const Piece piece(args, tile, channel, term);
    if (piece.is_empty()) continue;
    __syncwarp();
    list_offsets(piece.inputs, memory);
    // What lies beside the inputs meets zeros, and so must be finite.
    const float zeros[kVector<float>] = {};
    for (int at = lane_index(); at < piece.inputs.rows.count * kBandedPitch / kVector<float>;
         at += kWarp)
      store_vector(memory.inputs + at * kVector<float>, zeros);
    for (Index plane = 0; plane < tiles.in_channels; ++plane) {
      __syncwarp();
      if (!stage_halves<Brain>(piece, plane, memory)) return false;
      __syncwarp();
      if (!add_piece<Brain>(piece.taps.at(plane), piece.size, blocks, memory, totals)) return false;
    }
  }
  __syncwarp();
  FALTUNG_UNROLL
  for (int at = 0; at < 2 * kBandedBlocks; ++at) {
    float* const to = memory.inputs + (mma_line() + at % 2 * 8) * kBandedPitch + at / 2 * 8;
    const float* const pair = totals[at / 2] + at % 2 * 2;
    reinterpret_cast<float2*>(to)[mma_place()] = make_float2(pair[0], pair[1]);
  }
  __syncwarp();
  store_plane(args.arrays, tile, channel, memory.inputs, kBandedPitch, 8 * kBandedBlocks);
  return true;
}

static __global__ void __launch_bounds__(kWarp, 12) sum_banded(const DirectArgs args) {
  const Tile tile = args.tiles.at(args.tile_index());
  if (tile.empty() ||
      (args.arrays.input_type == DType::bfloat16 ? sum_banded_tile<true>(args, tile)
                                                 : sum_banded_tile<false>(args, tile)))
    return;
  __syncwarp();
  sum_tile<float, kBandedPixels, 1>(args, tile);
}

}  // namespace faltung::cuda
