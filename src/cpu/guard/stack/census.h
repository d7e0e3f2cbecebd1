// What one pass over a stack tells the guard, and what a few samples add to that.
#pragma once

#include <array>

#include "core/algorithm.h"
#include "core/workspace.h"
#include "cpu/guard/stack/stack_taps.h"

namespace faltung::cpu {

class StackCensus {
 public:
  struct Plane {
    Contents contents;
    Range rows;  // Outside these it is zero.
    Range cols;
    bool whole;
  };

  StackCensus(const Problem& problem, Carver& carver)
      : cells(problem),
        problem_(problem),
        planes_(carver.take<Plane>(problem.stack_planes())),
        extents_(carver.take<Extent>(problem.stack_planes() * problem.rows.input)),
        credits_(carver.take<Credit>(problem.stack_planes() * cells.count())) {}

  void take(const void* input, bool tests_whole, const Team& team);

  const Plane& plane(Index index) const { return planes_[index]; }
  const Extent* extents(Index plane) const { return extents_ + plane * problem_.rows.input; }

  const Credit& credit(Index plane, Index cell) const {
    return credits_[plane * cells.count() + cell];
  }

  // The rows or the columns of the kernel that meet the box around all values for all these
  // outputs.
  Range live_taps(const Samples& outputs, bool of_rows) const {
    const Range box = box_.at(of_rows ? 1 : 2);
    const Index first = std::max<Index>(0, box.first - outputs.first);
    const Index taps = (of_rows ? problem_.rows : problem_.cols).kernel;
    return {first, std::min(taps, box.end() - outputs.at(outputs.count - 1)) - first};
  }

  // The mean magnitude that this share of samples is below, but for those of zeros or NaNs.
  double faint_level(double share) const;
  // Whether many windows look like holding only zeros.
  bool has_voids() const;

  Cells cells;
  Contents contents;
  bool whole = false;

 private:
  template <class Stored>
  void sample(const Stored* input);

  const Problem& problem_;
  Plane* planes_;
  Extent* extents_;
  Credit* credits_;
  std::array<Range, 3> box_{};         // Around all that is not zero: planes, rows and columns.
  std::array<double, 128> samples_{};  // Of a few neighbours each, within the box.
};

}  // namespace faltung::cpu
