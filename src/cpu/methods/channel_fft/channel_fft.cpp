#include "cpu/methods/channel_fft/channel_fft.h"

#include <array>
#include <atomic>

#include "cpu/fft/lane_fft.h"
#include "cpu/guard/watch.h"
#include "cpu/io/typed.h"
#include "cpu/io/window.h"
#include "cpu/kernels/fft/channel_product.h"
#include "cpu/kernels/fft/spectrum.h"

namespace faltung::cpu {
namespace {

// Filters of consecutive channels are adjacent in memory, so a task takes a stretch of them.
constexpr Index kChannelsPerFilterTask = 8;

template <class Stored, class T>
class ChannelFft final : public Watchable {
 public:
  ChannelFft(const Problem& problem, const ChannelFftShape& shape)
      : problem_(problem),
        shape_(shape),
        complex_(2 * shape.lanes),
        row_fft_(shape.row_fft, Modulus::right_angle),
        column_fft_(shape.column_fft, Modulus::cyclic) {}

  std::size_t workspace_bytes(int workers) const override {
    return ChannelFftBuffers<std::byte>(shape_, problem_.max_workspace, workers, nullptr).bytes;
  }

  // The filters' transforms are shared by all tiles, so a whole image is done best.
  Exposure exposure() const override {
    return {smear_of_kept_outputs(shape_.grid, shape_.block_channels), dtype_of<T>(),
            real(2 * shape_.us() * shape_.vs()), problem_.rows.output(), problem_.cols.output()};
  }

  void run_watched(const Operands& operands, const Context& context,
                   const Watch* watch) const override {
    const Team& team = context.team;
    const Buffers buffers(shape_, problem_.max_workspace, team.size(), context.workspace);
    for (Index group = 0; group < problem_.groups; ++group) {
      for (Index slab = 0; slab * shape_.slab_tiles < shape_.tiles; ++slab) {
        const Round round{
            operands, watch, buffers, group, part_of(shape_.tiles, shape_.slab_tiles, slab), {}};
        transform_inputs(round, team);
        if (watch != nullptr && !inspect_tiles(round, team)) continue;
        finish_slab(round, team);
      }
    }
  }

 private:
  using Buffers = ChannelFftBuffers<T>;
  using Scratch = typename Buffers::Worker;

  // What the stages are working on.
  struct Round {
    const Operands& operands;
    const Watch* watch;
    const Buffers& buffers;
    Index group;
    Range tiles;
    Range out_vectors;
  };

  // Stages 2 to 4, for all output channels.
  void finish_slab(const Round& slab, const Team& team) const {
    const auto finish = [&](const Buffers& buffers, Range vectors, const Team& crew) {
      const Round round{slab.operands, slab.watch, buffers, slab.group, slab.tiles, vectors};
      transform_filter_rows(round, crew);
      multiply_columns(round, crew);
      invert_outputs(round, crew);
    };
    const int workers = team.size();
    const Index owned =
        workers > 1 && shape_.owners(workers) == workers ? shape_.blocks() / workers * workers : 0;
    if (owned > 0) {
      team.for_each(owned, [&](Index block, int worker) {
        finish(slab.buffers.of_owner(worker),
               part_of(shape_.out_vectors, shape_.block_vectors, block), team.at_most(1));
      });
    }
    const Index together = shape_.blocks_at_once(workers) * shape_.block_vectors;
    for (Index first = owned * shape_.block_vectors; first < shape_.out_vectors; first += together)
      finish(slab.buffers, {first, std::min(together, shape_.out_vectors - first)}, team);
  }

  // ---- Stage 1

  void transform_inputs(const Round& round, const Team& team) const {
    const Index vectors = shape_.channel_vectors();
    // Neighbouring tasks should read neighbouring memory.
    const bool by_tile = problem_.input_packing == Packing::channels_last;
    team.for_each_apart(round.tiles.count * vectors, [&](Index task, int worker) {
      const Index tile = by_tile ? task / vectors : task % round.tiles.count;
      const Index vector = by_tile ? task % vectors : task / round.tiles.count;
      const Scratch scratch = round.buffers.worker(worker);
      Extremes<T> seen;
      const Index live = transform_input_rows(round, tile_at(round, tile), vector, scratch, seen);
      peaks_of(round, tile)[vector] = seen.of_lanes({0, shape_.lanes});
      transform_input_columns(round, tile, vector, live, scratch);
    });
  }

  // False if none of them need be finished.
  bool inspect_tiles(const Round& round, const Team& team) const {
    std::atomic<bool> wanted{false};
    team.for_each(round.tiles.count, [&](Index index, int /*worker*/) {
      Peak* peaks = peaks_of(round, index);
      for (Index vector = 1; vector < shape_.channel_vectors(); ++vector) peaks->add(peaks[vector]);
      const Tile tile = tile_at(round, index);
      if (!tile.empty() && round.watch->admit(tile, round.group, *peaks)) wanted = true;
    });
    return wanted;
  }

  // Fills the scratch plane, and returns how many of its rows are not zero.
  Index transform_input_rows(const Round& round, const Tile& tile, Index vector,
                             const Scratch& scratch, Extremes<T>& seen) const {
    if (tile.empty()) return 0;
    const Bordered<Stored> image =
        input_of<Stored>(problem_, round.operands, tile.image, round.group);
    const Range channels = part_of(shape_.channels, shape_.lanes, vector);
    const Index height = shape_.grid.inputs_of(tile, {}).rows.count;
    const Lines<T> lines = real_lines(scratch);
    const Lines<T> plane{scratch.plane, complex_, shape_.plane_pitch() * complex_};
    for_each_part(height, shape_.rows_at_once(), [&](Range part) {
      load_input_rows(image, tile, channels, part, scratch);
      if (round.watch != nullptr)
        scan_.add_extremes(lines.data, 1, 0, part.count * shape_.us(), seen);
      Window next = shape_.grid.inputs_of(tile, shape_.grid.source_of(channels));
      next.rows = rows_within(next.rows, {part.end(), part.count});
      Upcoming upcoming = upcoming_window(image, next).during(row_pass_points(part.count));
      row_fft_.forward(lines.read_only(), lines, plane.at(part.first), part.count, shape_.us(),
                       &upcoming);
    });
    return height;
  }

  void load_input_rows(const Bordered<Stored>& image, const Tile& tile, Range channels, Range rows,
                       const Scratch& scratch) const {
    const Extents size{shape_.lanes, rows.count, 2 * shape_.us()};
    const Planes<T> planar{scratch.work, {size.rows * size.cols, size.cols, 1}};
    if (shape_.repacked)
      own_.fill_zero({planar.data, {0, 0, 1}}, {1, 1, size.channels * planar.stride.channel});
    for (Index lane = 0; lane < channels.count;) {
      const Source source = shape_.grid.source_of({channels.first + lane, channels.count - lane});
      Window window = shape_.grid.inputs_of(tile, source);
      window.rows = rows_within(window.rows, rows);
      shape_.repacked ? load_window(load_, image, window, planar.at(lane), true)
                      : load_rows(image, window, halves(scratch).at(lane), rows.count, shape_.us());
      lane += source.channels.count;
    }
    if (!shape_.repacked) return clear_lanes_from(channels.count, scratch, rows.count, shape_.us());
    for (Index half = 0; half < 2; ++half) {
      own_.copy(planar.at(0, 0, half * shape_.us()).read_only(), half_of(halves(scratch), half),
                {size.channels, size.rows, shape_.us()});
    }
  }

  void transform_input_columns(const Round& round, Index tile, Index vector, Index live,
                               const Scratch& scratch) const {
    const Index per_block = shape_.block_channels / shape_.lanes;
    const Range block = part_of(shape_.channel_vectors(), per_block, vector / per_block);
    const Index run = shape_.run_length;
    const Index offset = block.first * shape_.vs() * round.tiles.count +
                         ((vector - block.first) * round.tiles.count + tile) * run;
    const Lines<T> spectra{round.buffers.inputs + offset * complex_,
                           shape_.input_pitch() * complex_,
                           block.count * round.tiles.count * run * complex_};
    const Lines<T> plane{scratch.plane, shape_.plane_pitch() * complex_, complex_};
    for_each_part(shape_.us(), shape_.columns_at_once(), [&](Range part) {
      const Lines<T> columns = plane.at(part.first);
      column_fft_.forward(columns.read_only(), columns, columns, part.count, live);
      const auto scatter = shape_.uncached_inputs ? spectrum_.scatter_uncached : spectrum_.scatter;
      for (Index u = part.first; u < part.end(); ++u) {
        scatter(plane.at(u).data, spectra.at(u).data, spectra.point_stride, shape_.vs() / run, run);
      }
    });
    if (shape_.uncached_inputs) spectrum_.fence();
  }

  // ---- Stage 2

  void transform_filter_rows(const Round& round, const Team& team) const {
    const Index parts = ceil_div(shape_.channels, kChannelsPerFilterTask);
    team.for_each(round.out_vectors.count * parts, [&](Index task, int worker) {
      const Scratch scratch = round.buffers.worker(worker);
      const Range channels = part_of(shape_.channels, kChannelsPerFilterTask, task % parts);
      for (Index channel = channels.first; channel < channels.end(); ++channel) {
        transform_filter(round, task / parts, channel, scratch);
      }
      if (shape_.uncached_filters) spectrum_.fence();
    });
  }

  // `vector` counts from the round's first, as in the later stages.
  void transform_filter(const Round& round, Index vector, Index channel,
                        const Scratch& scratch) const {
    const Source source = shape_.grid.source_of({channel, 1});
    const Bordered<Stored> filters =
        filters_of<Stored>(problem_, round.operands, source.channels.first);
    const Range outputs = out_channels_of(round, vector);
    const Samples rows = shape_.grid.rows.taps_of(source.row_phase);
    const Samples cols = shape_.grid.cols.taps_of(source.col_phase);
    const Index live = std::min(cols.count, shape_.us());
    const Lines<T> shared = filter_rows_of(round, vector, channel);
    // Writes that bypass the caches want long runs.
    const Lines<T> spectra =
        shape_.uncached_filters ? Lines<T>{scratch.plane, complex_, shape_.plane_pitch() * complex_}
                                : shared;
    Upcoming upcoming;
    if (shape_.uncached_filters && source.channels.end() < problem_.in_channels) {
      upcoming =
          upcoming_window(filters_of<Stored>(problem_, round.operands, source.channels.end()),
                          {outputs, rows, cols})
              .during(rows.count * shape_.us() * (shape_.row_fft.passes - shape_.row_fft.skipped));
    }
    const Index band_length = row_fft_.band_length();
    for_each_part(rows.count, shape_.rows_at_once(), [&](Range part) {
      load_rows(filters, {outputs, rows.slice(part), cols}, halves(scratch), part.count, live);
      clear_lanes_from(outputs.count, scratch, part.count, live);
      for (Index band = 0; band < row_fft_.bands(); ++band) {
        row_fft_.forward_band(
            band, real_lines(scratch).read_only(), work_lines(scratch, part.count),
            spectra.at(part.first, band * band_length), part.count, live, &upcoming);
      }
    });
    for (Index u = 0; u < shape_.us() && shape_.uncached_filters; ++u)
      spectrum_.scatter_uncached(spectra.at(0, u).data, shared.at(0, u).data, 0, 1, rows.count);
  }

  // ---- Stage 3

  void multiply_columns(const Round& round, const Team& team) const {
    const Index blocks = ceil_div(round.out_vectors.count, shape_.block_vectors);
    const auto rows_of = [&](Index task, Index channel) -> const T* {
      if (task < 0) return nullptr;
      return filter_rows_of(round, task % blocks * shape_.block_vectors, channel)
          .at(0, task / blocks)
          .data;
    };
    team.for_each_with_next(shape_.us() * blocks, [&](Index task, Index next, int worker) {
      const Scratch scratch = round.buffers.worker(worker);
      const Index u = task / blocks;
      const Range vectors = part_of(round.out_vectors.count, shape_.block_vectors, task % blocks);
      for (Index block = 0; block * shape_.block_channels < shape_.channels; ++block) {
        const Range channels = part_of(shape_.channels, shape_.block_channels, block);
        multiply_block(
            round, u, vectors, channels, scratch,
            channels.end() < shape_.channels ? rows_of(task, channels.end()) : rows_of(next, 0));
      }
      invert_columns(round, u, vectors, scratch);
    });
  }

  // `upcoming` has the next block's filter rows, which are fetched a share with each band.
  void multiply_block(const Round& round, Index u, Range vectors, Range channels,
                      const Scratch& scratch, const T* upcoming) const {
    const Index band_length = column_fft_.band_length();
    const Index input_pitch = ceil_div(channels.count, shape_.lanes) * round.tiles.count * complex_;
    const T* inputs =
        round.buffers.inputs + (u * shape_.input_pitch() +
                                channels.first / shape_.lanes * shape_.vs() * round.tiles.count) *
                                   complex_;
    const Index next = upcoming == nullptr ? 0 : std::min(shape_.block_channels, shape_.channels);
    const Index share = next * shape_.block_vectors * shape_.grid.rows.taps() / column_fft_.bands();

    for (Index band = 0; band < column_fft_.bands(); ++band) {
      transform_filter_columns(round, u, vectors, channels, band, scratch);
      product_.multiply({.inputs = inputs + band * band_length * input_pitch,
                         .filters = scratch.filters,
                         .sums = scratch.sums + band * band_length * shape_.sum_pitch() * complex_,
                         .filter_pitch = shape_.filter_pitch() * complex_,
                         .sum_pitch = shape_.sum_pitch() * complex_,
                         .frequencies = band_length,
                         .run_length = shape_.run_length,
                         .tiles = round.tiles.count,
                         .channels = channels.count,
                         .out_vectors = vectors.count,
                         .accumulate = channels.first > 0,
                         .upcoming = share == 0 ? inputs : upcoming + band * share * complex_,
                         .upcoming_bytes = share * shape_.vector_bytes});
    }
  }

  void transform_filter_columns(const Round& round, Index u, Range vectors, Range channels,
                                Index band, const Scratch& scratch) const {
    const Index taps = shape_.grid.rows.taps();
    const Lines<T> spectra{scratch.filters, complex_, shape_.filter_pitch() * complex_};
    for (Index vector = 0; vector < vectors.count; ++vector) {
      const Lines<const T> columns{
          filter_rows_of(round, vectors.first + vector, channels.first).at(0, u).data,
          shape_.block_vectors * taps * complex_, complex_};
      const Lines<T> some = spectra.at(vector * channels.count);
      column_fft_.forward_band(band, columns, some, some, channels.count, taps);
    }
  }

  void invert_columns(const Round& round, Index u, Range vectors, const Scratch& scratch) const {
    const Lines<const T> sums{scratch.sums, complex_, shape_.sum_pitch() * complex_};
    const Lines<T> columns{outputs_of(round, vectors.first, 0).at(0, u).data,
                           shape_.us() * shape_.output_pitch() * complex_, complex_};
    const Index count = vectors.count * round.tiles.count;
    const Index height = shape_.grid.rows.tile_outputs();
    for_each_part(count, shape_.columns_at_once(), [&](Range part) {
      if (!shape_.uncached_outputs) {
        return column_fft_.inverse(sums.at(part.first), work_lines(scratch, part.count),
                                   columns.at(part.first), part.count, height);
      }
      const Lines<T> own{scratch.lines, shape_.vs() * complex_, complex_};
      column_fft_.inverse(sums.at(part.first), own, own, part.count, height);
      for (Index line = 0; line < part.count; ++line)
        spectrum_.scatter_uncached(own.at(line).data, columns.at(part.first + line).data, 0, 1,
                                   height);
    });
    if (shape_.uncached_outputs) spectrum_.fence();
  }

  // ---- Stage 4

  void invert_outputs(const Round& round, const Team& team) const {
    team.for_each_apart(round.out_vectors.count * round.tiles.count, [&](Index task, int worker) {
      invert_rows(round, task / round.tiles.count, task % round.tiles.count,
                  round.buffers.worker(worker));
    });
  }

  void invert_rows(const Round& round, Index vector, Index index, const Scratch& scratch) const {
    const Tile tile = tile_at(round, index);
    if (tile.empty()) return;
    const Range channels = out_channels_of(round, vector);
    std::array<T, kMaxLanes> bias{};
    load_bias<Stored>(round.operands, channels, bias.data());
    std::array<T, kMaxLanes> energies{};
    const T scale = static_cast<T>(1 / static_cast<double>(shape_.us() * shape_.vs()));
    const Planes<Stored> image = round.operands.output.template as<Stored>().item(tile.image);
    const Lines<T> spectra = outputs_of(round, vector, index);
    const Lines<T> lines = real_lines(scratch);
    for_each_part(tile.rows.count, shape_.rows_at_once(), [&](Range part) {
      Upcoming upcoming = upcoming_window(output_of<Stored>(problem_, round.operands, tile.image),
                                          {channels, tile.rows.slice(part), tile.cols})
                              .during(row_pass_points(part.count));
      // No hardware foresees these short runs, one for each u.
      if (part.end() < tile.rows.count) {
        Upcoming(spectra.at(part.end()).data, part.count * shape_.vector_bytes,
                 {shape_.us(), shape_.output_pitch() * shape_.vector_bytes}, {})
            .fetch_now();
      }
      row_fft_.inverse(spectra.at(part.first).read_only(), lines, lines, part.count, shape_.us(),
                       &upcoming);
      if (round.watch != nullptr) {
        scan_.raise_energies({lines.data, part.count * shape_.us(), complex_, 1, 0, shape_.lanes},
                             energies.data());
      }
      spectrum_.scale_and_shift(lines.data, 2 * part.count * shape_.us(), scale, bias.data());
      for (Index half = 0; half < 2; ++half) {
        const Samples cols = tile.cols.slice(part_of(tile.cols.count, shape_.us(), half));
        store_window(store_, half_of(halves(scratch), half).read_only(),
                     {channels, tile.rows.slice(part), cols}, image);
      }
    });
    if (round.watch == nullptr) return;
    round.watch->report(tile, round.group, *peaks_of(round, index), channels,
                        Sighting<T>{energies.data(), double{scale} * scale, 2});
  }

  // ---- Real rows, whose two halves are the real and imaginary parts of a complex line

  Lines<T> real_lines(const Scratch& scratch) const {
    return {scratch.lines, shape_.us() * complex_, complex_};
  }
  Planes<T> halves(const Scratch& scratch) const {
    return {scratch.lines, {.channel = 1, .row = shape_.us() * complex_, .col = complex_}};
  }
  Planes<T> half_of(Planes<T> both, Index half) const { return both.at(half * shape_.lanes); }

  // Fills `points` points of `lines` lines with the window, and with zeros beyond it.
  void load_rows(const Bordered<Stored>& from, const Window& window, Planes<T> to, Index lines,
                 Index points) const {
    const Index lanes = window.channels.count;
    const Index rows = window.rows.count;
    for (Index half = 0; half < 2; ++half) {
      const Index cols = std::max<Index>(0, part_of(window.cols.count, shape_.us(), half).count);
      const Planes<T> target = half_of(to, half);
      load_window(load_, from,
                  {window.channels, window.rows, window.cols.slice({half * shape_.us(), cols})},
                  target);
      if (cols < points) load_.fill_zero(target.at(0, 0, cols), {lanes, rows, points - cols});
      if (rows < lines) load_.fill_zero(target.at(0, rows), {lanes, lines - rows, points});
    }
  }

  // Stale values in unused lanes would do no harm, unless they were slow denormals.
  void clear_lanes_from(Index lane, const Scratch& scratch, Index lines, Index points) const {
    for (Index half = 0; half < 2 && lane < shape_.lanes; ++half) {
      load_.fill_zero(half_of(halves(scratch), half).at(lane),
                      {shape_.lanes - lane, lines, points});
    }
  }

  // ---- Where things are

  Tile tile_at(const Round& round, Index index) const {
    return shape_.grid.at(round.tiles.first + index);
  }

  Peak* peaks_of(const Round& round, Index tile) const {
    return round.buffers.peaks + tile * shape_.channel_vectors();
  }

  Range out_channels_of(const Round& round, Index vector) const {
    const Range own =
        part_of(problem_.out_channels, shape_.lanes, round.out_vectors.first + vector);
    return {round.group * problem_.out_channels + own.first, own.count};
  }

  // [kernel row][u]
  Lines<T> filter_rows_of(const Round& round, Index vector, Index channel) const {
    const Index block = vector / shape_.block_vectors;
    const Index filter = channel * shape_.block_vectors + vector % shape_.block_vectors;
    const Index offset =
        block * shape_.us() * shape_.filter_row_pitch() + filter * shape_.grid.rows.taps();
    return {round.buffers.filter_rows + offset * complex_, complex_,
            shape_.filter_row_pitch() * complex_};
  }

  // [output row][u]
  Lines<T> outputs_of(const Round& round, Index vector, Index tile) const {
    const Index offset = (vector * round.tiles.count + tile) * shape_.us() * shape_.output_pitch();
    return {round.buffers.outputs + offset * complex_, complex_, shape_.output_pitch() * complex_};
  }

  static Samples rows_within(const Samples& rows, Range part) {
    return rows.slice({part.first, std::clamp<Index>(rows.count - part.first, 0, part.count)});
  }

  Index row_pass_points(Index rows) const { return rows * shape_.us() * shape_.row_fft.passes; }

  Lines<T> work_lines(const Scratch& scratch, Index lines) const {
    return {scratch.work, complex_, lines * complex_};
  }

  Problem problem_;
  ChannelFftShape shape_;
  Index complex_;  // Scalars in a complex vector.
  LaneFft<T> row_fft_;
  LaneFft<T> column_fft_;
  SpectrumKernels<T> spectrum_ = spectrum_kernels<T>();
  ProductKernels<T> product_ = product_kernels<T>();
  ScanKernels<T> scan_ = scan_kernels<T>();
  CopyKernels<Stored, T> load_ = copy_kernels<Stored, T>();
  CopyKernels<T, Stored> store_ = copy_kernels<T, Stored>();
  CopyKernels<T, T> own_ = copy_kernels<T, T>();
};

}  // namespace

std::unique_ptr<Executable> make_channel_fft(const Problem& problem, const ChannelFftShape& shape) {
  return make_typed<ChannelFft>(problem, shape);
}

}  // namespace faltung::cpu
