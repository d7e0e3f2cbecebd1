#include "cpu/methods/plane_fft/plane_fft.h"

#include <array>
#include <cmath>
#include <mutex>

#include "cpu/guard/watch.h"
#include "cpu/io/typed.h"
#include "cpu/methods/plane_fft/plane_columns.h"
#include "cpu/methods/plane_fft/plane_rows.h"
#include "cpu/simd/isa.h"

namespace faltung::cpu {
namespace {

constexpr Index kRepackedRows = 16;  // At a time.

template <class Stored, class T>
class PlaneFft final : public Watchable {
 public:
  PlaneFft(const Problem& problem, const PlaneFftShape& shape)
      : problem_(problem),
        shape_(shape),
        spectrum_size_(shape.spectrum_size() * 2 * shape.lanes),
        pass_points_(ceil_div(shape.grid.cols.tile_outputs(), shape.pack()) * shape.us() *
                         shape.column_fft.passes +
                     shape.lines() * shape.vs() *
                         (shape.row_fft.passes + (shape.across_groups ? 0 : 1))),
        strips_together_(shape.strips_together(caches().l2)),
        prefetches_(is_intel() || 2 * shape.plane_size() * shape.vector_bytes <= caches().l2),
        lines_at_once_(shape.lines_at_once()),
        columns_(shape),
        rows_(shape, columns_.fft()) {}

  std::size_t workspace_bytes(int workers) const override {
    return PlaneFftBuffers<std::byte>(shape_, problem_.max_workspace, workers, nullptr).bytes;
  }

  std::size_t prepared_bytes() const override {
    return static_cast<std::size_t>(shape_.units * shape_.filters() * spectrum_size_) * sizeof(T);
  }

  void prepare(const Operands& operands, const Context& context, std::byte* to) const override {
    const Buffers buffers(shape_, problem_.max_workspace, context.team.size(), context.workspace);
    transform_filters(operands, buffers, context.team, {0, shape_.units}, reinterpret_cast<T*>(to),
                      true);
  }

  Exposure exposure() const override {
    return exposure_of(shape_.grid, plane_fft_smear(shape_.channels()), dtype_of<T>(),
                       real(2 * shape_.us() * shape_.vs()), Sight::gains);
  }

  void run_watched(const Operands& operands, const Context& context,
                   const Watch* watch) const override {
    const Buffers buffers(shape_, problem_.max_workspace, context.team.size(), context.workspace);
    if (context.prepared != nullptr) {
      return convolve(operands, watch, buffers, context.team, {0, shape_.units},
                      reinterpret_cast<const T*>(context.prepared));
    }
    const Index whole = problem_.input_packing == Packing::channels_last
                            ? 0
                            : shape_.whole_units(context.team.size());
    if (whole > 0) convolve_units(operands, watch, buffers, context.team, whole);
    for (Index first = whole; first < shape_.units; first += shape_.slab_units) {
      const Range units{first, std::min(shape_.slab_units, shape_.units - first)};
      transform_filters(operands, buffers, context.team, units, buffers.filters, watch != nullptr);
      convolve(operands, watch, buffers, context.team, units, buffers.filters);
    }
  }

 private:
  using Buffers = PlaneFftBuffers<T>;

  // Who works on a task, and with what.
  struct Crew {
    const Buffers& buffers;
    typename Buffers::Owner own;
    const Team* team;  // Null for one worker alone.
    int worker;
    bool prefetches;  // A team does not.
    // What forward transforms prefetch, and what inverse ones do.
    Upcoming inputs = {};
    Upcoming outputs = {};
    Upcoming* backward = &outputs;
    Upcoming afterwards = {};  // Takes the place of the inputs when no tile follows.
    const Watch* watch = nullptr;
    Extremes<T> seen = {};  // In the tile so far.
    std::mutex seen_mutex = {};
    std::array<Peak, kMaxLanes> peaks = {};  // For each of its groups.
    std::array<T, kMaxLanes> energies = {};

    Upcoming* if_wanted(Upcoming& upcoming) const { return prefetches ? &upcoming : nullptr; }

    // Calls step(part, worker) for the parts of [0, total).
    template <class Step>
    void for_each(Index total, Index size, const Step& step) const {
      if (team == nullptr) {
        for (Index part = 0; part * size < total; ++part) step(part_of(total, size, part), worker);
        return;
      }
      team->for_each_run(ceil_div(total, size), [&](Index part, Index end, int helper) {
        for (; part < end; ++part) step(part_of(total, size, part), helper);
      });
    }
  };

  bool is_shared(const Team& team, Index tasks) const {
    return shape_.shareable(team.size()) &&
           (shape_.owners(team.size()) < team.size() || tasks < team.size());
  }

  // Strips that are loaded or stored in one step.
  Index strips_together(const Crew& crew, Index strips) const {
    if (crew.team == nullptr) return strips_together_;
    return ceil_div(strips_together_, crew.team->parts_of_each(ceil_div(strips, strips_together_)));
  }

  template <class Task>
  void for_each_task(const Buffers& buffers, const Team& team, Index tasks,
                     const Task& task) const {
    if (is_shared(team, tasks)) {
      Crew crew{buffers, buffers.owner(0), &team, 0, false};
      for (Index index = 0; index < tasks; ++index) task(index, -1, crew);
      return;
    }
    team.for_each_with_next(tasks, [&](Index index, Index next, int worker) {
      Crew crew{buffers, buffers.owner(worker), nullptr, worker, prefetches_};
      task(index, next, crew);
    });
  }

  template <class Step>
  void for_each_lines(const Crew& crew, const Step& step) const {
    crew.for_each(shape_.lines(), lines_at_once_,
                  [&](Range lines, int worker) { step(lines, crew.buffers.lines(worker).data()); });
  }

  // A unit's groups. Its channels and its outputs are each that far from those of the next lane.
  Range groups_of(Index unit) const {
    return part_of(problem_.groups, shape_.across_groups ? shape_.lanes : 1, unit);
  }
  template <class U>
  static Planes<U> across_groups(Planes<U> planes, Index first, Index group_channels) {
    planes = planes.at(first);
    planes.stride.channel *= group_channels;
    return planes;
  }

  // Calls use(planes, window) with one of a unit's filters.
  template <class Use>
  auto with_filter(const Operands& operands, Index unit, Index filter, const Use& use) const {
    const Source source = shape_.grid.source_of({filter % shape_.channels(), 1});
    Bordered<Stored> filters = filters_of<Stored>(problem_, operands, source.channels.first);
    filters.planes = across_groups(filters.planes, filter / shape_.channels(), shape_.out_channels);
    Window taps = shape_.grid.taps_of(source);
    taps.channels = groups_of(unit);
    return use(filters, taps);
  }

  void transform_filter(const Operands& operands, Index unit, Index filter, T* to, bool with_gains,
                        Crew& crew) const {
    const T scale = static_cast<T>(1 / real(shape_.us() * shape_.vs()));
    crew.watch = nullptr;
    const Range live = with_filter(operands, unit, filter,
                                   [&](const Bordered<Stored>& filters, const Window& taps) {
                                     return load(load_, filters, taps, crew);
                                   });
    T* const gains = to + offset_of({shape_.lines(), 0});
    std::fill_n(gains, shape_.lanes, T{0});
    for_each_lines(crew, [&](Range lines, T* work) {
      rows_.forward(crew.own.plane, live, lines, work, scale, to + offset_of(lines),
                    crew.if_wanted(crew.inputs));
      if (with_gains)
        raise_lanes(crew, gains,
                    [&](T* own) { rows_.raise_energies(to + offset_of(lines), lines.count, own); });
    });
  }

  void transform_filters(const Operands& operands, const Buffers& buffers, const Team& team,
                         Range units, T* spectra, bool with_gains) const {
    for_each_task(
        buffers, team, units.count * shape_.filters(), [&](Index task, Index /*next*/, Crew& crew) {
          transform_filter(operands, units.first + task / shape_.filters(), task % shape_.filters(),
                           spectra + task * spectrum_size_, with_gains, crew);
        });
  }

  // One tile of one unit, or of the units that are repacked together.
  struct Job {
    Tile tile;
    Range groups;
    const T* filters;
    Range outputs;  // Of each group.
  };

  void convolve(const Operands& operands, const Watch* watch, const Buffers& buffers,
                const Team& team, Range units, const T* spectra) const {
    const Index tiles = shape_.grid.tiles();
    const Index bundles = ceil_div(units.count, shape_.task_units());
    // Neighbouring tasks should read neighbouring memory.
    const bool by_tile = problem_.input_packing == Packing::channels_last;
    // Where tiles are too few, several workers transform each, and share its outputs.
    const bool divisible = shape_.repacked_units == 0 && !is_shared(team, bundles * tiles);
    const Index outputs =
        ceil_div(shape_.out_channels, divisible ? team.parts_of_each(2 * bundles * tiles) : 1);
    const Index parts = ceil_div(shape_.out_channels, outputs);
    const auto job_of = [&](Index part) -> Job {
      if (part < 0) return {};
      const Index task = part / parts;
      const Range own =
          part_of(units.count, shape_.task_units(), by_tile ? task % bundles : task / tiles);
      const Index first = units.first + own.first;
      return {shape_.grid.at(by_tile ? task / bundles : task % tiles),
              shape_.repacked_units > 0 ? Range{first, own.count} : groups_of(first),
              spectra + own.first * shape_.filters() * spectrum_size_,
              part_of(shape_.out_channels, outputs, part % parts)};
    };
    for_each_task(buffers, team, bundles * tiles * parts, [&](Index task, Index next, Crew& crew) {
      const Job job = job_of(task);
      if (job.tile.empty()) return;
      crew.watch = watch;
      shape_.repacked_units > 0 ? convolve_repacked(operands, job, job_of(next), crew)
                                : convolve_in_place(operands, job, job_of(next), crew);
    });
  }

  void convolve_units(const Operands& operands, const Watch* watch, const Buffers& buffers,
                      const Team& team, Index units) const {
    // As far apart as the slab allows, for the same reason as the workers' rooms.
    const Index pitch = shape_.slab_units / team.size() * shape_.filters() * spectrum_size_;
    team.for_each_with_next(units, [&](Index unit, Index next_unit, int worker) {
      Crew crew{buffers, buffers.owner(worker), nullptr, worker, prefetches_};
      T* const spectra = buffers.filters + worker * pitch;
      const auto job_of = [&](Index tile) {
        return tile < shape_.grid.tiles()
                   ? Job{shape_.grid.at(tile), groups_of(unit), spectra, {0, shape_.out_channels}}
                   : Job{};
      };
      crew.inputs =
          with_inputs(operands, job_of(0), 0, upcoming_window<Stored>).during(pass_points_ * 3 / 4);
      for (Index filter = 0; filter < shape_.filters(); ++filter)
        transform_filter(operands, unit, filter, spectra + filter * spectrum_size_,
                         watch != nullptr, crew);
      crew.watch = watch;
      for (Index tile = 0; tile < shape_.grid.tiles(); ++tile) {
        team.checkpoint();
        if (tile + 1 == shape_.grid.tiles() && next_unit >= 0)
          crew.afterwards = with_filter(operands, next_unit, 0, upcoming_window<Stored>);
        const Job job = job_of(tile);
        if (!job.tile.empty()) convolve_in_place(operands, job, job_of(tile + 1), crew);
      }
    });
  }

  // Calls use(planes, window) with one of a job's input channels.
  template <class Use>
  auto with_inputs(const Operands& operands, const Job& job, Index channel, const Use& use) const {
    const Source source = shape_.grid.source_of({channel, 1});
    Bordered<Stored> image = input_of<Stored>(problem_, operands, job.tile.image, 0);
    image.planes = across_groups(image.planes, source.channels.first, problem_.in_channels);
    Window window = shape_.grid.inputs_of(job.tile, source);
    window.channels = job.groups;
    // Whole strips are quicker to load. What is added reaches no output that is kept.
    window.cols.count = round_up(window.cols.count, shape_.pack());
    return use(image, window);
  }

  void convolve_in_place(const Operands& operands, const Job& job, const Job& next,
                         Crew& crew) const {
    const Window outputs{job.groups, job.tile.rows, job.tile.cols};
    const auto output = [&](Index out) {
      return across_groups(operands.output.as<Stored>().item(job.tile.image), out,
                           shape_.out_channels);
    };
    const bool bypassing = columns_.bypasses(outputs, output(job.outputs.first));
    // Outputs that bypass the caches need no prefetching, which leaves more time for inputs.
    crew.backward = bypassing ? &crew.inputs : &crew.outputs;
    const auto load_channel = [&](Index channel) {
      const Job& then = channel + 1 < shape_.channels() ? job : next;
      crew.inputs = then.tile.empty()
                        ? crew.afterwards
                        : with_inputs(operands, then, (channel + 1) % shape_.channels(),
                                      upcoming_window<Stored>);
      crew.inputs.during(pass_points_ * (bypassing ? 6 : 3) / 4);
      return with_inputs(operands, job, channel,
                         [&](const Bordered<Stored>& image, const Window& window) {
                           return load(load_, image, window, crew);
                         });
    };
    const auto expect_output = [&](Index out) {
      Bordered<Stored> image = output_of<Stored>(problem_, operands, job.tile.image);
      image.planes = across_groups(image.planes, out, shape_.out_channels);
      crew.outputs = upcoming_window(image, outputs).during(pass_points_ * 3 / 4);
    };
    expect_output(job.outputs.first);
    convolve_tile(job, crew, load_channel, [&](Index out) {
      store(store_, operands, job.groups, out, outputs, output(out), crew);
      if (out + 1 < job.outputs.end()) expect_output(out + 1);
    });
  }

  void convolve_repacked(const Operands& operands, const Job& job, const Job& next,
                         Crew& crew) const {
    const Tile& tile = job.tile;
    const Range groups = job.groups;
    const Window results{{groups.first * shape_.out_channels, groups.count * shape_.out_channels},
                         tile.rows,
                         tile.cols};
    crew.outputs = upcoming_window(output_of<Stored>(problem_, operands, tile.image), results)
                       .during(pass_points_ * results.channels.count);
    if (!next.tile.empty()) {
      crew.inputs =
          upcoming_window(input_of<Stored>(problem_, operands, next.tile.image, next.groups.first),
                          shape_.grid.inputs_of(
                              next.tile, {{0, next.groups.count * problem_.in_channels}, 0, 0}))
              .during(pass_points_ * groups.count * shape_.channels());
    }
    const Strides planar{shape_.repacked_pitch(), shape_.vs(), 1};
    const Planes<T> inputs{crew.own.inputs, planar};
    const Planes<T> outputs{crew.own.outputs, planar};
    const Index channels = groups.count * problem_.in_channels;
    for (Index phase = 0; phase < shape_.grid.phases(); ++phase) {
      Window window =
          shape_.grid.inputs_of(tile, shape_.grid.source_of({phase * problem_.in_channels, 1}));
      window.channels = {0, channels};
      crew.for_each(window.rows.count, kRepackedRows, [&](Range rows, int /*worker*/) {
        load_window(load_, input_of<Stored>(problem_, operands, tile.image, groups.first),
                    {window.channels, window.rows.slice(rows), window.cols},
                    inputs.at(phase * channels, rows.first));
      });
    }
    for (Index group = 0; group < groups.count; ++group) {
      const auto load_channel = [&](Index channel) {
        const Source source = shape_.grid.source_of({channel, 1});
        const Window window = shape_.grid.inputs_of(tile, source);
        const Index phase = channel / problem_.in_channels;
        const Index plane = phase * channels + group * problem_.in_channels + source.channels.first;
        return load(own_, {inputs.read_only(), window.rows.count, window.cols.count, Border::zeros},
                    {{plane, 1}, {0, 1, window.rows.count}, {0, 1, window.cols.count}}, crew);
      };
      convolve_tile({tile,
                     {groups.first + group, 1},
                     job.filters + group * shape_.filters() * spectrum_size_,
                     job.outputs},
                    crew, load_channel, [&](Index out) {
                      store(own_, operands, {groups.first + group, 1}, out,
                            {{group * shape_.out_channels + out, 1},
                             {0, 1, tile.rows.count},
                             {0, 1, tile.cols.count}},
                            outputs, crew);
                    });
    }
    crew.for_each(tile.rows.count, kRepackedRows, [&](Range rows, int /*worker*/) {
      store_window(store_, outputs.at(0, rows.first).read_only(),
                   {results.channels, tile.rows.slice(rows), tile.cols},
                   operands.output.as<Stored>().item(tile.image));
    });
  }

  template <class Load, class Store>
  void convolve_tile(const Job& job, Crew& crew, const Load& load_channel,
                     const Store& store_channel) const {
    const Tile& tile = job.tile;
    const Range groups = job.groups;
    T* const plane = crew.own.plane;
    // Sums that wrap around leave their errors in the others, so the guard must see them too.
    const Index strips =
        crew.watch != nullptr ? shape_.strips() : ceil_div(tile.cols.count, shape_.pack());
    Range live;
    crew.seen = {};
    for (Index channel = 0; channel < shape_.channels(); ++channel) {
      live = load_channel(channel);
      if (shape_.fused()) break;
      for_each_lines(crew, [&](Range lines, T* work) {
        rows_.forward(plane, live, lines, work, 1,
                      crew.own.spectra + channel * spectrum_size_ + offset_of(lines),
                      crew.if_wanted(crew.inputs));
      });
    }
    if (crew.watch != nullptr) {
      bool wanted = false;
      for (Index lane = 0; lane < groups.count; ++lane) {
        crew.peaks[lane] = crew.seen.of_lanes({lane, shape_.pack()});
        wanted = crew.watch->admit(tile, groups.first + lane, crew.peaks[lane]) || wanted;
      }
      if (!wanted) return;
    }
    for (Index out = job.outputs.first; out < job.outputs.end(); ++out) {
      for_each_lines(crew, [&](Range lines, T* work) {
        const T* const own =
            job.filters + out * shape_.channels() * spectrum_size_ + offset_of(lines);
        if (shape_.fused()) {
          rows_.correlate(plane, live, strips, lines, work, own,
                          {crew.if_wanted(crew.inputs), crew.if_wanted(*crew.backward)});
        } else {
          rows_.invert_sum(crew.own.spectra + offset_of(lines), own, lines, work, plane, strips,
                           crew.if_wanted(*crew.backward));
        }
      });
      crew.energies = {};
      store_channel(out);
      if (crew.watch == nullptr) continue;
      const Index kept = ceil_div(tile.cols.count, shape_.pack());
      crew.for_each(strips - kept, strips_together_, [&](Range some, int /*worker*/) {
        raise_lanes(crew, crew.energies.data(), [&](T* own) {
          columns_.raise_energies(plane, {kept + some.first, some.count}, own);
        });
      });
      report(job, out, crew.energies.data(), crew);
    }
  }

  // Calls raise(vector), on behalf of one that the crew shares.
  template <class Raise>
  void raise_lanes(Crew& crew, T* shared, const Raise& raise) const {
    if (crew.team == nullptr) return raise(shared);
    std::array<T, kMaxLanes> own{};
    raise(own.data());
    const std::lock_guard lock(crew.seen_mutex);
    for (Index lane = 0; lane < shape_.lanes; ++lane)
      shared[lane] = std::max(shared[lane], own[lane]);
  }

  void report(const Job& job, Index out, const T* energies, const Crew& crew) const {
    const auto largest = [&](const T* lanes, Index lane) {
      return std::max_element(lanes + lane, lanes + lane + shape_.pack());
    };
    const T* const gains =
        job.filters + out * shape_.channels() * spectrum_size_ + offset_of({shape_.lines(), 0});
    for (Index lane = 0; lane < job.groups.count; ++lane) {
      const double gain = joint_gain(shape_.channels(), [&](Index channel) {
        return *largest(gains + channel * spectrum_size_, lane);
      });
      const Index group = job.groups.first + lane;
      crew.watch->report(
          job.tile, group, crew.peaks[lane], {group * shape_.out_channels + out, 1},
          Sighting<T>{largest(energies, lane), real(shape_.lines()), real(2 * shape_.lines()),
                      gain * real(shape_.us() * shape_.vs())});
    }
  }

  // Leaves out strips that are all border zeros, and returns the others.
  template <class From>
  Range load(const CopyKernels<From, T>& kernels, const Bordered<From>& from, Window window,
             Crew& crew) const {
    const Range cols = from.border == Border::zeros ? inside_part(window.cols, from.cols)
                                                    : Range{0, window.cols.count};
    if (cols.count == 0) return {};
    const Index first = cols.first / shape_.pack();
    const Range live{first, ceil_div(cols.end(), shape_.pack()) - first};
    window.cols.count = cols.end();
    crew.for_each(live.count, strips_together(crew, live.count), [&](Range strips, int worker) {
      Extremes<T> own;
      Extremes<T>* seen = crew.team == nullptr ? &crew.seen : &own;
      columns_.load(kernels, from, window, {first + strips.first, strips.count}, crew.own.plane,
                    crew.buffers.table(worker), crew.if_wanted(crew.inputs),
                    crew.watch == nullptr ? nullptr : seen);
      if (crew.team == nullptr) return;
      const std::lock_guard lock(crew.seen_mutex);
      crew.seen.add(own);
    });
    return live;
  }

  template <class To>
  void store(const CopyKernels<T, To>& kernels, const Operands& operands, Range groups, Index out,
             const Window& window, Planes<To> to, Crew& crew) const {
    std::array<T, kMaxLanes> bias{};
    for (Index lane = 0; lane < shape_.lanes && operands.bias != nullptr; ++lane) {
      const Index own = std::min(lane, groups.count - 1);
      const Index channel = (groups.first + own) * shape_.out_channels + out;
      load_bias<Stored>(operands, {channel, 1}, &bias[lane]);
    }
    const Index count = ceil_div(window.cols.count, shape_.pack());
    crew.for_each(count, strips_together(crew, count), [&](Range strips, int worker) {
      if (crew.watch != nullptr) {
        raise_lanes(crew, crew.energies.data(),
                    [&](T* own) { columns_.raise_energies(crew.own.plane, strips, own); });
      }
      columns_.store(kernels, crew.own.plane, strips, crew.buffers.table(worker),
                     crew.buffers.lines(worker), operands.bias == nullptr ? nullptr : bias.data(),
                     window, to, crew.if_wanted(*crew.backward));
    });
  }

  Index offset_of(Range lines) const {
    return lines.first * shape_.line_pitch() * 2 * shape_.lanes;
  }

  Problem problem_;
  PlaneFftShape shape_;
  Index spectrum_size_;  // In scalars.
  Index pass_points_;    // Of all passes of a tile, one way.
  Index strips_together_;
  // Arrays would not stay in a full cache, and AMD's own prefetching does better then.
  bool prefetches_;
  Index lines_at_once_;
  PlaneColumns<T> columns_;
  PlaneRows<T> rows_;
  CopyKernels<Stored, T> load_ = copy_kernels<Stored, T>();
  CopyKernels<T, Stored> store_ = copy_kernels<T, Stored>();
  CopyKernels<T, T> own_ = copy_kernels<T, T>();
};

}  // namespace

std::unique_ptr<Executable> make_plane_fft(const Problem& problem, const PlaneFftShape& shape) {
  return make_typed<PlaneFft>(problem, shape);
}

}  // namespace faltung::cpu
