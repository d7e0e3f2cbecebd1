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

// (item, channel, row, column)
template <class Void>
BasicView<Void> view_of(const Tensor<Void>& tensor, DType dtype, const Dims& shape,
                        Device device = {}) {
  const Strides& stride = tensor.stride;
  return {
      tensor.data,
      Layout(dtype, shape, {tensor.item_stride, stride.channel, stride.row, stride.col}, device)};
}

template <class Void>
Tensor<Void> tensor_of(const BasicView<Void>& view) {
  return {view.data, view.strides[0], {view.strides[1], view.strides[2], view.strides[3]}};
}

inline Layout dense(DType dtype, const Dims& shape, Packing packing) {
  return {
      dtype, shape,
      packing == Packing::channels_last ? channels_last_strides(shape) : contiguous_strides(shape)};
}

// In whole cache lines.
inline std::size_t bytes_of(const Layout& layout) {
  return static_cast<std::size_t>(round_up(
      element_count(layout.shape) * static_cast<Index>(size_of(layout.dtype)), kCacheLine));
}

inline View carve(Carver& carver, const Layout& layout) {
  return {static_cast<void*>(carver.take<std::byte>(static_cast<Index>(bytes_of(layout)))), layout};
}

inline double elements_of(const Dims& shape) { return static_cast<double>(element_count(shape)); }

// A child's, after its parent has taken so many bytes.
inline Problem with_less_room(Problem problem, std::size_t bytes) {
  problem.max_workspace -= std::min(problem.max_workspace, bytes);
  return problem;
}

inline Context after(const Context& context, std::size_t bytes,
                     const std::byte* prepared = nullptr) {
  return {context.workspace + bytes, context.team, context.stream, prepared};
}

}  // namespace faltung::compose
