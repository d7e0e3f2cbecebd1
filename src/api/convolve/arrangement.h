// Gives each axis of a call's arrays, which have one rank, its role in a Problem, with no copy.
#pragma once

#include <array>

#include "core/problem.h"
#include "core/tensor.h"

namespace faltung {

class Arrangement {
 public:
  // `sliding` is 1 on the axes along which `weight` is correlated, after `before` of padding. On
  // the others, the input and the weight have the output's length or broadcast. The mask has the
  // input's shape.
  Arrangement(const Layout& input, const Layout& mask, const Layout& weight, const Layout& output,
              const Dims& sliding, const Dims& before);

  // Its sizes.
  void describe(Problem& problem) const;

  // The arrays' own axes that are convolved, in the problem's order.
  Dims origins() const;
  int origin_of_cols() const { return cols_.origin; }

  // Axes that found no role make so many problems of these sizes.
  Index repeats() const;
  Operands operands(const ConstView& input, const ConstView& mask, const ConstView& weight,
                    const View& output, Index repeat) const;

 private:
  struct Role {
    Index count = 1;  // Of outputs.
    Index input = 0;  // Strides.
    Index weight = 0;
    Index output = 0;
    Index mask = 0;
    Axis axis = {};
    int origin = -1;
  };

  void add_other(const Role& role);
  template <class Test>
  Role take_longest(const Test& test);

  Role batch_;
  Role groups_;
  Role filters_;  // Of each group.
  Role depth_;
  Role rows_;
  Role cols_;
  std::array<Role, Dims::kMaxRank> others_;
  int other_count_ = 0;
};

}  // namespace faltung
