#include "cpu/methods/sliding_fft/sliding_fft.h"

#include "cpu/kernels/fft/sliding_product.h"
#include "cpu/methods/sliding_fft/line_slices.h"
#include "cpu/methods/sliding_fft/plane_slices.h"

namespace faltung::cpu {
namespace {

constexpr Index kTaskPoints = 64;

// What one worker, or a team that shares each step, works in. `T` may be std::byte, to count.
template <class T>
struct Desk {
  Desk(const SlidingFftShape& shape, std::size_t max_workspace, int workers, Carver&& carver)
      : filters(spectra(shape, shape.filters(), carver)),
        ring(spectra(shape, shape.ring(), carver)),
        sums(spectra(shape, shape.sums(), carver)),
        peaks(carver.take<Peak>(shape.ring())),
        windows(carver.take<Peak>(shape.chunk)),
        sources(carver.take<const T*>(shape.taps + shape.ring())),
        targets(carver.take<T*>(shape.chunk)),
        rooms(0, round_up(static_cast<Index>(shape.scratch_bytes()), kCacheLine), max_workspace),
        scratch(carver.take<std::byte>(static_cast<Index>(rooms.bytes(workers)))),
        bytes(carver.used()) {}

  static T* spectra(const SlidingFftShape& shape, Index count, Carver& carver) {
    return carver.take<T>(count * shape.pitch() * shape.vector_bytes / Index{sizeof(T)});
  }
  std::byte* scratch_of(int worker) const { return scratch + rooms.start(worker); }

  T* filters;  // A group's: [output][tap]
  T* ring;
  T* sums;
  Peak* peaks;    // Of the ring's slices.
  Peak* windows;  // Of all that each of a chunk's outputs meets. Negative if it is not wanted.
  const T** sources;
  T** targets;
  Rooms rooms;
  std::byte* scratch;
  std::size_t bytes;
};

// For workers that each have a desk of their own.
Rooms desks_of(const SlidingFftShape& shape, std::size_t max_workspace) {
  return {0, workspace_bytes(shape), max_workspace};
}

template <class Stored, class T, class Slices>
class SlidingFft final : public Watchable {
 public:
  SlidingFft(const Problem& problem, const SlidingFftShape& shape)
      : shape_(shape),
        max_workspace_(problem.max_workspace),
        slices_(problem, shape),
        pitch_(shape.pitch() * 2 * shape.lanes) {}

  std::size_t workspace_bytes(int workers) const override {
    return shape_.is_small() ? desks_of(shape_, max_workspace_).bytes(workers)
                             : Desk<std::byte>(shape_, max_workspace_, workers, Carver()).bytes;
  }

  std::size_t prepared_bytes() const override {
    return static_cast<std::size_t>(shape_.groups * shape_.filters() * pitch_) * sizeof(T);
  }

  void prepare(const Operands& operands, const Context& context, std::byte* to) const override {
    const Desk<T> desk(shape_, max_workspace_, context.team.size(), Carver(context.workspace));
    transform_filters(operands, {0, shape_.groups}, reinterpret_cast<T*>(to), desk, context.team);
  }

  Exposure exposure() const override { return slices_.exposure(); }

  void run_watched(const Operands& operands, const Context& context,
                   const Watch* watch) const override {
    const Team& team = context.team;
    const auto filters_of = [&](Index group, const Desk<T>& desk, const Team& crew) -> const T* {
      if (context.prepared != nullptr)
        return reinterpret_cast<const T*>(context.prepared) + group * shape_.filters() * pitch_;
      transform_filters(operands, {group, 1}, desk.filters, desk, crew);
      return desk.filters;
    };
    const auto run_group = [&](Index group, const Desk<T>& desk, const Team& crew) {
      const Job job{operands, watch, group, filters_of(group, desk, crew)};
      for (Index track = 0; track < shape_.tracks; ++track)
        run_track(job, track, {0, shape_.outputs}, desk, crew);
    };
    const auto own_desk = [&](int worker) {
      return Desk<T>(shape_, max_workspace_, 1,
                     Carver(context.workspace + desks_of(shape_, max_workspace_).start(worker)));
    };
    const auto shares_evenly = [&](Index tasks) {
      return shape_.is_small() && (tasks % team.size() == 0 || tasks >= 4 * team.size());
    };
    if (shares_evenly(shape_.groups)) {
      return team.for_each(shape_.groups, [&](Index group, int worker) {
        run_group(group, own_desk(worker), team.at_most(1));
      });
    }
    // Tracks are cut between chunks, so that the cuts have no bearing on any result.
    const Index stretch =
        round_up(std::max(ceil_div(shape_.outputs, 2 * team.parts_of_each(shape_.tracks)),
                          4 * (shape_.taps / shape_.step - 1)),
                 shape_.chunk);
    const Index cuts = ceil_div(shape_.outputs, stretch);
    const Desk<T> common(shape_, max_workspace_, team.size(), Carver(context.workspace));
    for (Index group = 0; group < shape_.groups; ++group) {
      if (!shares_evenly(shape_.tracks * cuts)) {
        run_group(group, common, team);
        continue;
      }
      // The first desk starts as the common one does.
      const Job job{operands, watch, group, filters_of(group, common, team)};
      team.for_each(shape_.tracks * cuts, [&](Index task, int worker) {
        run_track(job, task / cuts, part_of(shape_.outputs, stretch, task % cuts), own_desk(worker),
                  team.at_most(1));
      });
    }
  }

 private:
  struct Job {
    const Operands& operands;
    const Watch* watch;
    Index group;
    const T* filters;
  };

  Index end_of_points() const { return shape_.points * 2 * shape_.lanes; }

  void transform_filters(const Operands& operands, Range groups, T* to, const Desk<T>& desk,
                         const Team& team) const {
    team.for_each(groups.count * shape_.filters(), [&](Index task, int worker) {
      T* const spectrum = to + task * pitch_;
      slices_.transform_filter(operands, groups.first * shape_.out_channels + task / shape_.taps,
                               task % shape_.taps, spectrum, desk.scratch_of(worker));
      std::array<T, kMaxLanes> gains{};
      scan_.raise_energies({spectrum, shape_.points, 2 * shape_.lanes, 1, 0, shape_.lanes},
                           gains.data());
      spectrum[end_of_points()] = *std::ranges::max_element(gains);
    });
  }

  void run_track(const Job& job, Index track, Range outputs, const Desk<T>& desk,
                 const Team& team) const {
    const Index ring = shape_.ring();
    Index loaded = outputs.first * shape_.step;
    for (Index first = outputs.first; first < outputs.end(); first += shape_.chunk) {
      team.checkpoint();
      const Range chunk{first, std::min(shape_.chunk, outputs.end() - first)};
      const Range inputs{first * shape_.step, shape_.inputs_for(chunk.count)};
      team.for_each_apart(inputs.end() - loaded, [&](Index task, int worker) {
        const Index slot = (loaded + task) % ring;
        desk.peaks[slot] =
            slices_.transform_input(job.operands, job.group, track, loaded + task,
                                    desk.ring + slot * pitch_, desk.scratch_of(worker));
      });
      loaded = inputs.end();
      Range live;
      for (Index i = 0; i < inputs.count; ++i) {
        const Index slot = (inputs.first + i) % ring;
        desk.sources[shape_.taps + i] = desk.ring + slot * pitch_;
        if (desk.peaks[slot].size == 0) continue;
        live.first = live.count == 0 ? i : live.first;
        live.count = i + 1 - live.first;
      }
      for (Index i = 0; i < chunk.count; ++i) {
        desk.targets[i] = shape_.sums() > 0 ? desk.sums + i * pitch_
                                            : desk.ring + (first + i) * shape_.step % ring * pitch_;
      }
      for (Index out = 0; out < shape_.out_channels; ++out) {
        multiply(job.filters + out * shape_.taps * pitch_, chunk.count, live, desk, team);
        team.for_each(chunk.count, [&](Index i, int worker) {
          finish(job, slices_.tile_of(track, first + i), out, first + i, i, desk, worker);
        });
      }
    }
  }

  void multiply(const T* filters, Index outputs, Range live, const Desk<T>& desk,
                const Team& team) const {
    if (shape_.taps == 1) {
      return team.for_each(outputs, [&](Index i, int /*worker*/) {
        spectrum_.pointwise(
            {desk.sources[1 + i], filters, desk.targets[i], 0, 0, 1, 1, shape_.points});
      });
    }
    for (Index tap = 0; tap < shape_.taps; ++tap) desk.sources[tap] = filters + tap * pitch_;
    team.for_each_run(
        ceil_div(shape_.points, kTaskPoints), [&](Index task, Index end, int /*worker*/) {
          const Index first = task * kTaskPoints;
          sliding_.product({desk.sources,
                            desk.targets,
                            outputs,
                            shape_.taps,
                            shape_.step,
                            live,
                            {first, std::min(shape_.points, end * kTaskPoints) - first}});
        });
  }

  // Output `slice` of its track is number `place` of its chunk.
  void finish(const Job& job, const Tile& tile, Index out, Index slice, Index place,
              const Desk<T>& desk, int worker) const {
    Peak& inputs = desk.windows[place];
    if (job.watch != nullptr && out == 0) {
      inputs = {};
      for (Index tap = 0, slot = slice * shape_.step % shape_.ring(); tap < shape_.taps; ++tap) {
        inputs.add(desk.peaks[slot]);
        slot = slot + 1 == shape_.ring() ? 0 : slot + 1;
      }
      if (!job.watch->admit(tile, job.group, inputs)) inputs.size = -1;
      // The last piece of a kernel meets more of a block than the windows that were measured.
      if (!shape_.plane && shape_.taps > shape_.step) inputs.norm = HUGE_VAL;
    }
    if (job.watch != nullptr && inputs.size < 0) return;
    const Index channel = job.group * shape_.out_channels + out;
    T bias = 0;
    load_bias<Stored>(job.operands, {channel, 1}, &bias);
    T energy = 0;
    Sighting<T> sighting =
        slices_.invert(desk.targets[place], tile,
                       job.operands.output.template as<Stored>().item(tile.image).at(channel), bias,
                       job.watch != nullptr ? &energy : nullptr, desk.scratch_of(worker));
    if (job.watch == nullptr) return;
    const T* const gains = job.filters + out * shape_.taps * pitch_ + end_of_points();
    // Slices of zeros add no error.
    const auto gain_of = [&](Index tap) {
      return desk.peaks[(slice * shape_.step + tap) % shape_.ring()].size == 0
                 ? 0
                 : gains[tap * pitch_];
    };
    sighting.gain = joint_gain(shape_.taps, gain_of) / slices_.scale();
    job.watch->report(tile, job.group, inputs, {channel, 1}, sighting);
  }

  SlidingFftShape shape_;
  std::size_t max_workspace_;
  Slices slices_;
  Index pitch_;  // Scalars from one spectrum to the next.
  SlidingKernels<T> sliding_ = sliding_kernels<T>();
  SpectrumKernels<T> spectrum_ = spectrum_kernels<T>();
  ScanKernels<T> scan_ = scan_kernels<T>();
};

template <class Stored, class T>
using OfPlanes = SlidingFft<Stored, T, PlaneSlices<Stored, T>>;
template <class Stored, class T>
using OfLines = SlidingFft<Stored, T, LineSlices<Stored, T>>;

}  // namespace

std::size_t workspace_bytes(const SlidingFftShape& shape) {
  return Desk<std::byte>(shape, 0, 1, Carver()).bytes;
}

std::unique_ptr<Executable> make_sliding_fft(const Problem& problem, const SlidingFftShape& shape) {
  return shape.plane ? make_typed<OfPlanes>(problem, shape) : make_typed<OfLines>(problem, shape);
}

}  // namespace faltung::cpu
