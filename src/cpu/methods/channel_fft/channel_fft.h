// The fused tiled FFT, for layers with many channels. SIMD lanes run across channels.
//
// The spectra of all filters (outputs x inputs x frequencies) would take gigabytes, so they never
// exist whole. For a slab of overlap-save tiles:
//
//   1. Transform every input tile.
//   Then, for a block of output channels:
//   2. Transform the filters' rows. There are only as many as the kernel has.
//   3. For each frequency u of the rows: transform the filters' columns into a buffer that stays
//      in the cache, multiply and sum over input channels, and invert the columns.
//   4. Invert the rows, and store the valid part of each tile.
//
// This header has the sizes that the stages (channel_fft.cpp) and their cost model
// (channel_fft_cost.cpp) share.
#pragma once

#include <algorithm>
#include <memory>

#include "core/algorithm.h"
#include "core/workspace.h"
#include "cpu/cost/cost.h"
#include "cpu/fft/fft_recipe.h"
#include "cpu/io/planes.h"
#include "cpu/kernels/guard/scan.h"

namespace faltung::cpu {

// Sizes count complex vectors. u numbers the frequencies of a row, and v those of a column.
struct ChannelFftShape {
  TileGrid grid;
  FftRecipe row_fft;     // Half a tile's width: rows are real.
  FftRecipe column_fft;  // A tile's height.
  Index lanes;
  Index vector_bytes;  // Of a complex vector.
  Index channels;      // Input channels of a group, times tap phases.
  Index out_vectors;   // Of a group.
  Index tiles;         // Of the whole batch.
  Index line_points;   // FFTs take as many columns at once as make this many points.

  Index slab_tiles = 1;
  Index block_vectors = 1;   // Output vectors that share each read of the input spectra.
  Index block_channels = 1;  // Channels summed in registers; a multiple of `lanes`.
  Index blocks_each = 0;     // That a worker needs, to take whole ones; 0 for never.
  Index run_length = 1;      // Values of v that lie together in the input spectra.
  // Whether these bypass the caches, which they would overflow.
  bool uncached_inputs = false;
  bool uncached_outputs = false;
  bool uncached_filters = false;
  // Whether inputs go through planar rows, because they could not be transposed where they are.
  bool repacked = false;

  Index us() const { return row_fft.length; }
  Index vs() const { return column_fft.length; }
  Index band_length() const { return vs() / column_fft.bands; }
  Index channel_vectors() const { return ceil_div(channels, lanes); }
  Index blocks() const { return ceil_div(out_vectors, block_vectors); }
  Index columns_at_once() const { return std::max<Index>(1, line_points / vs()); }
  // Rows come from afar or go there, and longer runs are worth more than the first-level cache.
  Index rows_at_once() const { return std::clamp<Index>(4 * line_points / us(), 1, vs()); }

  // One block has too few values of u to share among many workers.
  Index blocks_at_once(int workers) const {
    constexpr Index kTasksPerWorker = 6;
    return workers == 1 ? 1 : std::min(blocks(), ceil_div(kTasksPerWorker * workers, us()));
  }

  // Workers that have enough blocks to take whole ones, from step 2 to step 4. If all do, those
  // spectra never pass between cores.
  Index owners(int workers) const {
    return blocks_each == 0 ? 0 : std::min<Index>(workers, blocks() / blocks_each);
  }

  // Shared: [u][channel block][run][channel vector][tile][v in the run]
  Index input_pitch() const { return odd(vs() * channel_vectors() * slab_tiles); }
  // Shared: [block][u][channel][out vector][kernel row]
  Index filter_row_pitch() const { return odd(channels * block_vectors * grid.rows.taps()); }
  // Shared: [block][out vector][tile][u][output row]
  Index output_pitch() const { return odd(grid.rows.tile_outputs()); }
  // A worker's: [u][v]
  Index plane_pitch() const { return odd(vs()); }
  // A worker's: [v in the band][out vector][channel in the block]
  Index filter_pitch() const { return odd(block_vectors * block_channels); }
  // A worker's: [v][out vector][tile]
  Index sum_pitch() const { return odd(block_vectors * slab_tiles); }
};

// `T` is the scalar type, or std::byte to count bytes alone.
template <class T>
struct ChannelFftBuffers {
  struct Worker {
    T* lines;
    T* work;
    T* plane;
    T* filters;
    T* sums;
  };

  ChannelFftBuffers(const ChannelFftShape& shape, std::size_t max_workspace, int workers,
                    std::byte* memory)
      : shape_(shape), memory_(memory) {
    Carver carver(memory);
    const Index blocks = std::max(shape.blocks_at_once(workers), shape.owners(workers));
    inputs = take(carver, shape.us() * shape.input_pitch());
    filter_rows = take(carver, blocks * shape.us() * shape.filter_row_pitch());
    outputs = take(carver, blocks * shape.block_vectors * shape.slab_tiles * shape.us() *
                               shape.output_pitch());
    peaks = carver.take<Peak>(shape.slab_tiles * shape.channel_vectors());
    Carver own;
    carve_worker(own);
    rooms_ = {carver.used(), own.used(), max_workspace};
    bytes = rooms_.bytes(workers);
  }

  Worker worker(int index) const {
    Carver carver(memory_ + rooms_.start(first_worker_ + index));
    return carve_worker(carver);
  }

  // For a worker that takes a block alone, as worker 0 of a team of its own.
  ChannelFftBuffers of_owner(int index) const {
    ChannelFftBuffers own = *this;
    const Index scalars = index * shape_.us() * 2 * shape_.lanes;
    own.filter_rows += scalars * shape_.filter_row_pitch();
    own.outputs += scalars * shape_.block_vectors * shape_.slab_tiles * shape_.output_pitch();
    own.first_worker_ = index;
    return own;
  }

  T* inputs;
  T* filter_rows;
  T* outputs;
  Peak* peaks;  // [tile][channel vector], and in the end each tile's own in its first.
  std::size_t bytes;

 private:
  T* take(Carver& carver, Index vectors) const {
    return carver.take<T>(vectors * (shape_.vector_bytes / static_cast<Index>(sizeof(T))));
  }

  Worker carve_worker(Carver& carver) const {
    const Index line_points =
        std::max(shape_.rows_at_once() * shape_.us(), shape_.columns_at_once() * shape_.vs());
    return {take(carver, line_points), take(carver, line_points),
            take(carver, shape_.us() * shape_.plane_pitch()),
            take(carver, shape_.band_length() * shape_.filter_pitch()),
            take(carver, shape_.vs() * shape_.sum_pitch())};
  }

  const ChannelFftShape& shape_;
  std::byte* memory_;
  Rooms rooms_;
  int first_worker_ = 0;
};

// For one worker.
inline std::size_t workspace_bytes(const ChannelFftShape& shape) {
  return ChannelFftBuffers<std::byte>(shape, 0, 1, nullptr).bytes;
}

// For tiles of this size, with the smallest slab and blocks. `tile_cols` is even.
ChannelFftShape channel_fft_shape(const Problem& problem, Index tile_rows, Index tile_cols);

std::unique_ptr<Executable> make_channel_fft(const Problem& problem, const ChannelFftShape& shape);

}  // namespace faltung::cpu
