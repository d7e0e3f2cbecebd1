// Plans that are made of other plans, and what they share.
#pragma once

#include "core/subplanner.h"
#include "core/walk.h"
#include "core/workspace.h"

namespace faltung::compose {

#define FALTUNG_COMPOSITION(name) \
  std::vector<Candidate> name(const Problem& problem, const Subplanner& plan);
#include "compose/compositions.inc"
#undef FALTUNG_COMPOSITION

// What a Reader or a Writer takes for an element, with the trip to memory on one side.
inline constexpr double kCopyCycles = 0.3;

inline Layout dense(DType dtype, const Dims& shape, Packing packing = Packing::planar,
                    Device device = {}) {
  return {
      dtype, shape,
      packing == Packing::channels_last ? channels_last_strides(shape) : contiguous_strides(shape),
      device};
}

// The arrays of a problem whose input and output are stages.
inline Layout inputs_of(const Problem& problem) {
  return dense(problem.dtype, problem.input_shape(), problem.input_packing);
}
inline Layout sums_of(const Problem& problem) {
  return dense(problem.dtype, problem.output_shape(), problem.output_packing);
}

// In whole cache lines.
inline std::size_t bytes_of(const Layout& layout) {
  return static_cast<std::size_t>(round_up(
      element_count(layout.shape) * static_cast<Index>(size_of(layout.dtype)), kCacheLine));
}

inline View carve(Carver& carver, const Layout& layout) {
  return {static_cast<void*>(carver.take<std::byte>(static_cast<Index>(bytes_of(layout)))), layout};
}

// In floating point, as a stage for a huge padding could overflow any count.
inline double elements_of(const Dims& shape) {
  double count = 1;
  for (const Index extent : shape) count *= static_cast<double>(extent);
  return count;
}

inline std::size_t whole_lines(std::size_t bytes) {
  return static_cast<std::size_t>(round_up(static_cast<Index>(bytes), kCacheLine));
}

// A child's, after its parent has taken so many bytes.
inline Problem with_less_room(Problem problem, std::size_t bytes) {
  problem.max_workspace -= std::min(problem.max_workspace, bytes);
  return problem;
}

// Calls visit(range) for parts of so many elements.
template <class Visit>
void share_elements(const Team& team, Index count, const Visit& visit) {
  constexpr Index kTaskElements = 1 << 16;
  team.for_each(ceil_div(count, kTaskElements),
                [&](Index task, int /*worker*/) { visit(part_of(count, kTaskElements, task)); });
}

inline Context after(const Context& context, std::size_t bytes,
                     const std::byte* prepared = nullptr) {
  return {context.workspace + bytes, context.team, context.stream, prepared};
}

}  // namespace faltung::compose
