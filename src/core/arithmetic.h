// Integer helpers for sizes and indices.
#pragma once

#include <cstdint>

namespace faltung {

using Index = std::int64_t;

constexpr Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }
constexpr Index round_up(Index a, Index b) { return ceil_div(a, b) * b; }

// The size of the parts when `total` is cut into as few near-equal parts of at most `most` as will
// do.
constexpr Index even_part(Index total, Index most) {
  return ceil_div(total, ceil_div(total, most));
}

// Consecutive indices.
struct Range {
  Index first = 0;
  Index count = 0;

  constexpr Index end() const { return first + count; }
};

// Part number `part` of [0, total), cut into parts of `size`. The last one may be shorter.
constexpr Range part_of(Index total, Index size, Index part) {
  const Index left = total - part * size;
  return {part * size, left < size ? left : size};
}

// Calls visit(range) for the parts of [0, total), cut as even_part() says.
template <class Visit>
constexpr void for_each_part(Index total, Index most, const Visit& visit) {
  const Index size = total <= most ? total : even_part(total, most);
  for (Index part = 0; part * size < total; ++part) visit(part_of(total, size, part));
}

}  // namespace faltung
