#include "cpu/methods/vertical_fft/vertical_fft.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <type_traits>
#include <utility>
#include <vector>

#include "cpu/fft/twiddles.h"
#include "cpu/guard/watch.h"
#include "cpu/io/typed.h"
#include "cpu/kernels/fft/row_pass.h"
#include "cpu/kernels/fft/row_taps.h"
#include "cpu/kernels/io/row_copy.h"

namespace faltung::cpu {
namespace {

template <class T>
struct RowPass {
  // The butterfly at one point of one block, in some columns.
  RowPassArgs<T> at(SplitRows<T> rows, Index block, Index point, Index vectors) const {
    return {rows.at(block * radix * span + point).data, 2 * span * rows.pitch, rows.pitch, vectors,
            twiddles.data() + block * 2 * (radix - 1)};
  }
  void forward(SplitRows<T> rows, Index block, Index vectors) const {
    for (Index point = 0; point < span; ++point) kernels.forward(at(rows, block, point, vectors));
  }
  void inverse(SplitRows<T> rows, Index block, Index vectors) const {
    for (Index point = 0; point < span; ++point) kernels.inverse(at(rows, block, point, vectors));
  }

  RowPassKernels<T> kernels;
  Index radix;
  Index blocks;
  Index span;
  std::vector<T> twiddles;
};

template <class T>
std::vector<RowPass<T>> passes_of(const FftRecipe& recipe) {
  std::vector<RowPass<T>> passes;
  Twiddles<T> twiddles(recipe.length, Modulus::right_angle);
  for (int index = 0; index < recipe.passes; ++index) {
    const int radix = recipe.radices.at(index);
    passes.push_back({row_pass_kernels<T>().at(place_of_radix(radix)), radix, twiddles.blocks(),
                      recipe.length / (twiddles.blocks() * radix), twiddles.of_next(radix)});
    twiddles.add_pass(radix);
  }
  return passes;
}

template <class Stored, class T>
class VerticalFft final : public Watchable {
 public:
  VerticalFft(const Problem& problem, const VerticalFftShape& shape)
      : problem_(problem), shape_(shape), pitch_(shape.pitch()), passes_(passes_of<T>(shape.fft)) {}

  std::size_t workspace_bytes(int workers) const override { return rooms_.bytes(workers); }

  Exposure exposure() const override {
    const double terms = real(shape_.channels() + shape_.grid.cols.taps());
    return exposure_of(shape_.grid,
                       {8, std::sqrt(600 + terms * terms / 2.4), std::sqrt(160 + 4 * terms),
                        std::hypot(6.0, real(shape_.channels()) / 4)},
                       dtype_of<T>(), real(2 * shape_.points()), Sight::gains);
  }

  // A group's filters take so little time that each run of tasks transforms them for itself.
  void run_watched(const Operands& operands, const Context& context,
                   const Watch* watch) const override {
    const Index tiles = shape_.grid.tiles();
    const auto job_at = [&](Index task) { return Job{task / tiles, shape_.grid.at(task % tiles)}; };
    context.team.for_each_run(problem_.groups * tiles, [&](Index task, Index end, int worker) {
      Carver carver(context.workspace + rooms_.start(worker));
      Worker state{operands, watch, Scratch(shape_, carver), {}, job_at(task)};
      for (Index transformed = -1; task < end;) {
        context.team.checkpoint();
        state.job = std::exchange(state.next, ++task < end ? job_at(task) : Job{});
        if (state.job.tile.empty()) continue;
        if (std::exchange(transformed, state.job.group) != state.job.group)
          transform_filters(state);
        convolve(state);
      }
      if (shape_.uncached_outputs) copy_.fence();
    });
  }

 private:
  using Scratch = VerticalFftScratch<T>;

  struct Job {
    Index group;
    Tile tile;
  };

  struct Worker {
    const Operands& operands;
    const Watch* watch;
    Scratch scratch;
    Job job;
    Job next;  // Empty if it is not known.
    Upcoming inputs = {};
    Upcoming outputs = {};
  };

  void transform_filters(const Worker& worker) const {
    const Index vectors = shape_.filter_pitch() / shape_.lanes;
    std::fill_n(worker.scratch.filters, shape_.filters() * shape_.filter_size(), T{0});
    for (Index filter = 0; filter < shape_.filters(); ++filter) {
      const Source source = shape_.grid.source_of({filter % shape_.channels(), 1});
      Window taps = shape_.grid.taps_of(source);
      taps.channels = {worker.job.group * shape_.out_channels + filter / shape_.channels(), 1};
      const SplitRows<T> rows = filter_of(worker, filter);
      load_halves(filters_of<Stored>(problem_, worker.operands, source.channels.first), taps, rows);
      for (const RowPass<T>& pass : passes_) {
        for (Index block = 0; block < pass.blocks; ++block) pass.forward(rows, block, vectors);
      }
    }
    for (Index out = 0; worker.watch != nullptr && out < shape_.out_channels; ++out) {
      // Errors that repeat in each channel add up, and so do those of their one running sum.
      double sum = 0;
      double squares = 0;
      for (Index channel = 0; channel < shape_.channels(); ++channel) {
        const double square =
            scan_.largest_energy(filter_of(worker, out * shape_.channels() + channel).data,
                                 shape_.points(), 2 * vectors);
        squares += square;
        sum += shape_.channels() > 1 ? std::sqrt(square) : 0;
      }
      worker.scratch.gains[out] =
          std::sqrt((squares + sum * sum * (0.1 + real(shape_.channels()) / 20)) *
                    real(shape_.grid.cols.taps()));
    }
  }

  void convolve(Worker& worker) const {
    const auto& [group, tile] = worker.job;
    Extremes<T> seen;
    for (Index channel = 0; channel < shape_.channels(); ++channel) enter(worker, channel, seen);
    Peak peak = seen.of_lanes({0, shape_.lanes});
    if (worker.watch != nullptr && !worker.watch->admit(tile, group, peak)) return;

    const Index work = shape_.channels() * shape_.points() * output_vectors(worker);
    worker.inputs = {};
    if (!worker.next.tile.empty()) {
      const Job& next = worker.next;
      worker.inputs =
          upcoming_window(input_of<Stored>(problem_, worker.operands, next.tile.image, next.group),
                          shape_.grid.inputs_of(next.tile, {{0, problem_.in_channels}, 0, 0}))
              .during(work * shape_.out_channels);
    }
    for (Index out = 0; out < shape_.out_channels; ++out) {
      const Index channel = group * shape_.out_channels + out;
      if (!shape_.uncached_outputs) {
        worker.outputs = upcoming_window(output_of<Stored>(problem_, worker.operands, tile.image),
                                         {{channel, 1}, tile.rows, tile.cols})
                             .during(work);
      }
      convolve_within(worker, out, 0, 0);
      leave(worker, channel, peak);
    }
  }

  // ---- Step 1

  // The columns that are transformed start on a vector, so the window may start within one.
  Index lead_of(Range live) const { return round_up(live.first, shape_.lanes); }
  Index shift_of(Range live) const { return lead_of(live) - live.first; }

  void enter(const Worker& worker, Index channel, Extremes<T>& seen) const {
    const auto& [group, tile] = worker.job;
    const Bordered<Stored> image = input_of<Stored>(problem_, worker.operands, tile.image, group);
    Window window = shape_.grid.inputs_of(tile, shape_.grid.source_of({channel, 1}));
    Range& live = worker.scratch.live[channel];
    live = image.border == Border::zeros ? inside_part(window.cols, image.cols)
                                         : Range{0, window.cols.count};
    if (live.count == 0) live = {};
    window.cols = window.cols.slice(live);

    const SplitRows<T> plane = input_plane(worker, channel);
    const Index width = shape_.row_width(tile.cols.count, shift_of(live));
    const bool direct = locate_rows(image, window, worker.scratch.rows);
    const auto copy = [&](Index first, Index step, Index rows) {
      for (Index half = 0; half < 2; ++half) {
        copy_.in({worker.scratch.rows + half * shape_.points() + first, step,
                  plane.at(first, half * pitch_).data, 2 * step * pitch_, rows, lead_of(live),
                  live.count, width, &seen});
      }
    };
    if (!direct) {
      copy(0, 1, shape_.points());
      load_halves(image, window, plane.at(0, lead_of(live)));
      scan_.add_extremes(plane.data, 2 * shape_.points(), pitch_, width / (2 * shape_.lanes), seen);
    }
    const RowPass<T>& pass = passes_.front();
    for (Index point = 0; point < pass.span; ++point) {
      if (direct) copy(point, pass.span, pass.radix);
      pass.kernels.forward(
          pass.at(plane.at(0, lead_of(live)), 0, point, ceil_div(live.count, shape_.lanes)));
    }
  }

  // False, with every row null, unless they can be copied as they are.
  bool locate_rows(const Bordered<Stored>& from, const Window& window, const T** rows) const {
    std::fill_n(rows, 2 * shape_.points(), nullptr);
    if constexpr (std::is_same_v<Stored, T>) {
      const Samples& cols = window.cols;
      if (cols.count < shape_.lanes || cols.step != 1 || from.planes.stride.col != 1 ||
          inside_part(cols, from.cols).count < cols.count) {
        return false;
      }
      for_each_run(window.rows, from.rows, from.border, [&](Index row, const Run& run) {
        for (Index i = 0; i < run.count && !run.zeros; ++i) {
          rows[row + i] =
              from.planes.at(window.channels.first, run.source + i * run.source_step, cols.first)
                  .data;
        }
      });
      return true;
    }
    return false;
  }

  // Over zeros.
  void load_halves(const Bordered<Stored>& from, const Window& window, SplitRows<T> to) const {
    for (Index half = 0; half * shape_.points() < window.rows.count; ++half) {
      const Range rows = part_of(window.rows.count, shape_.points(), half);
      load_window(load_, from, {window.channels, window.rows.slice(rows), window.cols},
                  half_of(to, half), true);
    }
  }

  // ---- Step 2

  // All that comes between a block's butterflies of one pass and their inverses.
  // NOLINTNEXTLINE(misc-no-recursion): it is as deep as there are passes.
  void convolve_within(Worker& worker, Index out, std::size_t done, Index block) const {
    const Index radix = passes_[done].radix;
    if (done + 1 == passes_.size()) return sum_rows(worker, out, {block * radix, radix});
    const RowPass<T>& pass = passes_[done + 1];
    for (Index part = block * radix; part < (block + 1) * radix; ++part) {
      for (Index channel = 0; channel < shape_.channels() && out == 0; ++channel) {
        const Range live = worker.scratch.live[channel];
        pass.forward(input_plane(worker, channel).at(0, lead_of(live)), part,
                     ceil_div(live.count, shape_.lanes));
      }
      convolve_within(worker, out, done + 1, part);
      pass.inverse(sum_plane(worker), part, output_vectors(worker));
    }
  }

  void sum_rows(Worker& worker, Index out, Range rows) const {
    for (Index channel = 0; channel < shape_.channels(); ++channel) {
      const Index shift = shift_of(worker.scratch.live[channel]);
      taps_.correlate(
          {.from = input_plane(worker, channel).at(rows.first, shift).read_only(),
           .taps = filter_of(worker, out * shape_.channels() + channel).at(rows.first).read_only(),
           .to = sum_plane(worker).at(rows.first),
           .rows = rows.count,
           .vectors = output_vectors(worker),
           .tap_count = shape_.grid.cols.taps(),
           .accumulate = channel > 0,
           .upcoming = {&worker.inputs, &worker.outputs}});
    }
  }

  // ---- Step 3

  void leave(const Worker& worker, Index channel, const Peak& peak) const {
    const Tile& tile = worker.job.tile;
    const Index points = shape_.points();
    const SplitRows<T> plane = sum_plane(worker);
    const Planes<Stored> image = worker.operands.output.template as<Stored>().item(tile.image);
    T* target = nullptr;
    if constexpr (std::is_same_v<Stored, T>) {
      if (tile.cols.count >= shape_.lanes && tile.cols.step == 1 && image.stride.col == 1)
        target = image.at(channel, tile.rows.first, tile.cols.first).data;
    }
    const Index row_step = tile.rows.count > 1 ? tile.rows.step * image.stride.row : 0;
    T bias = 0;
    load_bias<Stored>(worker.operands, {channel, 1}, &bias);

    const RowPass<T>& pass = passes_.front();
    const Index pitch = 2 * pass.span * pitch_;
    std::array<T, kMaxLanes> energies{};
    for (Index point = 0; point < pass.span; ++point) {
      if (worker.watch != nullptr) {
        scan_.raise_energies(
            {plane.at(point).data, output_vectors(worker), shape_.lanes, pass.radix, pitch, pitch_},
            energies.data());
      }
      if (point >= tile.rows.count) continue;
      pass.kernels.inverse(pass.at(plane, 0, point, output_vectors(worker)));
      for (Index row = point; row < tile.rows.count && row < 2 * points; row += points) {
        T* const own = plane.at(point, row / points * pitch_).data;
        const bool direct = target != nullptr;
        copy_.out({.from = own,
                   .to = direct ? target + row * row_step : own,
                   .count = direct ? tile.cols.count : output_vectors(worker) * shape_.lanes,
                   .rows = std::min(pass.radix, ceil_div(tile.rows.count - row, pass.span)),
                   .from_pitch = pitch,
                   .to_pitch = direct ? pass.span * row_step : pitch,
                   .scale = static_cast<T>(1 / real(points)),
                   .bias = bias,
                   .uncached = direct && shape_.uncached_outputs});
      }
    }
    if (worker.watch != nullptr) {
      worker.watch->report(
          tile, worker.job.group, peak, {channel, 1},
          Sighting<T>{std::max_element(energies.data(), energies.data() + shape_.lanes),
                      real(pass.radix) / real(points * points), real(2 * pass.radix),
                      worker.scratch.gains[channel % shape_.out_channels]});
    }
    for (Index half = 0; half * points < tile.rows.count && target == nullptr; ++half) {
      const Samples rows = tile.rows.slice(part_of(tile.rows.count, points, half));
      store_window(store_, half_of(plane, half).read_only(), {{channel, 1}, rows, tile.cols},
                   image);
    }
  }

  // ---- Where things are

  Index output_vectors(const Worker& worker) const {
    return ceil_div(worker.job.tile.cols.count, shape_.lanes);
  }
  SplitRows<T> input_plane(const Worker& worker, Index channel) const {
    return {worker.scratch.inputs + channel * 2 * shape_.points() * pitch_, pitch_};
  }
  SplitRows<T> sum_plane(const Worker& worker) const { return {worker.scratch.sums, pitch_}; }
  SplitRows<T> filter_of(const Worker& worker, Index filter) const {
    return {worker.scratch.filters + filter * shape_.filter_size(), shape_.filter_pitch()};
  }
  static Planes<T> half_of(SplitRows<T> rows, Index half) {
    return {rows.data + half * rows.pitch, {0, 2 * rows.pitch, 1}};
  }

  Problem problem_;
  VerticalFftShape shape_;
  Rooms rooms_ = rooms_of(problem_, shape_);
  Index pitch_;
  std::vector<RowPass<T>> passes_;
  RowCopyKernels<T> copy_ = row_copy_kernels<T>();
  RowTapsKernels<T> taps_ = row_taps_kernels<T>();
  ScanKernels<T> scan_ = scan_kernels<T>();
  CopyKernels<Stored, T> load_ = copy_kernels<Stored, T>();
  CopyKernels<T, Stored> store_ = copy_kernels<T, Stored>();
};

}  // namespace

std::unique_ptr<Executable> make_vertical_fft(const Problem& problem,
                                              const VerticalFftShape& shape) {
  return make_typed<VerticalFft>(problem, shape);
}

}  // namespace faltung::cpu
