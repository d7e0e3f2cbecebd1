// A kernel that is given as a factor for each axis of a plane, summed directly on any stored type.
//
// A task goes down a strip of columns, eight rows at a time. Rows are converted as they enter a
// ring, and the sums as they leave, so each array is touched once and nothing else leaves the
// cache. A factor of equal taps costs the same at any length.
#pragma once

#include "core/algorithm.h"
#include "cpu/kernels/sums/axis_sums.h"

namespace faltung::cpu {

struct StreamShape {
  // With strips of about so many scalars.
  StreamShape(const Problem& problem, Index lanes, Index scalars);

  Index lanes;
  Index channels;  // Groups that are interleaved in a row.
  Index period;    // Pixels between the sums of a batch along a row, which make whole vectors.
  Index strip;     // In outputs.
  Index pitch;     // Of every buffer's rows.
  bool boxes_down;
  bool boxes_along;
  Index ring_rows;  // A box keeps two batches here, and one total for each batch that it spans.
  Index totals;

  Index buffer_rows() const { return ring_rows + totals + 4 + (boxes_down ? 2 : 1) * kAxisBatch; }
};

std::size_t stream_bytes(const Problem& problem, const StreamShape& shape, int workers);
std::unique_ptr<Executable> make_streamed(const Problem& problem, const StreamShape& shape);

}  // namespace faltung::cpu
