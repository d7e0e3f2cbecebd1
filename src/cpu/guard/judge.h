// Finds the outputs of a region whose sum of magnitudes is high enough for their error, through the
// lenses of lenses.h. It reads the user's input.
#pragma once

#include <atomic>
#include <span>
#include <utility>

#include "core/workspace.h"
#include "cpu/guard/lenses.h"
#include "cpu/io/planes.h"
#include "cpu/kernels/guard/bounds.h"

namespace faltung::cpu {

// One filter's outputs in a region.
template <class T>
struct Doubt {
  T least;     // That S must reach; 0 if there is no doubt.
  Index left;  // Outputs that are not known to.
};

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
      own.at(name) = {carver.take<T>(lens.planes * lens.plane()),
                      carver.take<Witness<T>>(filters * lens.capacity),
                      carver.take<Index>(filters)};
      sizes_each = std::max(sizes_each, round_up(lens.candidates(), kCacheLine));
    }
    sizes = carver.take<T>(workers * sizes_each);
  }

  std::array<Own, std::tuple_size_v<Lenses>> own;
  Index sizes_each = 0;
  T* sizes;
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

  void aim(const Tile& tile, Index group) {
    tile_ = tile;
    group_ = group;
    staged_scales_ = {};
  }

  // Draws into the cache what screen() will read there.
  void expect(const Tile& tile, Index group) const {
    const Lens& lens = lenses_[kGlance];
    if (lens.pooled > 1 || lens.band == 1) return;
    upcoming_window(input_of<Stored>(problem_, operands_, tile.image, group),
                    window_of(lens, tile, 0))
        .fetch_now();
  }

  // Sets `left` to 1 unless all of a filter's outputs pass. S counts times `scale`.
  void screen(std::span<Doubt<T>> doubts, T scale) {
    look(kGlance, doubts, scale, [](const Doubt<T>& doubt) { return doubt.least > 0; },
         [&](Doubt<T>& doubt, Index /*out*/, const BoundArgs<T>& args, Range /*rows*/) {
           const std::atomic_ref left(doubt.left);
           if (left.load(std::memory_order_relaxed) == 0 && !kernels_.all_reach(args))
             left.store(1, std::memory_order_relaxed);
         });
  }

  // `needs` is `least` for the outputs that are left, and 0 for the others.
  void refine(std::span<Doubt<T>> doubts, Planes<T> needs, T scale) {
    for (const LensName name : {kPooling, kFine}) {
      if (name == kPooling && lenses_[name].pooled == 1) continue;
      look(name, doubts, scale,
           [](Doubt<T>& doubt) { return std::atomic_ref(doubt.left).load() > 0; },
           [&](Doubt<T>& doubt, Index out, const BoundArgs<T>& args, Range rows) {
             std::atomic_ref(doubt.left) -=
                 kernels_.clear_reached(args, needs.at(out, rows.first).data, needs.stride.row);
           });
    }
  }

 private:
  template <class Wanted, class Visit>
  void look(LensName name, std::span<Doubt<T>> doubts, T scale, const Wanted& wanted,
            const Visit& visit) {
    if (std::ranges::none_of(doubts, wanted)) return;
    const Lens& lens = lenses_[name];
    const auto& own = buffers_.own[name];
    stage(name, scale);
    const auto for_each = [&](Index tasks, const auto& body) {
      if (team_.size() > 1) return team_.for_each(tasks, body);
      for (Index task = 0; task < tasks; ++task) body(task, 0);
    };
    const auto filters = static_cast<Index>(doubts.size());
    for_each(filters, [&](Index out, int worker) {
      if (wanted(doubts[out]) && std::exchange(own.listed[out], group_) != group_)
        list_taps(lens, out, buffers_.sizes + worker * buffers_.sizes_each,
                  own.lists + out * lens.capacity);
    });
    const Index rows = tile_.rows.count;
    const Index together =
        team_.size() == 1
            ? rows
            : round_up(ceil_div(rows, team_.parts_of_each(filters / 4 + 1) * 2), kBandsAtOnce * lens.band);
    const Index parts = team_.size() == 1 ? 1 : ceil_div(rows, together);
    for_each(filters * parts, [&](Index task, int /*worker*/) {
      const Index out = parts == 1 ? task : task / parts;
      if (!wanted(doubts[out])) return;
      const Range some = part_of(rows, together, task - out * parts);
      visit(doubts[out], out,
            {.stage = own.stage + (some.first == 0 ? 0 : some.first / lens.band * lens.pitch),
             .pitch = lens.pitch,
             .witnesses = own.lists + out * lens.capacity,
             .count = lens.capacity,
             .band = lens.band,
             .rows = some.count,
             .cols = tile_.cols.count,
             .least = doubts[out].least},
            some);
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

  Planes<T> stage_of(LensName name) const {
    return {buffers_.own[name].stage, {lenses_[name].plane(), lenses_[name].pitch, 1}};
  }

  // NOLINTNEXTLINE(misc-no-recursion): the fine lens does not pool.
  void stage(LensName name, T scale) {
    if (std::exchange(staged_scales_[name], scale) == scale) return;
    const Lens& lens = lenses_[name];
    const Planes<T> to = stage_of(name);
    if (lens.pooled > 1) {
      stage(kFine, scale);
      const Index rows = rows_of(lens, tile_);
      return for_each_share(team_, lens.planes * rows, lens.pooled * lens.pitch, [&](Range some) {
        for (Index at = some.first; at < some.end(); ++at) {
          kernels_.pool(stage_of(kFine).at(at / rows, lens.first_row + at % rows * lens.band).data,
                        lens.pooled, lens.pitch, T{1} / static_cast<T>(lens.pooled),
                        to.at(at / rows, at % rows).data);
        }
      });
    }
    const Bordered<Stored> image = input_of<Stored>(problem_, operands_, tile_.image, group_);
    for (Index phase = 0; phase * lens.channels < lens.planes; ++phase) {
      const Window window = window_of(lens, tile_, phase);
      const auto load = [&](Range rows) {
        const Planes<T> own = to.at(phase * lens.channels, rows.first);
        load_window(load_, image, {window.channels, window.rows.slice(rows), window.cols}, own);
        for (Index at = 0; scale != 1 && at < lens.channels; ++at)
          kernels_.pool(own.at(at).data, 1, rows.count * lens.pitch, scale, own.at(at).data);
      };
      team_.size() == 1 ? load({0, window.rows.count})
                        : for_each_share(team_, window.rows.count, lens.channels * lens.pitch, load);
    }
  }

  void list_taps(const Lens& lens, Index out, T* sizes, Witness<T>* list) const {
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
                     lens.depth(), step, {sizes + phase * lens.channels * each, {each, lens.tap_cols, 1}});
    }
    kernels_.rank(sizes, lens.offsets.data(), lens.candidates(), static_cast<T>(lens.pooled), list,
                  lens.capacity);
  }

  const Problem& problem_;
  const RegionShape& shape_;
  const Lenses& lenses_;
  const Operands& operands_;
  const JudgeBuffers<T>& buffers_;
  Team team_;
  Tile tile_{};
  Index group_ = 0;
  std::array<T, std::tuple_size_v<Lenses>> staged_scales_{};  // 0 where the stage is stale.
  BoundKernels<Stored, T> kernels_ = bound_kernels<Stored, T>();
  CopyKernels<Stored, T> load_ = copy_kernels<Stored, T>();
};

}  // namespace faltung::cpu
