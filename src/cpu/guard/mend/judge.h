// Finds the outputs of a region whose sum of magnitudes is high enough for their error, through the
// lenses of lenses.h. It reads the user's input.
#pragma once

#include <span>
#include <utility>

#include "core/workspace.h"
#include "cpu/guard/mend/lenses.h"
#include "cpu/io/planes.h"
#include "cpu/kernels/guard/bounds.h"
#include "cpu/kernels/guard/levels.h"
#include "runtime/relaxed.h"

namespace faltung::cpu {

template <class T>
struct JudgeBuffers {
  struct Own {
    T* stage;
    Witness<T>* lists;  // [filter]
    Index* listed;      // The group that each is for.
  };

  JudgeBuffers(const Lenses& lenses, Index filters, int workers, Carver& carver) {
    for (std::size_t name = 0; name < lenses.size(); ++name) {
      const Lens& lens = lenses.at(name);
      own.at(name) = {carver.take<T>(lens.images * lens.planes * lens.plane()),
                      carver.take<Witness<T>>(filters * lens.capacity),
                      carver.take<Index>(filters)};
      sizes_each = std::max(sizes_each, round_up(std::max(lens.candidates() + 2 * kRankedAtOnce,
                                                          lens.pooled * lens.pitch),
                                                 kCacheLine));
    }
    sizes = carver.take<T>(workers * sizes_each);
    places = carver.take<std::int32_t>(workers * sizes_each);
  }

  std::array<Own, std::tuple_size_v<Lenses>> own;
  Index sizes_each = 0;
  T* sizes;  // These two are for each worker.
  std::int32_t* places;
};

template <class Stored, class T>
class Judge {
 public:
  Judge(const Problem& problem, const RegionShape& shape, const Lenses& lenses,
        const Operands& operands, const JudgeBuffers<T>& buffers, const Team& team)
      : problem_(problem),
        shape_(shape),
        lenses_(lenses),
        operands_(operands),
        buffers_(buffers),
        team_(team) {
    for (const auto& own : buffers.own) std::fill_n(own.listed, problem.out_channels, -1);
  }

  // Several images are for screen() alone.
  void aim(const Tile& tile, Index group, Index images) {
    images_ = images;
    tile_ = tile;
    group_ = group;
    staged_scales_ = {};
  }

  // Draws into the cache what screen() will read there.
  void expect(const Tile& tile, Index group) const {
    const Lens& lens = lenses_[kGlance];
    if (lens.pooled > 1 || lens.band == 1 || lens.planes > 1 || tile.empty()) return;
    upcoming_window(input_of<Stored>(problem_, operands_, tile.image, group),
                    window_of(lens, tile, 0))
        .fetch_now();
  }

  // Sets `left` to 1 unless all of a filter's outputs pass. S counts times `scale`.
  void screen(std::span<Doubt<T>> doubts, T scale) {
    constexpr Index kFilters = 32;
    if (!get_ready(kGlance, doubts, scale, [](const Doubt<T>& doubt) { return doubt.least > 0; }))
      return;
    for_each_part_of(kGlance, ceil_div(std::ssize(doubts), kFilters),
                     [&](Index task, BoundArgs<T> args, Index /*row*/) {
                       const Range some = part_of(std::ssize(doubts), kFilters, task);
                       args.witnesses += some.first * args.count;
                       for (Index image = 0; image < images_;
                            ++image, args.stage += lenses_[kGlance].plane())
                         kernels_.screen(args, &doubts[some.first], some.count);
                     });
  }

  // `needs` is `least` for the outputs that are left, and 0 for the others.
  void refine(std::span<Doubt<T>> doubts, Planes<T> needs, T scale) {
    for (const LensName name : {kPooling, kFine}) {
      if (name == kPooling && lenses_[name].pooled == 1) continue;
      if (!get_ready(name, doubts, scale, [](const Doubt<T>& doubt) { return doubt.left > 0; }))
        return;
      for_each_part_of(name, std::ssize(doubts), [&](Index out, BoundArgs<T> args, Index row) {
        const Relaxed left(doubts[out].left);
        args.witnesses += out * args.count;
        if (left.load() > 0)
          left.add(-kernels_.clear_reached(args, doubts[out].least, needs.at(out, row).data,
                                           needs.stride.row));
      });
    }
  }

 private:
  // A team of one would take longer to start than most of these tasks.
  template <class Body>
  void for_each(Index tasks, const Body& body) const {
    if (team_.size() > 1) return team_.for_each(tasks, body);
    for (Index task = 0; task < tasks; ++task) body(task, 0);
  }

  T* scratch(int worker) const { return buffers_.sizes + worker * buffers_.sizes_each; }

  // False if no filter is wanted.
  template <class Wanted>
  bool get_ready(LensName name, std::span<Doubt<T>> doubts, T scale, const Wanted& wanted) {
    if (std::ranges::none_of(doubts, wanted)) return false;
    const auto& own = buffers_.own[name];
    if (std::exchange(staged_scales_[name], scale) != scale) stage(name, scale);
    const auto is_missing = [&](Index out) {
      return wanted(doubts[out]) && own.listed[out] != group_;
    };
    Index first = 0;
    while (first < std::ssize(doubts) && !is_missing(first)) ++first;
    for_each(std::ssize(doubts) - first, [&](Index task, int worker) {
      const Index out = first + task;
      if (!is_missing(out)) return;
      list_taps(lenses_[name], out, worker, own.lists + out * lenses_[name].capacity);
      own.listed[out] = group_;
    });
    return true;
  }

  // Calls visit(task, args, first row) for each task and each part of the rows.
  template <class Visit>
  void for_each_part_of(LensName name, Index tasks, const Visit& visit) const {
    const Lens& lens = lenses_[name];
    const auto& own = buffers_.own[name];
    const Index rows = tile_.rows.count;
    const BoundArgs<T> whole{own.stage, lens.pitch, own.lists,       lens.capacity,
                             lens.band, rows,       tile_.cols.count};
    if (team_.size() == 1)
      return for_each(tasks, [&](Index task, int /*worker*/) { visit(task, whole, 0); });
    const Index together = round_up(ceil_div(rows, 2 * team_.parts_of_each(tasks / 4 + 1) - 1),
                                    kBandsAtOnce * lens.band);
    for_each(tasks * ceil_div(rows, together), [&](Index task, int /*worker*/) {
      const Range some = part_of(rows, together, task / tasks);
      BoundArgs<T> args = whole;
      args.stage += some.first / lens.band * lens.pitch;
      args.rows = some.count;
      visit(task % tasks, args, some.first);
    });
  }

  Index rows_of(const Lens& lens, const Tile& tile) const {
    return lens.staged_rows - ceil_div(shape_.height(), lens.band) +
           ceil_div(tile.rows.count, lens.band);
  }

  Window window_of(const Lens& lens, const Tile& tile, Index phase) const {
    const TileGrid& grid = shape_.grid;
    Window window = grid.inputs_of(tile, grid.source_of({phase * grid.in_channels, lens.channels}));
    window.rows = {window.rows.at(lens.first_row), window.rows.step * lens.band,
                   rows_of(lens, tile)};
    window.cols.count = tile.cols.count + lens.tap_cols - 1;
    return window;
  }

  void stage(LensName name, T scale) {
    const Lens& lens = lenses_[name];
    Bordered<Stored> image = input_of<Stored>(problem_, operands_, tile_.image, group_);
    if (images_ > 1) image.planes.stride.channel = operands_.input.item_stride;
    const Index channels = images_ * lens.channels;
    for (Index phase = 0; phase * lens.channels < lens.planes; ++phase) {
      Window window = window_of(lens, tile_, phase);
      window.channels.count = channels;
      const Planes<T> to{buffers_.own[name].stage + phase * channels * lens.plane(),
                         {lens.plane(), lens.pitch, 1}};
      // Small planes all have their border in the same place, and it is a good part of them.
      const Window before = std::exchange(staged_[name], window);
      const bool zeroed = lens.planes == lens.channels && before.rows == window.rows &&
                          before.cols == window.cols && before.channels.count >= channels;
      const Index parts = std::min(window.rows.count, 2 * team_.parts_of_each(1) - 1);
      for_each(parts, [&](Index part, int worker) {
        const Range rows =
            parts == 1 ? Range{0, window.rows.count}
                       : part_of(window.rows.count, ceil_div(window.rows.count, parts), part);
        if (rows.count <= 0) return;
        const Window some{window.channels, window.rows.slice(rows), window.cols};
        if (lens.pooled > 1)
          return pool(lens, image, some, scale, scratch(worker), to.at(0, rows.first));
        load_window(load_, image, some, to.at(0, rows.first), zeroed);
        for (Index channel = 0; scale != 1 && channel < channels; ++channel) {
          T* const own = to.at(channel, rows.first).data;
          kernels_.pool(own, 1, rows.count * lens.pitch, floor_for(scale), scale, own);
        }
      });
    }
  }

  // Each row of the window is the first of its pool. Means cannot overflow.
  void pool(const Lens& lens, const Bordered<Stored>& image, const Window& window, T scale, T* rows,
            Planes<T> to) const {
    for (Index channel = 0; channel < window.channels.count; ++channel) {
      for (Index row = 0; row < window.rows.count; ++row) {
        load_window(load_, image,
                    {{channel, 1},
                     {window.rows.at(row), window.rows.step / lens.band, lens.pooled},
                     window.cols},
                    {rows, {0, lens.pitch, 1}});
        kernels_.pool(rows, lens.pooled, lens.pitch, floor_for(scale),
                      scale / static_cast<T>(lens.pooled), to.at(channel, row).data);
      }
    }
  }

  void list_taps(const Lens& lens, Index out, int worker, Witness<T>* list) const {
    T* const sizes = scratch(worker);
    const TileGrid& grid = shape_.grid;
    const Planes<const Stored> filter =
        operands_.weight.as<const Stored>().item(group_ * problem_.out_channels + out);
    const Index each = lens.tap_rows * lens.tap_cols;
    if (lens.planes > lens.channels) std::fill_n(sizes, lens.candidates(), T{0});
    for (Index phase = 0; phase * lens.channels < lens.planes; ++phase) {
      const Source source = grid.source_of({phase * grid.in_channels, lens.channels});
      const Window taps = grid.taps_of(source);
      const Index first = lens.first_row - lens.band + 1;
      const Index step = lens.row_step * lens.band;
      const Index room = grid.rows.own_taps(source.row_phase) - first - lens.depth();
      if (room < 0) continue;
      const Planes<const Stored> own = filter.at(0, taps.rows.at(first), taps.cols.first)
                                           .every(grid.rows.taps() > 1 ? taps.rows.step : 1,
                                                  grid.cols.taps() > 1 ? taps.cols.step : 1);
      kernels_.erode(own,
                     {lens.channels, std::min(lens.tap_rows, room / step + 1),
                      grid.cols.own_taps(source.col_phase)},
                     lens.depth(), step,
                     {sizes + phase * lens.channels * each, {each, lens.tap_cols, 1}});
    }
    kernels_.rank({sizes, lens.offsets.data(), buffers_.places + worker * buffers_.sizes_each,
                   lens.candidates(), static_cast<T>(lens.pooled), list, lens.capacity});
  }

  const Problem& problem_;
  const RegionShape& shape_;
  const Lenses& lenses_;
  const Operands& operands_;
  const JudgeBuffers<T>& buffers_;
  Team team_;
  Tile tile_{};
  Index group_ = 0;
  Index images_ = 1;
  std::array<T, std::tuple_size_v<Lenses>> staged_scales_{};  // 0 where the stage is stale.
  std::array<Window, std::tuple_size_v<Lenses>> staged_{};
  BoundKernels<Stored, T> kernels_ = bound_kernels<Stored, T>();
  CopyKernels<Stored, T> load_ = copy_kernels<Stored, T>();
};

}  // namespace faltung::cpu
