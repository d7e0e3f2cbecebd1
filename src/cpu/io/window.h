// Moving a window of a user's array into scratch memory, borders and all.
#pragma once

#include <algorithm>
#include <array>
#include <cstdlib>

#include "core/border.h"
#include "core/tensor.h"
#include "core/tile_grid.h"
#include "cpu/kernels/io/copy.h"
#include "cpu/kernels/io/upcoming.h"

namespace faltung::cpu {

// Planes that go on past their edges.
template <class T>
struct Bordered {
  Planes<const T> planes;
  Index rows;
  Index cols;
  Border border;
};

// Calls visit(row, col, planes, size) for the evenly strided rectangles that make up a window.
// Those of zeros have no data.
template <class T, class Visit>
void for_each_piece(const Bordered<T>& from, const Window& window, const Visit& visit) {
  for_each_run(window.rows, from.rows, from.border, [&](Index row, const Run& rows) {
    for_each_run(window.cols, from.cols, from.border, [&](Index col, const Run& cols) {
      const Extents size{window.channels.count, rows.count, cols.count};
      if (rows.zeros || cols.zeros) return visit(row, col, Planes<const T>(), size);
      // A lone sample's step could overflow the stride, and means nothing.
      visit(
          row, col,
          from.planes.at(window.channels.first, rows.source, cols.source)
              .every(rows.count > 1 ? rows.source_step : 1, cols.count > 1 ? cols.source_step : 1),
          size);
    });
  });
}

// Calls visit(first, step, count) for the parts of a window's rows that are not border zeros, while
// that is true. Says whether it always was.
template <class T, class Visit>
bool for_each_line(const Bordered<T>& from, const Window& window, const Visit& visit) {
  bool wanted = true;
  for_each_piece(
      from, window, [&](Index /*row*/, Index /*col*/, Planes<const T> piece, Extents size) {
        for (Index channel = 0; piece.data != nullptr && channel < size.channels; ++channel) {
          for (Index row = 0; wanted && row < size.rows; ++row)
            wanted = visit(piece.at(channel, row).data, piece.stride.col, size.cols);
        }
      });
  return wanted;
}

// With `zeroed`, the target already holds the window's zeros.
template <class Source, class Target>
void load_window(const CopyKernels<Source, Target>& kernels, const Bordered<Source>& from,
                 const Window& window, Planes<Target> to, bool zeroed = false) {
  for_each_piece(from, window, [&](Index row, Index col, Planes<const Source> piece, Extents size) {
    if (piece.data != nullptr) return kernels.copy(piece, to.at(0, row, col), size);
    if (!zeroed) kernels.fill_zero(to.at(0, row, col), size);
  });
}

// The memory of the part of a window that lies inside the planes.
template <class T>
Upcoming upcoming_window(const Bordered<T>& from, const Window& window) {
  const Samples rows = window.rows.slice(inside_part(window.rows, from.rows));
  const Samples cols = window.cols.slice(inside_part(window.cols, from.cols));
  if (rows.count <= 0 || cols.count <= 0) return {};
  constexpr Index kBytes = sizeof(T);
  const Strides& stride = from.planes.stride;
  const auto repeat = [](Index count, Index step, Index pitch) {
    return Upcoming::Repeat{count, count > 1 ? step * pitch * kBytes : 0};
  };
  std::array axes{repeat(cols.count, cols.step, stride.col),
                  repeat(rows.count, rows.step, stride.row),
                  repeat(window.channels.count, 1, stride.channel)};
  if (std::abs(axes[2].bytes) < std::abs(axes[0].bytes))
    std::rotate(axes.begin(), axes.begin() + 2, axes.end());
  // Axes that leave gaps of less than a line make one run.
  Index run = kBytes;
  std::size_t merged = 0;
  for (; merged < axes.size() && axes[merged].bytes >= 0 && axes[merged].bytes < run + kCacheLine;
       ++merged) {
    run += (axes[merged].count - 1) * axes[merged].bytes;
    axes[merged] = {};
  }
  // Lone lines crowd into a few cache sets, and would be gone again before their turn.
  if (run <= kCacheLine) return {};
  return {from.planes.at(window.channels.first, rows.first, cols.first).data, run, axes[1],
          axes[2]};
}

// The window must lie inside `to`.
template <class Source, class Target>
void store_window(const CopyKernels<Source, Target>& kernels, Planes<const Source> from,
                  const Window& window, Planes<Target> to) {
  if (window.rows.count <= 0 || window.cols.count <= 0) return;
  kernels.copy(from,
               to.at(window.channels.first, window.rows.first, window.cols.first)
                   .every(window.rows.step, window.cols.step),
               {window.channels.count, window.rows.count, window.cols.count});
}

}  // namespace faltung::cpu
