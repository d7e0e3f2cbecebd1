// One region in scratch memory: its inputs, the levels of its windows, and the plans that sum it.
#pragma once

#include <algorithm>
#include <atomic>
#include <cmath>
#include <mutex>
#include <utility>

#include "cpu/guard/mend/mend_plan.h"

namespace faltung::cpu {

template <class Stored, class T>
class StagedRegion {
 public:
  StagedRegion(const MendPlan& plan, const Operands& operands, const Survey& survey,
               const MendBuffers<T>& buffers, const Team& team)
      : plan_(plan),
        shape_(plan.shape),
        part_(plan.shape.part),
        operands_(operands),
        survey_(survey),
        buffers_(buffers),
        team_(team),
        levels_(buffers.levels[0]),
        spare_levels_(buffers.levels[1]) {}

  void aim(const Tile& tile, Index group) {
    tile_ = tile;
    group_ = group;
  }

  const Tile& tile() const { return tile_; }
  Index group() const { return group_; }
  const Level* levels() const { return levels_; }
  bool has_negatives() const { return negative_; }
  Level brightest_input() const { return brightest_; }

  Planes<T> inputs(T* data) const {
    return {data, {shape_.input_plane(), shape_.input_pitch(), 1}};
  }
  Planes<T> outputs(T* data) const {
    return {data, {shape_.output_plane(), shape_.output_pitch(), 1}};
  }
  Planes<const Stored> filter(Index out) const {
    return operands_.weight.as<const Stored>().item(group_ * part_.out_channels + out);
  }
  T bias(Index out) const {
    T value = 0;
    load_bias<Stored>(operands_, {group_ * part_.out_channels + out, 1}, &value);
    return value;
  }

  // Adds up count(part) over parts of the outputs of one filter.
  template <class Count>
  Index over_outputs(const Count& count) const {
    return total_of(tile_.rows.count * shape_.output_pitch(), count);
  }

  // ---- In the user's arrays

  Bordered<Stored> image() const {
    return input_of<Stored>(plan_.problem, operands_, tile_.image, group_);
  }
  Planes<Stored> target(Index out) const {
    return operands_.output.as<Stored>()
        .item(tile_.image)
        .at(group_ * part_.out_channels + out, tile_.rows.first, tile_.cols.first)
        .every(tile_.rows.safe_step(), tile_.cols.safe_step());
  }

  bool has_whole_inputs() const { return for_each_line(image(), window(), scan_.all_whole); }

  void round_outputs(Index out) const {
    for_each_share(team_, tile_.rows.count, tile_.cols.count, [&](Range rows) {
      for (Index row = rows.first; row < rows.end(); ++row) {
        const Planes<Stored> line = target(out).at(0, row);
        scan_.round(line.data, line.stride.col, tile_.cols.count);
      }
    });
  }

  // To `sums`. Infinities fill the rows up, since no doubt falls on those.
  void fetch_outputs(Index out) const {
    for_each_share(team_, tile_.rows.count, tile_.cols.count, [&](Range rows) {
      const Planes<T> to = outputs(buffers_.sums).at(out, rows.first);
      load_.copy_strictly(target(out).at(0, rows.first).read_only(), to,
                          {1, rows.count, tile_.cols.count});
      for (Index col = tile_.cols.count; col < shape_.output_pitch(); ++col) {
        for (Index row = 0; row < rows.count; ++row)
          *to.at(0, row, col).data = std::numeric_limits<T>::infinity();
      }
    });
  }

  void store_results(Range filters) const {
    for_each_share(team_, tile_.rows.count, filters.count * tile_.cols.count, [&](Range rows) {
      store_.copy(outputs(buffers_.results).at(filters.first, rows.first).read_only(),
                  target(filters.first).at(0, rows.first),
                  {filters.count, rows.count, tile_.cols.count});
    });
  }

  void load() const {
    const Index channels = part_.in_channels;
    const Window all = window();
    const Index pitch = shape_.input_pitch();
    for_each_share(team_, part_.rows.input, pitch * channels, [&](Range some) {
      const Planes<T> to = inputs(buffers_.pixels).at(0, some.first);
      const Index live = std::clamp<Index>(all.rows.count - some.first, 0, some.count);
      load_window(load_, image(), {{0, channels}, all.rows.slice({some.first, live}), all.cols},
                  to);
      if (all.cols.count < pitch)
        load_.fill_zero(to.at(0, 0, all.cols.count), {channels, live, pitch - all.cols.count});
      if (live < some.count) load_.fill_zero(to.at(0, live), {channels, some.count - live, pitch});
    });
  }

  bool has_finite_inputs() const {
    return scan_kernels<T>().all_finite(buffers_.pixels, 1,
                                        part_.in_channels * shape_.input_plane());
  }

  // ---- Levels

  // Gives each output the level of the largest input in its window.
  void measure_windows() {
    negative_ = total_of(shape_.input_plane(), [&](Range some) {
                  std::fill_n(levels_ + some.first, some.count, 0);
                  Index negative = 0;
                  for (Index channel = 0; channel < part_.in_channels; ++channel) {
                    negative +=
                        kernels_.raise(inputs(buffers_.pixels).at(channel).data + some.first,
                                       levels_ + some.first, some.count);
                  }
                  return negative;
                }) > 0;
    brightest_ = census_of(levels_, shape_.input_plane(), {0, kNanLevel}).high;
    Index valid = shape_.input_plane();
    widen(part_.cols.kernel, 1, valid);
    widen(part_.rows.kernel, shape_.input_pitch(), valid);
    const Index pitch = shape_.output_pitch();
    for_each_share(team_, tile_.rows.count, pitch, [&](Range some) {
      for (Index row = some.first; row < some.end(); ++row) {
        Level* to = spare_levels_ + row * pitch;
        const Level* from = levels_ + row * part_.rows.stride * shape_.input_pitch();
        if (part_.cols.stride == 1) {
          std::copy_n(from, tile_.cols.count, to);
        } else {
          for (Index col = 0; col < tile_.cols.count; ++col)
            to[col] = from[col * part_.cols.stride];
        }
        std::fill(to + tile_.cols.count, to + pitch, 0);
      }
    });
    std::swap(levels_, spare_levels_);
  }

  // Notes the windows where any filter's result is open, for pending().
  void mark_open() const {
    over_outputs([&](Range some) {
      std::fill_n(spare_levels_ + some.first, some.count, 0);
      for (Index out = 0; out < part_.out_channels; ++out) {
        if (buffers_.open[out] <= 0) continue;
        kernels_.mark_open(outputs(buffers_.results).at(out).data + some.first,
                           levels_ + some.first, spare_levels_ + some.first, some.count);
      }
      return 0;
    });
  }

  Census pending(Level from) const {
    return census_of(spare_levels_, tile_.rows.count * shape_.output_pitch(), {from, kNanLevel});
  }

  // Stops counting above `most`.
  Index count_inputs(T low, T high, Index most) const {
    constexpr Index kStretch = 1024;
    std::atomic<Index> all{0};
    for_each_share(team_, part_.in_channels * shape_.input_plane(), 1, [&](Range some) {
      Index own = 0;
      const Index room = most - all.load(std::memory_order_relaxed);
      for (Index at = some.first; at < some.end() && own <= room; at += kStretch)
        own += kernels_.count_between(buffers_.pixels + at, std::min(kStretch, some.end() - at),
                                      low, high);
      all += own;
    });
    return std::min(all.load(), most + 1);
  }

  // ---- Sums

  // The inputs below `limit`, times `scale`.
  T* sift(T limit, T scale, bool signs = true) const {
    if (brightest_ < level_of(limit) && scale == 1 && signs) return buffers_.pixels;
    for_each_share(team_, part_.in_channels * shape_.input_plane(), 1, [&](Range some) {
      kernels_.sift(buffers_.pixels + some.first, buffers_.sifted + some.first, some.count, limit,
                    scale, signs);
    });
    return buffers_.sifted;
  }

  // To `sums`. The ledger that it gives has their errors, as those of region 0.
  Ledger transform(Width width, T* from) {
    const Watchable& plan = plan_.transforms.at(width).watchable();
    const Operands operands = as_problem(from, weight(), buffers_.sums);
    Context context = room();
    if (plan_.prepared_bytes(width) > 0) {
      if (std::exchange(prepared_groups_.at(width), group_) != group_)
        plan.prepare(operands, context, buffers_.prepared.at(width));
      context.prepared = buffers_.prepared.at(width);
    }
    const Ledger ledger(part_, whole_, buffers_.entries, part_.out_channels);
    const Watch watch(part_, operands.input, plan.exposure(), survey_.of_group(part_, group_),
                      ledger);
    plan.run_watched(operands, context, &watch);
    return ledger;
  }

  // S itself, to `magnitudes`.
  void transform_magnitudes(T limit, T scale) {
    const Tensor<T> taps = dense_filters(buffers_.tap_magnitudes);
    if (std::exchange(magnitudes_group_, group_) != group_) {
      copy_filters(taps);
      std::transform(taps.data, taps.item(part_.out_channels).data, taps.data,
                     [](T tap) { return std::abs(tap); });
    }
    plan_.transforms[kNarrow].plan->run(
        as_problem(sift(limit, scale, false), taps.template as<const void>(), buffers_.magnitudes),
        room());
  }

  // To `results`, whatever the inputs.
  void sum_directly() {
    Operands operands = as_problem(buffers_.pixels, weight(), buffers_.results);
    if (operands_.bias != nullptr) {
      for (Index out = 0; out < part_.out_channels; ++out) buffers_.biases[out] = bias(out);
      operands.bias = buffers_.biases;
      operands.bias_stride = 1;
    }
    plan_.direct.plan->run(operands, room());
  }

 private:
  Window window() const {
    return {{0, part_.in_channels},
            RegionShape::span_of(plan_.problem.rows, tile_.rows),
            RegionShape::span_of(plan_.problem.cols, tile_.cols)};
  }

  template <class Count>
  Index total_of(Index size, const Count& count) const {
    std::atomic<Index> all{0};
    for_each_share(team_, size, 1, [&](Range some) { all += count(some); });
    return all.load();
  }

  Census census_of(const Level* levels, Index count, Band band) const {
    Census all;
    std::mutex mutex;
    for_each_share(team_, count, 1, [&](Range some) {
      const Census own = kernels_.census(levels + some.first, some.count, band);
      const std::lock_guard lock(mutex);
      all = {all.count + own.count, std::min(all.low, own.low), std::max(all.high, own.high)};
    });
    return all;
  }

  // After each pass a level covers four times the taps. The plane is taken as one long row, since
  // what runs over the end of a row belongs to no output.
  void widen(Index taps, Index pitch, Index& valid) {
    for (Index covered = 1; covered < taps;) {
      const Index more = std::min(3 * covered, taps - covered);
      const std::array shifts{std::min(covered, more) * pitch, std::min(2 * covered, more) * pitch,
                              more * pitch};
      valid -= more * pitch;
      for_each_share(team_, valid, 1, [&](Range some) {
        kernels_.largest(levels_ + some.first, shifts, spare_levels_ + some.first, some.count);
      });
      std::swap(levels_, spare_levels_);
      covered += more;
    }
  }

  Context room() const { return {buffers_.workspace, team_}; }
  Operands as_problem(T* from, const Tensor<const void>& taps, T* to) const {
    return {.input = {from, 0, inputs(from).stride},
            .weight = taps,
            .output = {to, 0, outputs(to).stride}};
  }

  Tensor<T> dense_filters(T* data) const {
    return {data, shape_.taps(), {part_.rows.kernel * part_.cols.kernel, part_.cols.kernel, 1}};
  }
  void copy_filters(const Tensor<T>& to) const {
    team_.for_each(part_.out_channels, [&](Index out, int /*worker*/) {
      load_.copy(filter(out), to.item(out),
                 {part_.in_channels, part_.rows.kernel, part_.cols.kernel});
    });
  }
  Tensor<const void> weight() {
    if constexpr (std::is_same_v<Stored, T>) {
      return {filter(0).data, operands_.weight.item_stride, operands_.weight.stride};
    } else {
      const Tensor<T> wide = dense_filters(buffers_.weights);
      if (std::exchange(widened_group_, group_) != group_) copy_filters(wide);
      return wide.template as<const void>();
    }
  }

  const MendPlan& plan_;
  const RegionShape& shape_;
  const Problem& part_;
  const Operands& operands_;
  Survey survey_;
  const MendBuffers<T>& buffers_;
  Team team_;
  TileGrid whole_ = RegionShape::grid_of(part_, shape_.height(), shape_.width());
  Level* levels_;
  Level* spare_levels_;
  Tile tile_{};
  Index group_ = 0;
  std::array<Index, 2> prepared_groups_{-1, -1};
  Index widened_group_ = -1;
  Index magnitudes_group_ = -1;
  bool negative_ = false;
  Level brightest_ = 0;
  LevelKernels<T> kernels_ = level_kernels<T>();
  ScanKernels<Stored> scan_ = scan_kernels<Stored>();
  CopyKernels<Stored, T> load_ = copy_kernels<Stored, T>();
  CopyKernels<T, Stored> store_ = copy_kernels<T, Stored>();
};

}  // namespace faltung::cpu
