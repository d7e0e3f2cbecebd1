// The direct sum, for every problem and type. A block is one warp, with a tile of outputs.
//
// For each term it copies the tile's inputs and the taps to shared memory. A thread then sums a few
// adjacent pixels of one row, for a few output channels. It keeps the inputs under a run of taps in
// registers, so that each load serves many multiply-adds. Adjacent lanes have different rows, which
// start in different banks.
#pragma once

#include <cuda_pipeline_primitives.h>

#include <algorithm>

#include "cuda/kernels/tiles.cuh"

namespace faltung::cuda {

inline constexpr int kRunTaps = 8;
inline constexpr int kSummedTaps = 256;  // A running sum is moved once it has this many.
inline constexpr Index kOutside = std::numeric_limits<Index>::min();  // An offset, for a zero.

// The grid is [group][tile][block of output channels].
struct DirectArgs {
  Tiles tiles;
  Arrays arrays;
  int lane_rows;  // Of a tile. A power of two, up to 32.
  // Sizes in shared memory, in scalars.
  int input_pitch;
  int input_size;
  int tap_pitch;
  int tap_size;
  unsigned channel_blocks;
  unsigned tile_count;
  unsigned image_tiles;

  __device__ __forceinline__ unsigned tile_index() const {
    return blockIdx.x / channel_blocks % tile_count;
  }
  __device__ __forceinline__ unsigned group() const {
    return blockIdx.x / channel_blocks / tile_count;
  }
  __device__ __forceinline__ Index first_channel(int together) const {
    return group() * tiles.problem.out_channels + Index{blockIdx.x % channel_blocks} * together;
  }
};

template <class T>
struct DirectMemory {
  __device__ __forceinline__ explicit DirectMemory(const DirectArgs& args)
      : inputs(shared_memory<T>()),
        taps(inputs + args.input_size),
        col_offsets(reinterpret_cast<Index*>(taps + args.tap_size)) {}

  T* inputs;  // [row][col]
  T* taps;    // [row][col][output channel]
  Index* col_offsets;
};

// The taps of one phase, and the inputs that a tile meets through them, in the first channel.
struct Piece {
  __device__ __forceinline__ Piece(const DirectArgs& args, const Tile& tile, Index channel,
                                   Index term) {
    const Patch filter = args.tiles.filter(args.arrays, channel, term);
    inputs = args.tiles.input(args.arrays, tile, args.group(), term);
    size = {1, inputs.rows.count - tile.rows.count + 1, inputs.cols.count - tile.cols.count + 1};
    if (is_empty()) return;
    inside = inside_part(inputs.rows, inputs.height);
    taps = filter.plane.at(0, filter.rows.first, filter.cols.first)
               .every(size.rows > 1 ? filter.rows.step : 1, size.cols > 1 ? filter.cols.step : 1);
  }

  constexpr bool is_empty() const { return size.rows <= 0 || size.cols <= 0; }

  Patch inputs;
  Range inside;  // Of their rows.
  Planes<const std::byte> taps;
  Extents size;  // Of the taps.
};

// Of the columns of a patch, which all channels of a phase share.
template <class T>
__device__ __forceinline__ void list_offsets(const Patch& patch, const DirectMemory<T>& memory) {
  FALTUNG_NO_UNROLL
  for (int col = lane_index(); col < patch.cols.count; col += kWarp) {
    const Index source = patch.column(col);
    memory.col_offsets[col] = source < 0 ? kOutside : source * patch.plane.stride.col;
  }
}

// Calls copy(to, from, step, count) for runs of a lane's share of one channel's inputs, down the
// columns. `from` is null for zeros.
template <class Cell, class Copy>
__device__ __forceinline__ void for_each_column(const Piece& piece, Index plane,
                                                const Index* col_offsets, Cell* cells, int pitch,
                                                const Copy& copy) {
  const Patch& patch = piece.inputs;
  const auto rows = static_cast<int>(patch.rows.count);
  const auto first_inside = static_cast<int>(piece.inside.first);
  const Index step = patch.rows.safe_step() * patch.plane.stride.row;
  FALTUNG_NO_UNROLL
  for (int row = 0, count = 0; row < rows; row += count) {
    const bool inside = row == first_inside && piece.inside.count > 0;
    const bool zeros = !inside && patch.border == Border::zeros;
    count = inside ? static_cast<int>(piece.inside.count)
                   : (zeros ? (row < first_inside ? first_inside : rows) - row : 1);
    const Index source = zeros ? 0 : source_of(patch.rows, row, patch.height, patch.border);
    const std::byte* const start = patch.plane.at(plane, source).data;
    FALTUNG_NO_UNROLL
    for (int col = lane_index(); col < static_cast<int>(patch.cols.count); col += kWarp) {
      const Index offset = col_offsets[col];
      copy(cells + (row * pitch + col), zeros || offset == kOutside ? nullptr : start + offset,
           step, count);
    }
  }
}

// Values of the sums' own type go around the registers, and arrive with the next wait.
template <class T>
__device__ __forceinline__ void stage_inputs(const DirectArgs& args, const Piece& piece,
                                             Index plane, const DirectMemory<T>& memory) {
  const int pitch = args.input_pitch;
  const auto copy = [&](T* to, const std::byte* from, Index step, int count) {
    if (from == nullptr) {
      FALTUNG_UNROLL_SOME
      for (int row = 0; row < count; ++row) to[row * pitch] = 0;
      return;
    }
    with_stored(args.arrays.input_type, [&]<class Stored>(Stored) {
      FALTUNG_UNROLL_SOME
      for (int row = 0; row < count; ++row) {
        if constexpr (std::is_same_v<Stored, T>) {
          __pipeline_memcpy_async(to + row * pitch, from + row * step, sizeof(T));
        } else {
          to[row * pitch] = load_as<T, Stored>(from + row * step);
        }
      }
    });
  };
  for_each_column(piece, plane, memory.col_offsets, memory.inputs, pitch, copy);
  __pipeline_commit();
}

// `first` is the first output channel's. Channels past the last repeat it.
template <class T, int Channels>
__device__ __forceinline__ void stage_taps(const DirectArgs& args, Planes<const std::byte> first,
                                           Extents size, const DirectMemory<T>& memory) {
  const auto cols = static_cast<unsigned>(size.cols);
  FALTUNG_NO_UNROLL
  for (unsigned tap = lane_index(); tap < static_cast<unsigned>(size.rows) * cols; tap += kWarp) {
    const unsigned row = tap / cols;
    const unsigned col = tap - row * cols;
    T values[Channels];
    FALTUNG_UNROLL
    for (int channel = 0; channel < Channels; ++channel) {
      values[channel] = load_real<T>(
          args.arrays.weight_type,
          first.at(std::min(channel, static_cast<int>(size.channels) - 1), row, col).data);
    }
    T* const to = memory.taps + (row * args.tap_pitch + col * Channels);
    if constexpr (Channels == 1) {
      *to = values[0];
    } else {
      FALTUNG_UNROLL
      for (int at = 0; at < Channels; at += kVector<T>) store_vector(to + at, values + at);
    }
  }
}

// A run of `Taps` columns of the kernel, in each of its rows.
template <int Taps, class T, int Pixels, int Channels>
__device__ __forceinline__ void sum_run(const DirectArgs& args, const T* inputs, const T* taps,
                                        int rows, T (&sums)[Channels][Pixels]) {
  constexpr int kInputs = round_up(Pixels + Taps - 1, kVector<T>);
  constexpr int kWeights = round_up(Index{Taps} * Channels, kVector<T>);
  FALTUNG_NO_UNROLL
  for (; rows > 0; --rows, inputs += args.input_pitch, taps += args.tap_pitch) {
    T window[kInputs];
    T weights[kWeights];
    FALTUNG_UNROLL
    for (int at = 0; at < kInputs; at += kVector<T>) load_vector(window + at, inputs + at);
    FALTUNG_UNROLL
    for (int at = 0; at < Taps * Channels; ++at) {
      if (at % kVector<T> == 0) load_vector(weights + at, taps + at);
      FALTUNG_UNROLL
      for (int pixel = 0; pixel < Pixels; ++pixel) {
        T& sum = sums[at % Channels][pixel];
        sum = mul_add(weights[at], window[pixel + at / Channels], sum);
      }
    }
  }
}

template <int Taps = kRunTaps, class T, int Pixels, int Channels>
__device__ __forceinline__ void sum_any_run(const DirectArgs& args, const T* inputs, const T* taps,
                                            int rows, int cols, T (&sums)[Channels][Pixels]) {
  if (cols >= Taps) return sum_run<Taps>(args, inputs, taps, rows, sums);
  if constexpr (Taps > 1) sum_any_run<Taps - 1>(args, inputs, taps, rows, cols, sums);
}

// From shared memory, so that writes are coalesced.
template <class T>
__device__ __forceinline__ void store_plane(const Arrays& arrays, const Tile& tile, Index channel,
                                            const T* sums, int pitch, int width) {
  const Planes<std::byte> to = outputs_of(arrays, tile, channel);
  const T bias = arrays.bias_of<T>(channel);
  // A narrow tile's lanes take several rows at once.
  const int shift = __ffs(width < kWarp ? width : kWarp) - 1;
  const int first = lane_index() >> shift;
  const int turns =
      (static_cast<int>(tile.rows.count) - first + (kWarp >> shift) - 1) >> (5 - shift);
  const Index step = (kWarp >> shift) * to.stride.row;
  const int gap = (kWarp >> shift) * pitch;
  FALTUNG_NO_UNROLL
  for (int col = lane_index() & ((1 << shift) - 1);
       turns > 0 && col < static_cast<int>(tile.cols.count); col += kWarp) {
    std::byte* const start = to.at(0, first, col).data;
    const T* const from = sums + (first * pitch + col);
    with_stored(arrays.output_type, [&]<class Stored>(Stored) {
      FALTUNG_UNROLL_SOME
      for (int turn = 0; turn < turns; ++turn)
        store_as<Stored>(start + turn * step, from[turn * gap] + bias);
    });
  }
}

template <class T, int Pixels, int Channels>
__device__ __forceinline__ void sum_tile(const DirectArgs& args, const Tile& tile) {
  const Tiles& tiles = args.tiles;
  const DirectMemory<T> memory(args);
  const Index first_channel = args.first_channel(Channels);
  const Index channels =
      std::min<Index>(Channels, (args.group() + 1) * tiles.problem.out_channels - first_channel);
  T* const own = memory.inputs + (lane_index() % args.lane_rows * args.input_pitch +
                                  lane_index() / args.lane_rows * Pixels);
  T totals[Channels][Pixels] = {};
  T sums[Channels][Pixels] = {};
  const auto move_sums = [&] {
    FALTUNG_UNROLL
    for (int at = 0; at < Channels * Pixels; ++at) {
      totals[at / Pixels][at % Pixels] += sums[at / Pixels][at % Pixels];
      sums[at / Pixels][at % Pixels] = 0;
    }
  };
  int summed = 0;
  for (Index term = 0; term < tiles.terms(); term += tiles.in_channels) {
    const Piece piece(args, tile, first_channel, term);
    if (piece.is_empty()) continue;
    const Extents size{channels, piece.size.rows, piece.size.cols};
    list_offsets(piece.inputs, memory);
    for (Index plane = 0; plane < tiles.in_channels; ++plane) {
      __syncwarp();
      stage_inputs(args, piece, plane, memory);
      Planes<const std::byte> taps = piece.taps.at(plane);
      taps.stride.channel = args.arrays.weight.item_stride;
      stage_taps<T, Channels>(args, taps, size, memory);
      __pipeline_wait_prior(0);
      __syncwarp();
      const auto rows = static_cast<int>(size.rows);
      const auto cols = static_cast<int>(size.cols);
      FALTUNG_NO_UNROLL
      for (int col = 0; col < cols; col += kRunTaps)
        sum_any_run(args, own + col, memory.taps + col * Channels, rows, cols - col, sums);
      summed += rows * cols;
      if (summed < kSummedTaps) continue;
      move_sums();
      summed = 0;
    }
  }
  move_sums();
  FALTUNG_NO_UNROLL
  for (int channel = 0; channel < channels; ++channel) {
    __syncwarp();
    FALTUNG_UNROLL
    for (int each = 0; each < Channels; ++each) {
      if (each != channel) continue;
      FALTUNG_UNROLL
      for (int at = 0; at < Pixels; at += kVector<T>) store_vector(own + at, totals[each] + at);
    }
    __syncwarp();
    store_plane(args.arrays, tile, first_channel + channel, memory.inputs, args.input_pitch,
                kWarp / args.lane_rows * Pixels);
  }
}

// Left to itself, ptxas spills to fit more blocks on a multiprocessor.
template <class T, int Sums>
inline constexpr int kDirectBlocks = Sums * sizeof(T) <= 32 ? 16
                                                            : (Sums * sizeof(T) <= 64 ? 12 : 8);

template <class T, int Pixels, int Channels>
__global__ void __launch_bounds__(kWarp, kDirectBlocks<T, Pixels * Channels>)
    sum_directly(const DirectArgs args) {
  const Tile tile = args.tiles.at(args.tile_index());
  if (!tile.empty()) sum_tile<T, Pixels, Channels>(args, tile);
}

}  // namespace faltung::cuda
