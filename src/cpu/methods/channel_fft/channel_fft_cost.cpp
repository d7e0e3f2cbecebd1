// Chooses the tile, slab and block sizes of the fused tiled FFT.
#include <algorithm>
#include <utility>
#include <vector>

#include "cpu/fft/fft_tiles.h"
#include "cpu/kernels/fft/channel_product.h"
#include "cpu/methods/channel_fft/channel_fft.h"
#include "cpu/methods/methods.h"
#include "runtime/message.h"

namespace faltung::cpu {
namespace {

constexpr std::size_t kOffered = 6;

// Beyond this the filters' transforms are already a small share, and the arena stays modest.
constexpr Index kMaxSlabBytes = Index{128} << 20;

std::pair<FftAxis, FftAxis> axes_of(const Problem& problem) {
  // A longer kernel goes in pieces, so that tiles still give more outputs than they overlap.
  const Phases rows(problem.rows, 3 * kMaxFftLength / 4);
  const Phases cols(problem.cols, 3 * kMaxFftLength / 2);
  return {{rows, 1, rows.shared_zeros(problem.border), true},
          {cols, 2, cols.shared_zeros(problem.border), true}};
}

// Of the spectra that all workers share.
struct SharedBytes {
  explicit SharedBytes(const ChannelFftShape& shape)
      : inputs(of(shape, shape.input_pitch())),
        filters(of(shape, shape.filter_row_pitch())),
        outputs(of(shape, shape.sum_pitch() * shape.output_pitch())) {}

  static double of(const ChannelFftShape& shape, Index pitch) {
    return real(shape.vector_bytes) * real(shape.us()) * real(pitch);
  }
  double all() const { return inputs + filters + outputs; }

  double inputs;
  double filters;
  double outputs;
};

class Model : public Machine {
 public:
  using Machine::Machine;

  ChannelFftShape smallest_shape(const AxisChoice& rows, const AxisChoice& cols) const {
    const Index vector_bytes = 2 * lanes * scalar_bytes;
    const TileGrid grid{rows.tiling, cols.tiling, problem.batch, problem.in_channels};
    return {
        .grid = grid,
        .row_fft = cols.fft,
        .column_fft = rows.fft,
        .lanes = lanes,
        .vector_bytes = vector_bytes,
        .channels = grid.channels(),
        .out_vectors = ceil_div(problem.out_channels, lanes),
        .tiles = grid.tiles(),
        .line_points = cache.l1 * 2 / 3 / vector_bytes,
        .block_channels = lanes,
        .repacked = problem.input_packing == Packing::planar &&
                    (grid.cols.inputs_of({}, 0).step > 1 || 2 * problem.in_channels <= lanes),
    };
  }

  // The best slab and blocks for one tile size.
  Shortlist<ChannelFftShape>::Entry blocked(ChannelFftShape shape) const {
    Shortlist<ChannelFftShape> best(1, problem.max_workspace);
    if (workspace_bytes(shape) > problem.max_workspace / 2) {
      best.consider(shape, work(shape), workspace_bytes(shape));
    }
    const Index tile_bytes = shape.us() * shape.vs() * shape.channel_vectors() * shape.vector_bytes;
    for (const Index vectors : {1, 2}) {
      if (vectors > shape.out_vectors) break;
      shape.block_vectors = vectors;
      shape.slab_tiles = 1;
      set_block_channels(shape);
      const Index most = most_tiles(shape, std::max<Index>(1, kMaxSlabBytes / tile_bytes));
      const Index cached = cache.l3 / 3 / tile_bytes;
      const Index sums_cached = cache.l2 / 3 / (shape.vs() * vectors * shape.vector_bytes);
      Index previous = 0;
      for (const Index tiles :
           {most, std::max(cached, sums_cached), std::min(cached, sums_cached)}) {
        shape.slab_tiles = even_part(shape.tiles, std::clamp<Index>(tiles, 1, most));
        if (std::exchange(previous, shape.slab_tiles) == shape.slab_tiles) continue;
        set_block_channels(shape);
        set_caching(shape);
        best.consider(shape, work(shape), workspace_bytes(shape));
      }
    }
    return best.entries().front();
  }

  double flops(const ChannelFftShape& shape) const {
    const FftRecipe& rows = shape.row_fft;
    const FftRecipe& columns = shape.column_fft;
    const double tiles = real(shape.tiles);
    const double filters = real(shape.out_vectors) * real(shape.channels);
    const double for_each_u =
        tiles * real(shape.channel_vectors() * shape.vs()) * (rows.flops + columns.flops) +
        slabs(shape) * filters *
            (real(shape.grid.rows.taps()) * rows.short_flops +
             real(shape.vs()) * columns.short_flops) +
        tiles * filters * real(shape.vs()) * 8 +
        tiles * real(shape.out_vectors) *
            (real(shape.vs()) * columns.flops + real(shape.grid.rows.tile_outputs()) * rows.flops);
    return real(problem.groups * lanes) * real(shape.us()) * for_each_u;
  }

 private:
  static double slabs(const ChannelFftShape& shape) {
    return real(ceil_div(shape.tiles, shape.slab_tiles));
  }

  Work work(const ChannelFftShape& shape) const {
    // All of the shared spectra, which a worker never finds in its own cache.
    const double spectra = SharedBytes(shape).all() + real(cache.l2) / 2;
    const double groups = real(problem.groups);
    const double tiles = groups * real(shape.tiles);
    const double rounds = groups * slabs(shape) * real(shape.blocks());
    const double vectors = groups * slabs(shape) * real(shape.out_vectors);
    Work all;
    all.add_stage(input_work(shape, spectra), tiles * real(shape.channel_vectors()),
                  groups * slabs(shape));
    all.add_stage(filter_row_work(shape, spectra), vectors * real(shape.channels), rounds);
    all.add_stage(column_work(shape, spectra), vectors * real(shape.us()), rounds);
    all.add_stage(output_work(shape, spectra), tiles * real(shape.out_vectors), rounds);
    return all;
  }

  static void add_writes(Work& work, double bytes, bool uncached, double spectra) {
    uncached ? work.add(Unit::uncached_line, bytes / kCacheLine) : work.add_traffic(bytes, spectra);
  }

  // For one tile and one vector of channels.
  Work input_work(const ChannelFftShape& shape, double spectra) const {
    const double points = real(shape.us() * shape.vs());
    const double bytes = points * real(shape.vector_bytes);
    const Index together = std::min(lanes, problem.in_channels);
    Work work;
    work.add(transfer({Transfer::Array::input,
                       {together, shape.vs(), 2 * shape.us()},
                       shape.repacked ? Packing::planar : Packing::channels_last,
                       shape.grid.cols.inputs_of({}, 0).step,
                       1,
                       true}),
             real(shape.channels) / real(together * shape.channel_vectors()));
    if (shape.repacked) work.add(Unit::transposing_copy, 2 * points);
    if (shape.repacked || shape.channels < lanes) work.add(Unit::vector_copy, 2 * points);
    work.add(Unit::fft, points * (shape.row_fft.cycles + shape.column_fft.cycles));
    work.add(Unit::vector_copy, 2 * points);
    work.add_traffic(2 * bytes, bytes);
    add_writes(work, bytes, shape.uncached_inputs, spectra);
    work.add(Unit::call, 6 + 5 * points / real(shape.line_points) + real(shape.us()) / 8);
    return work;
  }

  // For one input channel and one vector of outputs.
  Work filter_row_work(const ChannelFftShape& shape, double spectra) const {
    const TileGrid& grid = shape.grid;
    const double points = real(grid.rows.taps() * shape.us());
    Work work =
        transfer({Transfer::Array::weight,
                  {std::min(lanes, problem.out_channels), grid.rows.taps(), grid.cols.taps()},
                  Packing::channels_last,
                  grid.cols.taps_of(0).step});
    work.add(Unit::short_fft, points * shape.row_fft.short_cycles);
    add_writes(work, points * real(shape.vector_bytes), shape.uncached_filters, spectra);
    work.add(Unit::call, real(2 + shape.row_fft.bands));
    return work;
  }

  // What a worker keeps coming back to in stage 3, and what passes through meanwhile.
  static double column_working_set(const ChannelFftShape& shape) {
    const Index inputs =
        shape.band_length() * shape.block_channels / shape.lanes * shape.slab_tiles;
    const Index filter_rows =
        2 * shape.block_channels * shape.block_vectors * shape.grid.rows.taps();
    return real(shape.vector_bytes) *
           real(shape.vs() * shape.sum_pitch() + shape.band_length() * shape.filter_pitch() +
                inputs + filter_rows);
  }

  // For one value of u and one vector of outputs.
  Work column_work(const ChannelFftShape& shape, double spectra) const {
    const double bytes = real(shape.vector_bytes);
    const double filters = real(shape.channels) * real(shape.vs());
    const double blocks = real(ceil_div(shape.channels, shape.block_channels));
    const double tiles = real(shape.tiles) / slabs(shape);
    const double groups = real(product_.groups_of(shape.slab_tiles));
    const double sums = tiles * real(shape.vs());
    Work work;
    work.add(Unit::short_fft, filters * shape.column_fft.short_cycles);
    // A group of few tiles waits for its sums.
    work.add(Unit::product_sum, filters * std::max(3 * multiply_add * tiles + groups, 9 * groups));
    work.add(Unit::sum_end, blocks * real(shape.vs()) * (2 * tiles + 3 * groups));
    work.add(Unit::fft, sums * shape.column_fft.cycles);
    work.add_traffic((2 * filters + 2 * blocks * sums) * bytes, column_working_set(shape));
    const double inputs = sums * real(shape.channel_vectors()) / real(shape.block_vectors) +
                          real(shape.channels * shape.grid.rows.taps());
    work.add(Unit::prefetched_line,
             inputs * bytes / kCacheLine * (0.3 + miss_rate(spectra, cache.l3)));
    add_writes(work, tiles * real(shape.grid.rows.tile_outputs()) * bytes, shape.uncached_outputs,
               spectra);
    work.add(Unit::call, 2 + 2 * blocks * real(shape.column_fft.bands));
    return work;
  }

  // For one tile and one vector of outputs.
  Work output_work(const ChannelFftShape& shape, double spectra) const {
    const TileGrid& grid = shape.grid;
    const double points = real(grid.rows.tile_outputs() * shape.us());
    Work work = transfer({Transfer::Array::output,
                          {std::min(lanes, problem.out_channels), grid.rows.tile_outputs(),
                           grid.cols.tile_outputs()},
                          Packing::channels_last,
                          grid.cols.outputs_of(0).step,
                          1,
                          true});
    work.add(Unit::fft, points * shape.row_fft.cycles);
    work.add(Unit::vector_copy, 2 * points);
    work.add_traffic(points * real(shape.vector_bytes), spectra);
    work.add(Unit::call, 4 + 6 * real(ceil_div(grid.rows.tile_outputs(), shape.rows_at_once())));
    return work;
  }

  // Longer sums in registers would lose accuracy, and shorter ones spend more on their ends.
  void set_block_channels(ChannelFftShape& shape) const {
    shape.block_channels = round_up(std::min<Index>(shape.channels, 32), lanes);
    if (miss_rate(column_working_set(shape), cache.l2) > 0) {
      shape.block_channels = round_up(std::min<Index>(shape.channels, 16), lanes);
    }
  }

  // The arrays pass through the last cache too, and other cores have their share of it.
  void set_caching(ChannelFftShape& shape) const {
    const SharedBytes bytes(shape);
    const bool overflow = bytes.all() > real(cache.l3 / 3);
    shape.uncached_inputs = overflow;
    // Memory takes single lines at a quarter of its speed.
    constexpr Index kShortestRun = 4;
    shape.run_length = overflow ? std::min(kShortestRun, shape.band_length()) : 1;
    while (shape.band_length() % shape.run_length != 0) ++shape.run_length;
    // These are written in short runs over lines that other cores have just read.
    shape.uncached_filters = bytes.filters > real(2 * cache.l2);
    shape.uncached_outputs = overflow && bytes.outputs > real(cache.l2);
    // With fewer, a slow core would keep the others waiting longer than sharing costs.
    constexpr Index kBlocksEach = 4;
    const std::size_t room = std::min<std::size_t>(problem.max_workspace, kMaxSlabBytes);
    const bool roomy = 8 * (bytes.filters + bytes.outputs) <= static_cast<double>(room);
    shape.blocks_each = roomy ? kBlocksEach : 0;
  }

  // The largest slab, up to `most`, that fits the workspace; 1 if none does.
  Index most_tiles(ChannelFftShape shape, Index most) const {
    shape.slab_tiles = std::min(most, shape.tiles);
    for (;;) {
      const std::size_t bytes = workspace_bytes(shape);
      if (bytes <= problem.max_workspace || shape.slab_tiles == 1) return shape.slab_tiles;
      const double share = static_cast<double>(problem.max_workspace) / static_cast<double>(bytes);
      shape.slab_tiles = std::clamp<Index>(static_cast<Index>(share * real(shape.slab_tiles)), 1,
                                           shape.slab_tiles - 1);
    }
  }

  ProductKernels<float> product_ = product_kernels<float>();
};

}  // namespace

ChannelFftShape channel_fft_shape(const Problem& problem, Index tile_rows, Index tile_cols) {
  const auto [rows, cols] = axes_of(problem);
  return Model(problem).smallest_shape(rows.choice(tile_rows), cols.choice(tile_cols));
}

Offer offer_channel_fft(const Problem& problem) {
  const auto [rows, cols] = axes_of(problem);
  const Model model(problem);
  if (problem.in_channels * problem.out_channels == 1 &&
      rows.phases.tap_phases() * cols.phases.tap_phases() == 1) {
    return {{}, "a group has only one filter"};
  }
  Shortlist<ChannelFftShape> best(kOffered, problem.max_workspace);
  search_tiles(rows.choices(), cols.choices(),
               [&](const AxisChoice& height, const AxisChoice& width) {
                 const auto entry = model.blocked(model.smallest_shape(height, width));
                 return best.consider(entry.shape, entry.work, entry.bytes);
               });
  Offer offer;
  best.add_to(offer, [&](const ChannelFftShape& shape) -> Candidate {
    return {.detail = message("lanes across channels, tiles of ", shape.vs(), "x", 2 * shape.us(),
                              ", ", shape.slab_tiles, " at a time, ",
                              shape.block_vectors * shape.lanes, " outputs a pass"),
            .flops = model.flops(shape),
            .build = [problem, shape] { return make_channel_fft(problem, shape); }};
  });
  return offer;
}

}  // namespace faltung::cpu
