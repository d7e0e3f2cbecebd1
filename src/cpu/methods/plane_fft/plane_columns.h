// Steps 1 and 3 of plane_fft.h, each for some strips of one tile.
#pragma once

#include <algorithm>
#include <span>
#include <type_traits>

#include "cpu/fft/lane_fft.h"
#include "cpu/kernels/fft/spectrum.h"
#include "cpu/kernels/guard/scan.h"
#include "cpu/methods/plane_fft/plane_fft.h"

namespace faltung::cpu {

template <class T>
class PlaneColumns {
 public:
  explicit PlaneColumns(const PlaneFftShape& shape)
      : shape_(shape),
        complex_(2 * shape.lanes),
        distant_(shape.plane_size() * shape.vector_bytes > caches().l2),
        column_fft_(shape.column_fft, Modulus::right_angle, shape.pack()) {}

  const LaneFft<T>& fft() const { return column_fft_; }

  // Loads some strips of a window, with zeros below it, and transforms them into the plane. The
  // window's channels are the lanes, if those run across groups. `seen` may be null.
  template <class Stored>
  void load(const CopyKernels<Stored, T>& kernels, const Bordered<Stored>& from,
            const Window& window, Range strips, T* plane, T** table, Upcoming* upcoming,
            Extremes<T>* seen) const {
    const Index pack = shape_.pack();
    Range direct{strips.end(), 0};
    if constexpr (std::is_same_v<Stored, T>) {
      if (has_vectors(from.planes, window)) {
        const Range inside = inside_part(window.cols, from.cols);
        const Index first = std::max(strips.first, ceil_div(inside.first, pack));
        const Index end = std::min(strips.end(), inside.end() / pack);
        if (first < end) {
          direct = {first, end - first};
          read(from, window, direct, plane, const_cast<const T**>(table), upcoming, seen);
        }
      }
    }
    for (const Range rest : {Range{strips.first, direct.first - strips.first},
                             Range{direct.end(), strips.end() - direct.end()}}) {
      if (rest.count > 0) copy(kernels, from, window, rest, plane, upcoming, seen);
    }
  }

  // Before store(). Each group of points holds the energy of the outputs that are a pack apart,
  // over the column transform's length.
  void raise_energies(const T* plane, Range strips, T* energies) const {
    const Index pitch = shape_.strip_pitch() * complex_;
    if (shape_.pack() == 1) {
      return scan_.raise_energies(
          {plane + strips.first * pitch, strips.count, pitch, shape_.us(), complex_, shape_.lanes},
          energies);
    }
    for (Index strip = strips.first; strip < strips.end(); ++strip) {
      scan_.raise_energies({plane + strip * pitch, shape_.pack(), complex_, shape_.lines(),
                            shape_.pack() * complex_, shape_.lanes},
                           energies);
    }
  }

  // Whether store() bypasses the caches for this window.
  template <class Stored>
  bool bypasses(const Window& window, Planes<Stored> to) const {
    return std::is_same_v<Stored, T> && shape_.uncached_outputs && has_vectors(to, window);
  }

  // Inverts some strips, and stores them as their part of the window.
  template <class Stored>
  void store(const CopyKernels<T, Stored>& kernels, T* plane, Range strips, T** table,
             std::span<T> room, const T* bias, const Window& window, Planes<Stored> to,
             Upcoming* upcoming) const {
    const Index us = shape_.us();
    const Index pack = shape_.pack();
    const Planes<Stored> target = to.at(window.channels.first, window.rows.first, window.cols.first)
                                      .every(window.rows.step, window.cols.step);
    if constexpr (std::is_same_v<Stored, T>) {
      const Index whole = std::min(strips.end(), window.cols.count / pack) - strips.first;
      if (whole > 0 && has_vectors(to, window)) {
        for (Index row = 0; row < 2 * us; ++row)
          table[row] =
              row < window.rows.count ? target.at(0, row, strips.first * pack).data : nullptr;
        const Lines<T> columns = columns_of(plane).at(strips.first);
        const ArrayLines<T> rows{table, pack * target.stride.col};
        const bool bypassing = bypasses(window, to);
        if (bypassing && !fills_lines(target)) {
          column_fft_.inverse_by_runs(columns, rows, whole, shape_.strips_at_once(), bias, room,
                                      upcoming);
        } else {
          column_fft_.inverse(columns, rows, whole, shape_.strips_at_once(), bias, bypassing,
                              upcoming);
        }
        strips = {strips.first + whole, strips.count - whole};
      }
    }
    if (strips.count == 0) return;
    const Lines<T> columns = columns_of(plane).at(strips.first);
    for_each_part(strips.count, shape_.strips_at_once(), [&](Range part) {
      const Lines<T> some = columns.at(part.first);
      column_fft_.inverse(some.read_only(), some, some, part.count, us, upcoming);
      if (bias == nullptr) return;
      spectrum_.scale_and_shift(some.data, 2 * part.count * shape_.strip_pitch(), 1, bias);
    });
    const Index first = strips.first * pack;
    const Index cols = std::min(strips.count * pack, window.cols.count - first);
    for (Index half = 0; half * us < window.rows.count; ++half) {
      const Range rows = part_of(window.rows.count, us, half);
      for_each_block(columns, half, 0, 0, {window.channels.count, rows.count, cols},
                     [&](Planes<T> source, Index at, Extents block) {
                       kernels.copy(source.read_only(),
                                    as_block(target.at(0, rows.first, first + at)), block);
                     });
    }
  }

 private:
  // Whether the lanes of a strip are adjacent in the array, and there is a pass to take them there.
  template <class U>
  bool has_vectors(const Planes<U>& planes, const Window& window) const {
    if (shape_.column_fft.passes == 0) return false;
    return shape_.across_groups
               ? planes.stride.channel == 1 && window.channels.count == shape_.lanes
               : planes.stride.col == 1 && window.cols.step == 1;
  }

  // Whether each vector of each row is a whole cache line.
  bool fills_lines(Planes<T> rows) const {
    const auto aligned = [](auto count) { return count % kCacheLine == 0; };
    return aligned(reinterpret_cast<std::uintptr_t>(rows.data)) &&
           aligned(rows.stride.row * Index{sizeof(T)}) && aligned(shape_.lanes * Index{sizeof(T)});
  }

  // load(), for strips that the first pass can read where they are.
  void read(const Bordered<T>& from, const Window& window, Range strips, T* plane, const T** table,
            Upcoming* upcoming, Extremes<T>* seen) const {
    const Planes<const T> first =
        from.planes.at(window.channels.first, 0, window.cols.at(strips.first * shape_.pack()));
    for_each_run(window.rows, from.rows, from.border, [&](Index row, const Run& run) {
      for (Index i = 0; i < run.count; ++i)
        table[row + i] = run.zeros ? nullptr : first.at(0, run.source + i * run.source_step).data;
    });
    std::fill(table + window.rows.count, table + 2 * shape_.us(), nullptr);
    // A lone strip's step could overflow the stride, and means nothing.
    const Index step = strips.count > 1 ? shape_.pack() * window.cols.step * first.stride.col : 0;
    Extremes<T> ignored;
    column_fft_.forward({table, step}, columns_of(plane).at(strips.first), strips.count,
                        shape_.strips_at_once(), seen == nullptr ? ignored : *seen, distant_,
                        upcoming);
  }

  // load(), for any strips.
  template <class Stored>
  void copy(const CopyKernels<Stored, T>& kernels, const Bordered<Stored>& from,
            const Window& window, Range strips, T* plane, Upcoming* upcoming,
            Extremes<T>* seen) const {
    const Index us = shape_.us();
    const Index pack = shape_.pack();
    const Index live = shape_.column_fft.passes == 0 ? us : std::min(us, window.rows.count);
    const Samples cols =
        window.cols.slice({strips.first * pack,
                           std::min(strips.count * pack, window.cols.count - strips.first * pack)});
    const Lines<T> columns = columns_of(plane).at(strips.first);
    // Stale values in unused lanes would do no harm, unless they were slow denormals.
    if (shape_.across_groups && window.channels.count < shape_.lanes) {
      clear(columns, strips.count, live);
    } else if (cols.count < strips.count * pack) {
      clear(columns.at(strips.count - 1), 1, live);
    }
    for (Index half = 0; half < 2; ++half) {
      const Index rows = std::max<Index>(0, part_of(window.rows.count, us, half).count);
      for_each_piece(from, {window.channels, window.rows.slice({half * us, rows}), cols},
                     [&](Index row, Index col, Planes<const Stored> source, Extents size) {
                       for_each_block(columns, half, row, col, size,
                                      [&](Planes<T> target, Index at, Extents block) {
                                        if (source.data == nullptr)
                                          return kernels.fill_zero(target, block);
                                        kernels.copy(as_block(source.at(0, 0, at)), target, block);
                                      });
                     });
      if (rows < live) {
        own_.fill_zero(
            {columns.at(0, rows).data + half * shape_.lanes, {columns.line_stride, complex_, 1}},
            {strips.count, live - rows, shape_.lanes});
      }
    }
    for_each_part(strips.count, shape_.strips_at_once(), [&](Range part) {
      const Lines<T> some = columns.at(part.first);
      if (seen != nullptr) scan_.add_extremes(some.data, part.count, some.line_stride, live, *seen);
      column_fft_.forward(some.read_only(), some, some, part.count, live, upcoming);
    });
  }

  Lines<T> columns_of(T* plane) const { return {plane, shape_.strip_pitch() * complex_, complex_}; }

  void clear(Lines<T> lines, Index count, Index points) const {
    own_.fill_zero({lines.data, {0, lines.line_stride, 1}}, {1, count, points * complex_});
  }

  // Calls visit(block, first column, size) for the evenly strided blocks of the strips that hold a
  // rectangle of pixels. Where lanes run across a plane, a block's "channels" are its strips.
  template <class Visit>
  void for_each_block(Lines<T> strips, Index half, Index row, Index col, Extents size,
                      const Visit& visit) const {
    const Index lanes = shape_.lanes;
    strips.data += row * complex_ + half * lanes;
    if (shape_.across_groups) {
      return visit({strips.at(col).data, {1, complex_, strips.line_stride}}, 0, size);
    }
    for (Index at = 0; at < size.cols;) {
      const Index lane = (col + at) % lanes;
      const Index width = std::min(lanes - lane, size.cols - at);
      const Index count = width == lanes ? (size.cols - at) / lanes : 1;
      visit({strips.at((col + at) / lanes).data + lane, {strips.line_stride, complex_, 1}}, at,
            {count, size.rows, width});
      at += count * width;
    }
  }

  template <class U>
  Planes<U> as_block(Planes<U> pixels) const {
    if (!shape_.across_groups) pixels.stride.channel = shape_.lanes * pixels.stride.col;
    return pixels;
  }

  PlaneFftShape shape_;
  Index complex_;  // Scalars in a complex vector.
  bool distant_;   // Whether a plane overflows the second-level cache.
  LaneFft<T> column_fft_;

  SpectrumKernels<T> spectrum_ = spectrum_kernels<T>();
  ScanKernels<T> scan_ = scan_kernels<T>();
  CopyKernels<T, T> own_ = copy_kernels<T, T>();
};

}  // namespace faltung::cpu
