// The slices of sliding_fft.h for a stack. A track is one tile of every plane.
#pragma once

#include "cpu/guard/watch.h"
#include "cpu/methods/plane_fft/plane_columns.h"
#include "cpu/methods/plane_fft/plane_rows.h"
#include "cpu/methods/sliding_fft/sliding_fft.h"

namespace faltung::cpu {

template <class Stored, class T>
class PlaneSlices {
 public:
  PlaneSlices(const Problem& problem, const SlidingFftShape& shape)
      : problem_(problem),
        shape_(*shape.plane),  // NOLINT(bugprone-unchecked-optional-access)
        strips_together_(
            std::max<Index>(16, caches().l2 / 3 / (shape_.us() * shape_.vector_bytes))),
        pass_points_(shape_.lines() * shape_.vs() * (shape_.row_fft.passes + 1)),
        columns_(shape_),
        rows_(shape_, columns_.fft()) {}

  Exposure exposure() const {
    // A long search finds more where many equal planes meet a small kernel.
    const double more = 1 + real(std::min<Index>(problem_.in_channels, 64)) / 180;
    return exposure_of(shape_.grid, plane_fft_smear(problem_.in_channels).times(more),
                       dtype_of<T>(), real(2 * shape_.us() * shape_.vs()), Sight::gains);
  }

  T scale() const { return static_cast<T>(1 / real(shape_.us() * shape_.vs())); }

  Tile tile_of(Index track, Index output) const {
    Tile tile = shape_.grid.at(track);
    tile.image = output;
    return tile;
  }

  Peak transform_input(const Operands& operands, Index /*group*/, Index track, Index slice, T* to,
                       std::byte* scratch) const {
    Bordered<Stored> image = input_of<Stored>(problem_, operands, 0, 0);
    image.planes = image.planes.at(slice);
    Window window = shape_.grid.inputs_of(shape_.grid.at(track), {{0, 1}, 0, 0});
    // Whole strips are quicker to load. What is added reaches no output that is kept.
    window.cols.count = round_up(window.cols.count, shape_.pack());
    Upcoming next;
    if (slice + 1 < problem_.stack_planes())
      next = upcoming_window(image, {{1, 1}, window.rows, window.cols}).during(pass_points_);
    return transform(image, window, 1, to, scratch, &next);
  }

  void transform_filter(const Operands& operands, Index filter, Index slice, T* to,
                        std::byte* scratch) const {
    transform(filters_of<Stored>(problem_, operands, slice),
              shape_.grid.taps_of({{filter, 1}, 0, 0}), scale(), to, scratch, nullptr);
  }

  // With `energy`, gives what the guard must know of the sums.
  Sighting<T> invert(const T* spectrum, const Tile& tile, Planes<Stored> to, T bias, T* energy,
                     std::byte* scratch) const {
    const PlaneFftBuffers<T> buffers(shape_, 0, 1, scratch);
    T* const plane = buffers.owner(0).plane;
    const Window window{{0, 1}, tile.rows, tile.cols};
    const Index kept = ceil_div(tile.cols.count, shape_.pack());
    // Sums that wrap around leave their errors in the others, so the guard must see them too.
    const Index strips = energy != nullptr ? shape_.strips() : kept;
    Upcoming outputs;
    if (!columns_.bypasses(window, to)) {
      outputs = upcoming_window<Stored>(
                    {to.read_only(), problem_.rows.output(), problem_.cols.output(), Border::zeros},
                    window)
                    .during(pass_points_);
    }
    rows_.invert(spectrum, {0, shape_.lines()}, plane, strips, &outputs);
    std::array<T, kMaxLanes> lanes{};
    if (energy != nullptr) {
      columns_.raise_energies(plane, {0, strips}, lanes.data());
      *energy = *std::ranges::max_element(lanes);
    }
    lanes.fill(bias);
    for_each_part(kept, strips_together_, [&](Range some) {
      columns_.store(store_, plane, some, buffers.table(0), buffers.lines(0),
                     bias != 0 ? lanes.data() : nullptr, window, to, nullptr);
    });
    return {energy, real(shape_.lines()), real(2 * shape_.lines())};
  }

 private:
  Peak transform(const Bordered<Stored>& from, const Window& window, T scale, T* to,
                 std::byte* scratch, Upcoming* upcoming) const {
    const PlaneFftBuffers<T> buffers(shape_, 0, 1, scratch);
    T* const plane = buffers.owner(0).plane;
    const Index strips = ceil_div(window.cols.count, shape_.pack());
    const Index complex = 2 * shape_.lanes;
    Extremes<T> seen;
    for_each_part(strips, strips_together_, [&](Range some) {
      columns_.load(load_, from, window, some, plane, buffers.table(0), nullptr, &seen);
    });
    const Peak peak = seen.of_lanes({0, shape_.lanes});
    if (peak.size == 0) {
      std::fill_n(to, shape_.lines() * shape_.line_pitch() * complex, T{0});
      return peak;
    }
    for (Index line = 0; line < shape_.lines(); ++line) {
      T* const own = to + line * shape_.line_pitch() * complex;
      rows_.forward(plane, {0, strips}, {line, 1}, nullptr, scale, own, upcoming);
      // The product runs over the gaps between lines too.
      std::fill(own + shape_.vs() * complex, own + shape_.line_pitch() * complex, T{0});
    }
    return peak;
  }

  Problem problem_;
  PlaneFftShape shape_;
  Index strips_together_;
  Index pass_points_;
  PlaneColumns<T> columns_;
  PlaneRows<T> rows_;
  CopyKernels<Stored, T> load_ = copy_kernels<Stored, T>();
  CopyKernels<T, Stored> store_ = copy_kernels<T, Stored>();
};

}  // namespace faltung::cpu
