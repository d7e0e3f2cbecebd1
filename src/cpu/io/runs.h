// Walks an array in the order of its memory, for work that may take the elements in any order.
#pragma once

#include <algorithm>
#include <array>
#include <cstdlib>

#include "core/tensor.h"
#include "faltung/view.h"

namespace faltung::cpu {

// An axis that repeats one element is walked once.
class Runs {
 public:
  Runs(Extents size, const Strides& stride)
      : Runs(Loops{
            {{size.cols, stride.col}, {size.rows, stride.row}, {size.channels, stride.channel}}}) {}
  explicit Runs(const Layout& array) : Runs(loops_of(array)) {}

  Index count() const {
    return loops_[0].count * loops_[1].count * loops_[2].count * loops_[3].count * loops_[4].count;
  }

  // Calls visit(offset, step, count) for the runs that make up a part of the walk.
  template <class Visit>
  void for_each(Range part, const Visit& visit) const {
    const Loop& inner = loops_[0];
    if (part.first == 0 && part.count <= inner.count) return visit(start_, inner.step, part.count);
    for (Index at = part.first; at < part.end();) {
      Index offset = start_;
      for (Index rest = at; const Loop& loop : loops_) {
        offset += rest % loop.count * loop.step;
        rest /= loop.count;
      }
      const Index count = std::min(part.end() - at, inner.count - at % inner.count);
      visit(offset, inner.step, count);
      at += count;
    }
  }

 private:
  struct Loop {
    Index count = 1;
    Index step = 0;
  };

  using Loops = std::array<Loop, 5>;

  static Loops loops_of(const Layout& array) {
    Loops loops;
    for (int axis = 0; axis < array.shape.size(); ++axis)
      loops.at(axis) = {array.shape[axis], array.strides[axis]};
    return loops;
  }

  explicit Runs(Loops given) {
    std::sort(given.begin(), given.end(),
              [](const Loop& a, const Loop& b) { return std::abs(a.step) < std::abs(b.step); });
    Loop* last = loops_.data();
    for (Loop loop : given) {
      if (loop.count == 1 || loop.step == 0) continue;
      if (loop.step < 0) start_ -= (loop.count - 1) * (loop.step = -loop.step);
      if (loop.step == last->count * last->step) {
        last->count *= loop.count;
      } else {
        *(last->count == 1 ? last : ++last) = loop;
      }
    }
  }

  Loops loops_{};  // Innermost first, and merged where they follow one another.
  Index start_ = 0;
};

}  // namespace faltung::cpu
