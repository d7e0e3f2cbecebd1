// Chooses the tile, slab and block sizes of the fused tiled FFT.
#include <algorithm>
#include <limits>
#include <utility>
#include <vector>

#include "cpu/algorithms/algorithms.h"
#include "cpu/algorithms/channel_fft.h"
#include "cpu/algorithms/cost.h"
#include "cpu/kernels/spectrum.h"
#include "runtime/message.h"

namespace faltung::cpu {
namespace {

constexpr std::size_t kOffered = 6;

// Beyond this the filters' transforms are already a small share, and the arena stays modest.
constexpr Index kMaxSlabBytes = Index{128} << 20;

// A tile this many kernels long loses little to its overlap, and longer ones only cost more.
constexpr Index kMaxTileInKernels = 16;

constexpr double real(Index count) { return static_cast<double>(count); }

// One choice of tile length, with what follows from it.
struct AxisChoice {
  AxisTiling tiling;
  FftRecipe fft;
};

AxisChoice row_choice(const Problem& problem, Index length) {
  const Phases phases(problem.rows);
  return {AxisTiling(phases, length), fft_recipe(length, phases.taps())};
}

AxisChoice col_choice(const Problem& problem, Index length) {
  const Phases phases(problem.cols);
  return {AxisTiling(phases, length), fft_recipe(length / 2, std::min(phases.taps(), length / 2))};
}

// Tiles are `factor` times an FFT's length. One that is much longer than its count needs is left
// out.
std::vector<AxisChoice> axis_choices(const Problem& problem, const Axis& axis, Index factor,
                                     AxisChoice (*choice)(const Problem&, Index)) {
  const Phases phases(axis);
  const Index taps = phases.taps();
  std::vector<AxisChoice> choices;
  for (const Index fft_length : fft_lengths()) {
    const Index length = factor * fft_length;
    if (length < taps) continue;
    if (length > kMaxTileInKernels * std::max<Index>(taps, 4)) break;
    const Index needed = AxisTiling(phases, length).tile_outputs() + taps - 1;
    if (choices.empty() || 5 * length <= 6 * needed + 5) choices.push_back(choice(problem, length));
  }
  return choices;
}

class Model {
 public:
  explicit Model(const Problem& problem)
      : problem_(problem), scalar_bytes_(static_cast<Index>(size_of(problem.compute_type()))) {
    const auto read = [&](const auto& kernels) {
      lanes_ = kernels.lanes;
      product_tiles_ = kernels.product_tiles;
    };
    scalar_bytes_ == 4 ? read(spectrum_kernels<float>()) : read(spectrum_kernels<double>());
  }

  ChannelFftShape smallest_shape(const AxisChoice& rows, const AxisChoice& cols) const {
    const Index vector_bytes = 2 * lanes_ * scalar_bytes_;
    return {
        .rows = rows.tiling,
        .cols = cols.tiling,
        .row_fft = cols.fft,
        .column_fft = rows.fft,
        .lanes = lanes_,
        .vector_bytes = vector_bytes,
        .channels = problem_.in_channels * rows.tiling.tap_phases() * cols.tiling.tap_phases(),
        .out_vectors = ceil_div(problem_.out_channels, lanes_),
        .tiles = std::max<Index>(1, problem_.batch) * rows.tiling.tiles() * cols.tiling.tiles(),
        .line_points = caches_.l1 * 2 / 3 / vector_bytes,
        .block_channels = lanes_,
    };
  }

  struct Priced {
    ChannelFftShape shape;
    double cycles;
    std::size_t bytes;
  };

  // Fitting the workspace comes first, then speed.
  bool better(const Priced& a, const Priced& b) const {
    const std::size_t limit = problem_.max_workspace;
    if (a.bytes > limit || b.bytes > limit) return a.bytes < b.bytes;
    return a.cycles < b.cycles;
  }

  // The best slab and blocks for one tile size.
  Priced best_blocking(const AxisChoice& rows, const AxisChoice& cols) const {
    ChannelFftShape shape = smallest_shape(rows, cols);
    Priced best{shape, std::numeric_limits<double>::infinity(), workspace_bytes(shape, 1)};
    const Index tile_bytes = shape.us() * shape.vs() * shape.channel_vectors() * shape.vector_bytes;
    for (const Index vectors : {1, 2}) {
      if (vectors > shape.out_vectors) break;
      shape.block_vectors = vectors;
      shape.slab_tiles = 1;
      set_block_channels(shape);
      const Index most = most_tiles(shape, std::max<Index>(1, kMaxSlabBytes / tile_bytes));
      const Index cached = caches_.l3 / 2 / tile_bytes;
      const Index sums_cached = caches_.l2 / 3 / (shape.vs() * vectors * shape.vector_bytes);
      Index previous = 0;
      for (const Index tiles :
           {most, std::max(cached, sums_cached), std::min(cached, sums_cached)}) {
        shape.slab_tiles = even_part(shape.tiles, std::clamp<Index>(tiles, 1, most));
        if (std::exchange(previous, shape.slab_tiles) == shape.slab_tiles) continue;
        set_block_channels(shape);
        shape.uncached_inputs = shape.slab_tiles * tile_bytes > caches_.l3;
        const Priced priced{shape, cycles(shape), workspace_bytes(shape, 1)};
        if (better(priced, best)) best = priced;
      }
    }
    if (best.cycles == std::numeric_limits<double>::infinity()) best.cycles = cycles(best.shape);
    return best;
  }

  double cycles(const ChannelFftShape& shape) const {
    const Counts n(shape);
    const double spectra = real(shape.us()) * real(shape.input_pitch() + shape.filter_row_pitch() +
                                                   shape.sum_pitch() * shape.output_pitch());
    const double bytes = real(shape.vector_bytes);
    const Waits waits{miss_rate(spectra * bytes, caches_.l3) * kMemoryCyclesPerByte * bytes,
                      12 * miss_rate(n.frequencies * bytes, caches_.l2)};
    const double stages = n.slabs * real(1 + 3 * shape.blocks()) * kStageCycles;
    return real(problem_.groups) *
           (input_cycles(shape, n, waits) + filter_row_cycles(shape, n, waits) +
            column_cycles(shape, n, waits) + output_cycles(shape, n, waits) + stages);
  }

  double flops(const ChannelFftShape& shape) const {
    const Counts n(shape);
    const FftRecipe& rows = shape.row_fft;
    const FftRecipe& columns = shape.column_fft;
    const double in_each_lane =
        n.input_points * (rows.flops + columns.flops) +
        n.filter_rows * real(shape.us()) * rows.short_flops +
        n.filters * n.frequencies * (columns.short_flops + 8 * real(shape.tiles) / n.slabs) +
        n.output_columns *
            (real(shape.vs()) * columns.flops + real(shape.rows.tile_outputs()) * rows.flops);
    return real(problem_.groups * lanes_) * in_each_lane;
  }

 private:
  // For one group, counting a vector of channels as one.
  struct Counts {
    explicit Counts(const ChannelFftShape& shape)
        : slabs(real(ceil_div(shape.tiles, shape.slab_tiles))),
          frequencies(real(shape.us() * shape.vs())),
          input_points(real(shape.tiles) * real(shape.channel_vectors()) * frequencies),
          filters(slabs * real(shape.out_vectors) * real(shape.channels)),
          filter_rows(filters * real(shape.rows.taps())),
          output_columns(real(shape.tiles) * real(shape.out_vectors) * real(shape.us())) {}

    double slabs;
    double frequencies;
    double input_points;
    double filters;  // Each is transformed again for each slab.
    double filter_rows;
    double output_columns;
  };

  // Cycles spent waiting for a complex vector of the shared spectra, and of a worker's plane.
  struct Waits {
    double spectra;
    double plane;
  };

  // Waiting for a complex vector's worth of a user's array, read or written in short runs.
  static constexpr double kArrayWait = 12;

  double input_cycles(const ChannelFftShape& shape, const Counts& n, const Waits& waits) const {
    const double load = 2 * copy_cycles(problem_.input_packing, Packing::channels_last,
                                        shape.cols.inputs_of({}, 0).step, lanes_);
    const double each_point = load + kArrayWait + shape.row_fft.cycles + shape.column_fft.cycles +
                              waits.plane + waits.spectra;
    return n.input_points * (each_point + 12 * kCallCycles / n.frequencies);
  }

  double filter_row_cycles(const ChannelFftShape& shape, const Counts& n,
                           const Waits& waits) const {
    const bool transposable = shape.cols.taps() >= 4 && shape.cols.tap_phases() == 1;
    const double load = real(shape.cols.taps()) * (transposable ? 5 : 1.5 * real(lanes_));
    const double transform = real(shape.us()) * (shape.row_fft.short_cycles + 3 + waits.spectra);
    return n.filter_rows * (load + transform) +
           n.filters * real(3 + shape.row_fft.bands) * kCallCycles;
  }

  // What a worker keeps coming back to in stage 3, and what passes through meanwhile.
  static double column_working_set(const ChannelFftShape& shape) {
    const Index inputs =
        shape.band_length() * shape.block_channels / shape.lanes * shape.slab_tiles;
    const Index filter_rows = 2 * shape.block_channels * shape.block_vectors * shape.rows.taps();
    return real(shape.vector_bytes) *
           real(shape.vs() * shape.sum_pitch() + shape.band_length() * shape.filter_pitch() +
                inputs + filter_rows);
  }

  double column_cycles(const ChannelFftShape& shape, const Counts& n, const Waits& waits) const {
    const double channels = real(std::min(shape.channels, shape.block_channels));
    const double transform = 1.2 * shape.column_fft.short_cycles +
                             2 * kCallCycles / (channels * real(shape.band_length()));
    // A group of few tiles is bound by its loads, not by its multiply-adds.
    const double groups = real(ceil_div(shape.slab_tiles, product_tiles_));
    const double tiles = real(shape.tiles) / n.slabs / groups;
    const double product =
        groups *
        (std::max(4.3 * multiply_add_cycles() * tiles, 2.5 + 1.5 * tiles) + (8 + tiles) / channels);
    const double crowding = 1 + 0.3 * miss_rate(column_working_set(shape), caches_.l2);
    constexpr double kUnhidden = 0.15;  // Prefetching hides the rest of the wait for the inputs.
    return n.filters * n.frequencies * (transform + product) * crowding +
           n.input_points * real(shape.blocks()) * kUnhidden * waits.spectra;
  }

  double output_cycles(const ChannelFftShape& shape, const Counts& n, const Waits& waits) const {
    const double store = 2 * copy_cycles(problem_.output_packing, Packing::channels_last,
                                         shape.cols.outputs_of(0).step, lanes_);
    const double each_row = shape.row_fft.cycles + store + kArrayWait + waits.plane + waits.spectra;
    return n.output_columns *
           (real(shape.vs()) * (shape.column_fft.cycles + 1) +
            real(shape.rows.tile_outputs()) * each_row + 8 * kCallCycles / real(shape.us()));
  }

  // Longer sums in registers would lose accuracy, and shorter ones spend more on their ends.
  void set_block_channels(ChannelFftShape& shape) const {
    shape.block_channels = round_up(std::min<Index>(shape.channels, 32), lanes_);
    if (miss_rate(column_working_set(shape), caches_.l2) > 0) {
      shape.block_channels = round_up(std::min<Index>(shape.channels, 16), lanes_);
    }
  }

  // The largest slab, up to `most`, that fits the workspace; 1 if none does.
  Index most_tiles(ChannelFftShape shape, Index most) const {
    shape.slab_tiles = std::min(most, shape.tiles);
    for (;;) {
      const std::size_t bytes = workspace_bytes(shape, 1);
      if (bytes <= problem_.max_workspace || shape.slab_tiles == 1) return shape.slab_tiles;
      const double share = static_cast<double>(problem_.max_workspace) / static_cast<double>(bytes);
      shape.slab_tiles = std::clamp<Index>(static_cast<Index>(share * real(shape.slab_tiles)), 1,
                                           shape.slab_tiles - 1);
    }
  }

  const Problem& problem_;
  const Caches& caches_ = caches();
  Index scalar_bytes_;
  Index lanes_ = 1;
  Index product_tiles_ = 1;
};

// Trying every height with every width would take a millisecond. Near-square tiles give a start,
// which is then improved one axis at a time.
std::vector<Model::Priced> best_shapes(const Model& model, const std::vector<AxisChoice>& heights,
                                       const std::vector<AxisChoice>& widths) {
  std::vector<Model::Priced> best;
  std::vector<bool> tried(heights.size() * widths.size());
  std::size_t best_height = 0;
  std::size_t best_width = 0;
  const auto consider = [&](std::size_t height, std::size_t width) {
    if (tried[height * widths.size() + width]) return;
    tried[height * widths.size() + width] = true;
    const Model::Priced priced = model.best_blocking(heights[height], widths[width]);
    const auto place = std::find_if(best.begin(), best.end(),
                                    [&](const auto& other) { return model.better(priced, other); });
    if (place == best.begin()) {
      best_height = height;
      best_width = width;
    }
    best.insert(place, priced);
    if (best.size() > kOffered) best.pop_back();
  };
  for (std::size_t height = 0; height < heights.size(); ++height) {
    consider(height, height * widths.size() / heights.size());
  }
  for (int round = 0; round < 2; ++round) {
    for (std::size_t width = 0; width < widths.size(); ++width) consider(best_height, width);
    for (std::size_t height = 0; height < heights.size(); ++height) consider(height, best_width);
  }
  return best;
}

}  // namespace

ChannelFftShape channel_fft_shape(const Problem& problem, Index tile_rows, Index tile_cols) {
  return Model(problem).smallest_shape(row_choice(problem, tile_rows),
                                       col_choice(problem, tile_cols));
}

double channel_fft_cycles(const Problem& problem, const ChannelFftShape& shape) {
  return Model(problem).cycles(shape);
}

Offer offer_channel_fft(const Problem& problem) {
  const std::vector<AxisChoice> heights = axis_choices(problem, problem.rows, 1, row_choice);
  const std::vector<AxisChoice> widths = axis_choices(problem, problem.cols, 2, col_choice);
  if (heights.empty() || widths.empty()) {
    return {{},
            message("the kernel is larger than the largest tile, ", kMaxFftLength, "x",
                    2 * kMaxFftLength)};
  }
  const Model model(problem);
  Offer offer;
  for (const Model::Priced& priced : best_shapes(model, heights, widths)) {
    const ChannelFftShape& shape = priced.shape;
    offer.candidates.push_back({
        .detail = message(shape.tiles, shape.tiles == 1 ? " tile of " : " tiles of ",
                          shape.rows.length(), "x", shape.cols.length(), ", ", shape.slab_tiles,
                          " at a time, ", shape.block_vectors * shape.lanes, " outputs a pass"),
        .cycles = priced.cycles,
        .flops = model.flops(shape),
        .workspace_bytes = priced.bytes,
        .build = [problem, shape] { return make_channel_fft(problem, shape); },
    });
  }
  return offer;
}

}  // namespace faltung::cpu
