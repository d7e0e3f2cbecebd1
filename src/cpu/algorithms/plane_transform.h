// The steps of plane_fft.h's two-dimensional transform, each for a part of one tile.
#pragma once

#include <array>

#include "cpu/algorithms/lane_fft.h"
#include "cpu/algorithms/plane_fft.h"
#include "cpu/kernels/scan.h"
#include "cpu/kernels/spectrum.h"

namespace faltung::cpu {

template <class T>
class PlaneTransform {
 public:
  explicit PlaneTransform(const PlaneFftShape& shape)
      : shape_(shape),
        complex_(2 * shape.lanes),
        column_fft_(shape.column_fft, Modulus::right_angle),
        row_fft_(shape.row_fft, Modulus::cyclic) {}

  // Loads some strips of a window, with zeros below it, and transforms them into the plane. The
  // window's channels are the lanes, if those run across groups. `seen` may be null.
  template <class Stored>
  void load_columns(const CopyKernels<Stored, T>& kernels, const Bordered<Stored>& from,
                    const Window& window, Range strips, T* plane, Upcoming* upcoming,
                    Extremes<T>* seen) const {
    const Index us = shape_.us();
    const Index pack = shape_.pack();
    const Index live = std::min(us, window.rows.count);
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
    // Rows of the upper half whose partners are in the array too are loaded with those.
    const Range inside = inside_part(window.rows, from.rows);
    const Range paired{inside.count > us ? inside.first : 0, std::max<Index>(0, inside.count - us)};
    Extremes<T> ignored;
    for (Index half = 0; half < 2; ++half) {
      const Index rows = std::max<Index>(0, part_of(window.rows.count, us, half).count);
      const auto load_rows = [&](Range range, bool pairs) {
        const Window part{window.channels,
                          window.rows.slice({half * us + range.first, range.count}), cols};
        for_each_piece(
            from, part, [&](Index row, Index col, Planes<const Stored> source, Extents size) {
              for_each_block(columns, half, range.first + row, col, size,
                             [&](Planes<T> target, Index at, Extents block) {
                               if (source.data == nullptr) return kernels.fill_zero(target, block);
                               const Planes<const Stored> pixels = as_block(source.at(0, 0, at));
                               if (!pairs || !is_whole(pixels.stride, block))
                                 return kernels.copy(pixels, target, block);
                               if (half == 0)
                                 kernels.join(pixels,
                                              us * window.rows.step * from.planes.stride.row,
                                              target, block, seen == nullptr ? ignored : *seen);
                             });
            });
      };
      load_rows({0, paired.first}, false);
      load_rows(paired, true);
      load_rows({paired.end(), rows - paired.end()}, false);
      if (rows < live) {
        own_.fill_zero(
            {columns.at(0, rows).data + half * shape_.lanes, {columns.line_stride, complex_, 1}},
            {strips.count, live - rows, shape_.lanes});
      }
    }

    // The strips whose paired rows were all joined, and so have been seen.
    const bool joined =
        inside_part(cols, from.cols).count == cols.count &&
        is_whole(from.planes.every(1, cols.step).stride, {window.channels.count, 1, shape_.lanes});
    const Index whole = joined && paired.count > 0 ? cols.count / pack : 0;
    for_each_part(strips.count, shape_.strips_at_once(), [&](Range part) {
      const Lines<T> some = columns.at(part.first);
      const auto scan = [&](Index strip, Index count, Range rows) {
        if (seen == nullptr || count == 0 || rows.count == 0) return;
        scan_.add_extremes(some.at(strip, rows.first).data, count, some.line_stride, rows.count,
                           *seen);
      };
      const Index done = std::clamp<Index>(whole - part.first, 0, part.count);
      scan(0, done, {0, paired.first});
      scan(0, done, {paired.end(), live - paired.end()});
      scan(done, part.count - done, {0, live});

      column_fft_.forward(some.read_only(), some, some, part.count, live, upcoming);
    });
    if (us < shape_.lines() * pack)
      clear(columns.at(0, us), strips.count, shape_.lines() * pack - us);
  }

  // Where load_columns() must start, for a window that begins at this column of the tile.
  T* origin(T* plane, Index col) const {
    return shape_.across_groups ? columns_of(plane).at(col).data : plane;
  }

  // Some lines of the spectrum of a plane whose strips hold the tile's columns `cols`. The other
  // columns are zero.
  void transform_rows(T* plane, Range cols, Range lines, T* work, T* to, Upcoming* upcoming) const {
    const Lines<T> staged = lines_of(work);
    // A few zeros cost less to write than to skip.
    const Index live = 4 * cols.end() > 3 * shape_.vs() ? shape_.vs() : cols.end();
    const Lines<T> rows = shape_.across_groups ? rows_of(plane).at(lines.first) : staged;
    for (Index line = 0; line < lines.count && !shape_.across_groups; ++line) {
      spectrum_.transpose(plane + (lines.first + line) * square(), shape_.strip_pitch() * complex_,
                          staged.at(line, cols.first).data, square(),
                          ceil_div(cols.count, shape_.lanes));
    }
    for (const Range zeros : {Range{0, cols.first}, Range{cols.end(), live - cols.end()}}) {
      if (zeros.count == 0) continue;
      shape_.across_groups
          ? clear(columns_of(plane).at(zeros.first, lines.first), zeros.count, lines.count)
          : clear(staged.at(0, zeros.first), lines.count, zeros.count);
    }
    row_fft_.forward(rows.read_only(), staged, lines_of(to), lines.count, live, upcoming);
  }

  // Inverts some lines of a spectrum, which are in `work`, into the plane's first `cols` columns.
  void invert_rows(T* work, Index cols, Range lines, T* plane, Upcoming* upcoming) const {
    const Lines<T> staged = lines_of(work);
    if (shape_.across_groups) {
      return row_fft_.inverse(staged.read_only(), staged, rows_of(plane).at(lines.first),
                              lines.count, cols, upcoming);
    }
    row_fft_.inverse(staged.read_only(), staged, staged, lines.count, cols, upcoming);
    for (Index line = 0; line < lines.count; ++line) {
      spectrum_.transpose(staged.at(line).data, square(), plane + (lines.first + line) * square(),
                          shape_.strip_pitch() * complex_, ceil_div(cols, shape_.lanes));
    }
  }

  // Inverts some strips, and stores them as their part of the window. `floor` and `bias` are
  // vectors; both may be null, or the floor alone.
  template <class Stored>
  void store_columns(const CopyKernels<T, Stored>& kernels, T* plane, Range strips, const T* floor,
                     const T* bias, const Window& window, Planes<Stored> to,
                     Upcoming* upcoming) const {
    const Index us = shape_.us();
    const Lines<T> columns = columns_of(plane).at(strips.first);

    for_each_part(strips.count, shape_.strips_at_once(), [&](Range part) {
      const Lines<T> some = columns.at(part.first);
      column_fft_.inverse(some.read_only(), some, some, part.count, us, upcoming);
      if (bias != nullptr)
        spectrum_.scale_and_shift(some.data, 2 * part.count * shape_.strip_pitch(), 1, bias, floor);
    });
    const Index first = strips.first * shape_.pack();
    const Index cols = std::min(strips.count * shape_.pack(), window.cols.count - first);
    const Planes<Stored> target = to.at(window.channels.first, window.rows.first, window.cols.first)
                                      .every(window.rows.step, window.cols.step);
    const Index paired = std::max<Index>(0, window.rows.count - us);
    const auto store_rows = [&](Index half, Range rows, bool pairs) {
      for_each_block(columns, half, rows.first, 0, {window.channels.count, rows.count, cols},
                     [&](Planes<T> source, Index at, Extents block) {
                       const Planes<Stored> pixels =
                           as_block(target.at(0, half * us + rows.first, first + at));
                       if (!pairs || !is_whole(pixels.stride, block))
                         return kernels.copy(source.read_only(), pixels, block);
                       if (half == 0)
                         kernels.part(source.read_only(), pixels, us * pixels.stride.row, block);
                     });
    };
    for (Index half = 0; half < 2 && paired > 0; ++half) store_rows(half, {0, paired}, true);
    store_rows(0, {paired, std::min(us, window.rows.count) - paired}, false);
  }

 private:
  // Whether a block's lanes are whole vectors of the array.
  bool is_whole(const Strides& stride, const Extents& block) const {
    return shape_.across_groups ? stride.channel == 1 && block.channels == shape_.lanes
                                : stride.col == 1 && block.cols == shape_.lanes;
  }

  Index square() const { return shape_.lanes * complex_; }

  Lines<T> columns_of(T* plane) const { return {plane, shape_.strip_pitch() * complex_, complex_}; }
  Lines<T> lines_of(T* lines) const { return {lines, shape_.line_pitch() * complex_, complex_}; }
  Lines<T> rows_of(T* plane) const { return {plane, complex_, shape_.strip_pitch() * complex_}; }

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
  LaneFft<T> column_fft_;
  LaneFft<T> row_fft_;

  SpectrumKernels<T> spectrum_ = spectrum_kernels<T>();
  ScanKernels<T> scan_ = scan_kernels<T>();
  CopyKernels<T, T> own_ = copy_kernels<T, T>();
};

}  // namespace faltung::cpu
