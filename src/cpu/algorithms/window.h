// Moving a window of a user's array into scratch memory, borders and all.
#pragma once

#include "core/border.h"
#include "core/tensor.h"
#include "cpu/kernels/copy.h"

namespace faltung::cpu {

// Planes that go on past their edges.
template <class T>
struct Bordered {
  Planes<const T> planes;
  Index rows;
  Index cols;
  Border border;
};

struct Window {
  Range channels;
  Samples rows;
  Samples cols;
};

template <class Source, class Target>
void load_window(const CopyKernels<Source, Target>& kernels, const Bordered<Source>& from,
                 const Window& window, Planes<Target> to) {
  for_each_run(window.rows, from.rows, from.border, [&](Index row, const Run& rows) {
    for_each_run(window.cols, from.cols, from.border, [&](Index col, const Run& cols) {
      const Extents size{window.channels.count, rows.count, cols.count};
      if (rows.zeros || cols.zeros) return kernels.fill_zero(to.at(0, row, col), size);
      // A lone sample's step could overflow the stride, and means nothing.
      kernels.copy(
          from.planes.at(window.channels.first, rows.source, cols.source)
              .every(rows.count > 1 ? rows.source_step : 1, cols.count > 1 ? cols.source_step : 1),
          to.at(0, row, col), size);
    });
  });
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
