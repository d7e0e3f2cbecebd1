// One region's inputs in scratch memory, and the passes over it that mend.h describes.
#pragma once

#include <algorithm>
#include <atomic>
#include <cmath>
#include <mutex>
#include <numeric>
#include <utility>

#include "cpu/guard/mend.h"
#include "cpu/io/typed.h"

namespace faltung::cpu {

template <class Stored, class T>
class StagedRegion {
 public:
  StagedRegion(const MendPlan& plan, const Operands& operands, const Team& team, std::byte* memory)
      : plan_(plan),
        part_(plan.part),
        operands_(operands),
        team_(team),
        carver_(memory),
        buffers_(plan, carver_) {}

  void load(const Tile& tile, Index group) {
    tile_ = tile;
    group_ = group;
    const auto span = [](const Axis& axis, const Samples& outputs) {
      return Samples{axis.position(outputs.first, 0), 1,
                     (outputs.count - 1) * axis.stride + axis.window()};
    };
    const Samples rows = span(plan_.problem.rows, tile.rows);
    const Samples cols = span(plan_.problem.cols, tile.cols);
    const Index width = part_.cols.input;
    const Index channels = part_.in_channels;
    for_rows(part_.rows.input, width * channels, [&](Range some) {
      const Planes<T> to = pixels(buffers_.pixels).at(0, some.first);
      const Index live = std::clamp<Index>(rows.count - some.first, 0, some.count);
      load_window(load_, input_of<Stored>(plan_.problem, operands_, tile.image, group),
                  {{0, channels}, rows.slice({some.first, live}), cols}, to);
      if (cols.count < width) {
        load_.fill_zero(to.at(0, 0, cols.count), {channels, live, width - cols.count});
      }
      if (live < some.count) load_.fill_zero(to.at(0, live), {channels, some.count - live, width});
    });
  }

  // Gives each output the level of the largest input in its window.
  void measure_windows() {
    std::atomic<bool> negative{false};
    for_chunks(1, plan_.plane_pixels(), [&](Index /*plane*/, Range some) {
      std::fill_n(buffers_.levels + some.first, some.count, 0);
      for (Index channel = 0; channel < part_.in_channels; ++channel) {
        if (kernels_.raise(pixels(buffers_.pixels).at(channel).data + some.first,
                           buffers_.levels + some.first, some.count)) {
          negative.store(true, std::memory_order_relaxed);
        }
      }
    });
    negative_ = negative.load();
    Index valid = plan_.plane_pixels();
    widen(part_.cols, 1, valid);
    widen(part_.rows, part_.cols.input, valid);
    const Index width = plan_.regions.width;
    for_rows(plan_.regions.height, width, [&](Range some) {
      for (Index row = some.first; row < some.end(); ++row) {
        Level* to = buffers_.spare_levels + row * width;
        const Level* from = buffers_.levels + row * part_.rows.stride * part_.cols.input;
        const Index live = row < tile_.rows.count ? tile_.cols.count : 0;
        if (part_.cols.stride == 1) {
          std::copy_n(from, live, to);
        } else {
          for (Index col = 0; col < live; ++col) to[col] = from[col * part_.cols.stride];
        }
        std::fill(to + live, to + width, 0);
      }
    });
    std::swap(buffers_.levels, buffers_.spare_levels);
  }

  // Of the outputs.
  Census census(Band band) const {
    Census all;
    std::mutex mutex;
    for_chunks(1, plan_.plane_outputs(), [&](Index /*plane*/, Range some) {
      const Census own = kernels_.census(buffers_.levels + some.first, some.count, band);
      const std::lock_guard lock(mutex);
      all = {all.count + own.count, std::min(all.low, own.low), std::max(all.high, own.high)};
    });
    return all;
  }

  // Stops counting above `most`.
  Index count_outliers(T limit, Index most) const {
    std::atomic<Index> all{0};
    for_chunks(1, part_.in_channels * plan_.plane_pixels(), [&](Index /*plane*/, Range some) {
      if (all.load(std::memory_order_relaxed) > most) return;
      all += kernels_.count_outliers(buffers_.pixels + some.first, some.count, limit);
    });
    return all.load();
  }

  void sum_all() const {
    plan_.direct.plan->run(as_problem(buffers_.pixels, buffers_.sums), room());
  }

  // Convolves the inputs below `limit`, times `scale`. Without `merge`, that goes to every sum.
  void run_layer(T limit, T scale, const Merge<T>* merge) {
    for_chunks(1, part_.in_channels * plan_.plane_pixels(), [&](Index /*plane*/, Range some) {
      kernels_.sift(buffers_.pixels + some.first, buffers_.sifted + some.first, some.count, limit,
                    scale);
    });
    const Executable& plan = *plan_.layer.plan;
    const Operands operands = as_problem(buffers_.sifted, merge ? buffers_.layer : buffers_.sums);
    Context context = room();
    if (plan_.prepared_bytes() > 0) {
      if (std::exchange(prepared_group_, group_) != group_) {
        plan.prepare(operands, context, buffers_.prepared);
      }
      context.prepared = buffers_.prepared;
    }
    plan.run(operands, context);
    if (merge == nullptr) return;
    for_chunks(part_.out_channels, plan_.plane_outputs(), [&](Index out, Range some) {
      kernels_.merge(outputs(buffers_.layer).at(out).data + some.first,
                     buffers_.levels + some.first, outputs(buffers_.sums).at(out).data + some.first,
                     some.count, *merge);
    });
  }

  void add_outliers(T limit) const {
    constexpr Index kStretch = 256;
    const Index total = part_.in_channels * plan_.plane_pixels();
    Index found = 0;
    const auto add_found = [&] {
      team_.for_each(part_.out_channels, [&](Index out, int /*worker*/) {
        for (Index i = 0; i < found; ++i) {
          team_.checkpoint();
          add_pixel(buffers_.outliers[i], out);
        }
      });
      found = 0;
    };
    for (Index stretch = 0; stretch * kStretch < total; ++stretch) {
      const Range some = part_of(total, kStretch, stretch);
      if (kernels_.count_outliers(buffers_.pixels + some.first, some.count, limit) == 0) continue;
      for (Index at = some.first; at < some.end(); ++at) {
        if (std::abs(buffers_.pixels[at]) >= limit) buffers_.outliers[found++] = at;
        if (found == kMostOutliers) add_found();
      }
    }
    add_found();
  }

  // Sums the outputs in a band of levels one by one.
  void sum_band(Band band) const {
    team_.for_each(tile_.rows.count, [&](Index row, int /*worker*/) {
      const Level* levels = buffers_.levels + row * plan_.regions.width;
      for_stretches_with(band, row, [&](Range cols) {
        for (Index col = cols.first; col < cols.end(); ++col) {
          if (levels[col] < band.low || levels[col] > band.high) continue;
          team_.checkpoint();
          for (Index out = 0; out < part_.out_channels; ++out) {
            *outputs(buffers_.sums).at(out, row, col).data = sum_window(out, row, col);
          }
        }
      });
    });
  }

  // For sums that sum_all() made without any levels.
  void assume_windows_are_ordinary() {
    std::fill_n(buffers_.levels, plan_.plane_outputs(), 1);
    negative_ = true;
  }

  // Outputs from level `kept_from` on stay as they are.
  void store(Level kept_from, const Magnitudes* filters) const {
    for_rows(tile_.rows.count, plan_.regions.width * part_.out_channels, [&](Range rows) {
      if (kept_from == kNanLevel)
        return store_part(rows, {0, tile_.cols.count}, kept_from, filters);
      // A region that keeps anything has no NaN, since that discards its tile.
      for (Index row = rows.first; row < rows.end(); ++row) {
        for_stretches_with({0, static_cast<Level>(kept_from - 1)}, row, [&](Range cols) {
          store_part({row, 1}, cols, kept_from, filters);
        });
      }
    });
  }

 private:
  static constexpr Index kChunk = 1 << 14;

  template <class Visit>
  void for_chunks(Index planes, Index count, const Visit& visit) const {
    const Index chunks = ceil_div(count, kChunk);
    team_.for_each(planes * chunks, [&](Index task, int /*worker*/) {
      visit(task / chunks, part_of(count, kChunk, task % chunks));
    });
  }

  template <class Visit>
  void for_rows(Index rows, Index row_values, const Visit& visit) const {
    const Index together = ceil_div(kChunk, row_values);
    team_.for_each(ceil_div(rows, together),
                   [&](Index task, int /*worker*/) { visit(part_of(rows, together, task)); });
  }

  // Calls visit(columns) for parts of a row that hold all of its outputs in a band.
  template <class Visit>
  void for_stretches_with(Band band, Index row, const Visit& visit) const {
    constexpr Index kStretch = 128;
    const Level* const levels = buffers_.levels + row * plan_.regions.width;
    Range found;
    for (Index stretch = 0; stretch * kStretch < tile_.cols.count; ++stretch) {
      const Range cols = part_of(tile_.cols.count, kStretch, stretch);
      if (kernels_.census(levels + cols.first, cols.count, band).count > 0) {
        found.count += cols.count;
        continue;
      }
      if (found.count > 0) visit(found);
      found = {cols.end(), 0};
    }
    if (found.count > 0) visit(found);
  }

  void store_part(Range rows, Range cols, Level kept_from, const Magnitudes* filters) const {
    const Range channels{group_ * part_.out_channels, part_.out_channels};
    const Index width = plan_.regions.width;
    const Window window{channels, tile_.rows.slice(rows), tile_.cols.slice(cols)};
    const Planes<Stored> image = operands_.output.as<Stored>().item(tile_.image);
    const Planes<T> before = outputs(buffers_.layer).at(0, rows.first, cols.first);
    const Planes<T> sums = outputs(buffers_.sums).at(0, rows.first, cols.first);
    if (kept_from < kNanLevel) {
      load_.copy_strictly(
          image.at(channels.first, window.rows.first, window.cols.first).read_only(), before,
          {channels.count, rows.count, cols.count});
    }
    for (Index out = 0; out < channels.count; ++out) {
      LayerFinish<T> how{kept_from, -std::numeric_limits<T>::infinity(), 0};
      if (!negative_ && !filters[channels.first + out].negative) how.floor = 0;
      load_bias<Stored>(operands_, {channels.first + out, 1}, &how.bias);
      kernels_.finish(before.at(out).data, buffers_.levels + rows.first * width + cols.first,
                      sums.at(out).data, (rows.count - 1) * width + cols.count, how);
    }
    store_window(store_, sums.read_only(), window, image);
  }

  Planes<T> pixels(T* data) const { return {data, {plan_.plane_pixels(), part_.cols.input, 1}}; }
  Planes<T> outputs(T* data) const {
    return {data, {plan_.plane_outputs(), plan_.regions.width, 1}};
  }
  Planes<const Stored> filter(Index out) const {
    return operands_.weight.as<const Stored>().item(group_ * part_.out_channels + out);
  }

  Context room() const { return {buffers_.workspace, team_}; }
  Operands as_problem(T* from, T* to) const {
    return {.input = {from, 0, pixels(from).stride},
            .weight = weight(),
            .output = {to, 0, outputs(to).stride}};
  }
  Tensor<const void> weight() const {
    if constexpr (std::is_same_v<Stored, T>) {
      return {filter(0).data, operands_.weight.item_stride, operands_.weight.stride};
    } else {
      const Extents size{part_.in_channels, part_.rows.kernel, part_.cols.kernel};
      const Tensor<T> wide{buffers_.weights,
                           size.channels * size.rows * size.cols,
                           {size.rows * size.cols, size.cols, 1}};
      if (std::exchange(widened_group_, group_) != group_) {
        team_.for_each(part_.out_channels, [&](Index out, int /*worker*/) {
          load_.copy(filter(out), wide.item(out), size);
        });
      }
      return wide.template as<const void>();
    }
  }

  // Each pass doubles the taps that a level covers. The plane is taken as one long row, since what
  // runs over the end of a row belongs to no output.
  void widen(const Axis& axis, Index pitch, Index& valid) {
    for (Index covered = 1; covered < axis.kernel;) {
      const Index more = std::min(covered, axis.kernel - covered);
      const Index shift = more * axis.dilation * pitch;
      valid -= shift;
      for_chunks(1, valid, [&](Index /*plane*/, Range some) {
        kernels_.larger(buffers_.levels + some.first, buffers_.levels + some.first + shift,
                        buffers_.spare_levels + some.first, some.count);
      });
      std::swap(buffers_.levels, buffers_.spare_levels);
      covered += more;
    }
  }

  // The taps through which an input reaches outputs, and how far back each next one's output is.
  struct Reach {
    Samples taps;
    Index output;
    Index back;
  };

  static Reach reach_of(const Axis& axis, Index position) {
    const auto [step, back] = lattice_of(axis);
    const Index beyond = position - (axis.output() - 1) * axis.stride;
    const Index end = std::min(axis.kernel, position / axis.dilation + 1);
    Index tap = beyond > 0 ? ceil_div(beyond, axis.dilation) : 0;
    while (tap < end && (position - tap * axis.dilation) % axis.stride != 0) ++tap;
    return {{tap, step, tap < end ? ceil_div(end - tap, step) : 0},
            (position - tap * axis.dilation) / axis.stride,
            back};
  }

  void add_pixel(Index at, Index out) const {
    const T value = buffers_.pixels[at];
    const Reach down = reach_of(part_.rows, at % plan_.plane_pixels() / part_.cols.input);
    const Reach across = reach_of(part_.cols, at % part_.cols.input);
    const Planes<const Stored> taps = filter(out).at(at / plan_.plane_pixels());
    for (Index i = 0; i < down.taps.count && across.taps.count > 0; ++i) {
      const Stored* row = taps.at(0, down.taps.at(i)).data;
      T* sums = outputs(buffers_.sums).at(out, down.output - i * down.back, across.output).data;
      for (Index j = 0; j < across.taps.count; ++j) {
        sums[-j * across.back] += value * row[across.taps.at(j) * taps.stride.col];
      }
    }
  }

  T sum_window(Index out, Index row, Index col) const {
    const Planes<const Stored> taps = filter(out);
    const Planes<T> window = pixels(buffers_.pixels)
                                 .at(0, row * part_.rows.stride, col * part_.cols.stride)
                                 .every(part_.rows.dilation, part_.cols.dilation);
    double total = 0;
    for (Index channel = 0; channel < part_.in_channels; ++channel) {
      double plane = 0;
      for (Index i = 0; i < part_.rows.kernel; ++i) {
        double line = 0;
        for (Index j = 0; j < part_.cols.kernel; ++j) {
          line += double{*taps.at(channel, i, j).data} * *window.at(channel, i, j).data;
        }
        plane += line;
      }
      total += plane;
    }
    return static_cast<T>(total);
  }

  const MendPlan& plan_;
  const Problem& part_;
  const Operands& operands_;
  Team team_;
  Carver carver_;
  MendBuffers<T> buffers_;
  Tile tile_{};
  Index group_ = 0;
  Index prepared_group_ = -1;
  mutable Index widened_group_ = -1;
  bool negative_ = false;
  LevelKernels<T> kernels_ = level_kernels<T>();
  CopyKernels<Stored, T> load_ = copy_kernels<Stored, T>();
  CopyKernels<T, Stored> store_ = copy_kernels<T, Stored>();
};

}  // namespace faltung::cpu
