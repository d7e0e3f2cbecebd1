// Chooses the tiles of the FFT down the columns.
#include <algorithm>
#include <vector>

#include "cpu/fft/fft_tiles.h"
#include "cpu/kernels/fft/row_taps.h"
#include "cpu/methods/methods.h"
#include "cpu/methods/vertical_fft/vertical_fft.h"
#include "runtime/message.h"

namespace faltung::cpu {
namespace {

constexpr std::size_t kOffered = 4;

// Beyond these a transform along the rows always wins. The first also keeps running sums short.
constexpr Index kMostTaps = 40;
constexpr Index kMostChannels = 32;
constexpr Index kMostFilters = 256;

// The model must not depend on the thread count, so it takes this many runs of tasks.
constexpr double kUsualRuns = 20;

FftAxis axis_of(const Problem& problem) {
  // A longer kernel goes in pieces, so that tiles still give more outputs than they overlap.
  const Phases rows(problem.rows, 3 * kMaxFftLength / 2);
  return {rows, 2, rows.shared_zeros(problem.border), false};
}

class Model : public Machine {
 public:
  using Machine::Machine;

  VerticalFftShape shape_of(const AxisChoice& rows, Index output_cols) const {
    const Phases across(problem.cols);
    AxisTiling cols(across, output_cols + across.taps() - 1);
    cols.round_tiles_to(kCacheLine / scalar_bytes);
    // The first pass shares the first-level cache with the array, so it should be the smallest.
    FftRecipe fft = rows.fft;
    std::sort(fft.radices.begin(), fft.radices.begin() + fft.passes);
    return {.grid = {rows.tiling, cols, problem.batch, problem.in_channels},
            .fft = fft,
            .lanes = lanes,
            .scalar_bytes = scalar_bytes,
            .out_channels = problem.out_channels,
            .uncached_outputs = outputs_overflow()};
  }

  Work work(const VerticalFftShape& shape) const {
    const TileGrid& grid = shape.grid;
    const Index rows = grid.rows.tile_outputs();
    const Index cols = grid.cols.tile_outputs();
    const Index input_rows = std::min(rows + grid.rows.taps() - 1, problem.rows.input);
    const Index input_cols = std::min(cols + grid.cols.taps() - 1, problem.cols.input);
    const double plane = real(shape.plane_size() * scalar_bytes);
    const double filters = real(shape.filters() * shape.filter_size() * scalar_bytes);
    // The prefetched inputs and outputs pass through the cache too.
    const double busy = filters + plane * (real(2 * shape.channels()) + (shape.in_place() ? 0 : 1) +
                                           (shape.uncached_outputs ? 0 : 1));
    // Where most of each line is for other groups or phases, prefetching cannot keep up.
    const bool prefetched = problem.groups * grid.tiles() >= 16 && grid.phases() <= 4 &&
                            problem.input_packing == Packing::planar;

    Work input = one_way(shape, input_cols, busy);
    input.add(moved({Transfer::Array::input,
                     {1, input_rows, input_cols},
                     Packing::planar,
                     grid.cols.inputs_of({}, 0).step,
                     problem.in_channels,
                     prefetched},
                    shape, busy));
    Work output = one_way(shape, cols, busy);
    output.add(moved({Transfer::Array::output,
                      {1, rows, cols},
                      Packing::planar,
                      grid.cols.outputs_of(0).step,
                      problem.out_channels,
                      prefetched},
                     shape, busy));
    Work tile;
    tile.add(input, real(shape.channels()));
    tile.add(output, real(shape.out_channels));
    tile.add(sums(shape, busy), real(shape.filters()));
    // The guard looks at one row in each kernel's height.
    tile.add(Unit::vector_copy, 2 * real(ceil_div(rows, grid.rows.taps()) * ceil_div(cols, lanes)));

    Work filter = one_way(shape, grid.cols.taps(), filters);
    filter.add(transfer({Transfer::Array::weight,
                         {1, grid.rows.taps(), grid.cols.taps()},
                         Packing::planar,
                         grid.cols.taps_of(0).step}));
    const double tasks = real(problem.groups) * real(grid.tiles());
    Work all;
    all.add_stage(tile, tasks);
    all.add(filter, real(shape.filters()) * std::min(tasks, real(problem.groups) + kUsualRuns));
    return all;
  }

  double flops(const VerticalFftShape& shape) const {
    const TileGrid& grid = shape.grid;
    return real(problem.groups) * real(grid.tiles()) *
           real(shape.points() * grid.cols.tile_outputs()) *
           (real(shape.channels() + shape.out_channels) * shape.fft.flops +
            8 * real(shape.filters() * grid.cols.taps()));
  }

 private:
  // The transform of this many columns, in either direction.
  Work one_way(const VerticalFftShape& shape, Index cols, double working_set) const {
    const Index width = round_up(cols, lanes);
    const double points = real(shape.points() * width / lanes);
    const double row_bytes = real(2 * width * scalar_bytes);
    Work work;
    work.add(Unit::row_fft, points * shape.fft.cycles);
    for (int pass = 0; pass < shape.fft.passes; ++pass) {
      const int radix = shape.fft.radices.at(pass);
      work.add_traffic(real(shape.points()) * row_bytes, working_set);
      // What comes before or after a pass should find its rows in the first-level cache.
      work.add(Unit::fft_uncached, 4 * points * miss_rate(radix * row_bytes, cache.l1));
      work.add(Unit::call, real(shape.points() / radix) / 4);
    }
    work.add(Unit::call, 2);
    return work;
  }

  // For one filter.
  Work sums(const VerticalFftShape& shape, double working_set) const {
    const Index vectors = ceil_div(shape.grid.cols.tile_outputs(), lanes);
    const double groups = real(ceil_div(vectors, most_vectors_));
    // Where a vector fills a cache line, taps are summed in phases (row_taps.cpp). That
    // takes one more vector to start a row, and shifts at the end.
    const bool phased = lanes * scalar_bytes >= kCacheLine;
    // Otherwise few sums wait for one another.
    const double each_tap =
        phased ? 4 * real(vectors + 1) : std::max(4 * real(vectors) * multiply_add, 16 * groups);
    const double each_end = (shape.channels() > 1 ? 0.5 : 0) + (phased ? 1.5 : 0);
    Work work;
    work.add(Unit::tap_sum, real(shape.points() * shape.grid.cols.taps()) * each_tap);
    work.add(Unit::sum_end, real(shape.points()) * (real(vectors) * each_end + 4 * groups));
    if (!shape.in_place()) work.add_traffic(real(shape.plane_size() * scalar_bytes), working_set);
    work.add(Unit::call, real(shape.points() / shape.fft.radices.at(shape.fft.passes - 1)) / 2);
    return work;
  }

  Work moved(const Transfer& each, const VerticalFftShape& shape, double working_set) const {
    const bool output = each.array == Transfer::Array::output;
    const bool direct =
        (output ? problem.output_packing : problem.input_packing) == Packing::planar &&
        each.col_step == 1 && each.size.cols >= lanes && problem.dtype == problem.compute_type();
    const Work copied = copy(each.size, Packing::planar, Packing::planar);
    Work work = direct && output && shape.uncached_outputs ? copied : transfer(each);
    work.add(Unit::copy_row, 12 * real(each.size.rows));
    if (direct) {
      work.add(copied, -0.5);
    } else {
      // Zeros, extremes and the bias then take passes of their own.
      work.add(copied, output ? 0.5 : 1);
      work.add_traffic((output ? 1 : 3) * real(shape.plane_size() * scalar_bytes), working_set);
    }
    return work;
  }

  Index most_vectors_ = row_taps_kernels<float>().most_vectors;
};

}  // namespace

VerticalFftShape vertical_fft_shape(const Problem& problem, Index tile_rows, Index output_cols) {
  return Model(problem).shape_of(axis_of(problem).choice(tile_rows), output_cols);
}

Offer offer_vertical_fft(const Problem& problem) {
  const Phases across(problem.cols);
  const FftAxis down = axis_of(problem);
  if (across.taps() > kMostTaps) return {{}, "the kernel is too wide to sum its rows directly"};
  const double channels =
      real(problem.in_channels) * real(down.phases.tap_phases()) * real(across.tap_phases());
  if (channels > kMostChannels) return {{}, "there are too many channels for one running sum"};
  if (channels * real(problem.out_channels) > kMostFilters)
    return {{}, "a group has too many filters to keep their spectra"};
  const Model model(problem);
  std::vector<Index> widths;
  for (const Index bytes : {4096, 2048, 1536, 1024, 768, 512, 256}) {
    const Index width = even_part(across.outputs(), bytes / model.scalar_bytes);
    if (widths.empty() || width < widths.back()) widths.push_back(width);
  }
  Shortlist<VerticalFftShape> best(kOffered, problem.max_workspace);
  search_tiles(down.choices(), widths, [&](const AxisChoice& height, Index width) {
    const VerticalFftShape shape = model.shape_of(height, width);
    return best.consider(shape, model.work(shape), rooms_of(problem, shape).bytes(1));
  });
  Offer offer;
  best.add_to(offer, [&](const VerticalFftShape& shape) -> Candidate {
    return {.detail = message("down the columns, tiles of ", 2 * shape.points(), "x",
                              shape.grid.cols.tile_outputs() + shape.grid.cols.taps() - 1),
            .flops = model.flops(shape),
            .build = [problem, shape] { return make_vertical_fft(problem, shape); }};
  });
  return offer;
}

}  // namespace faltung::cpu
