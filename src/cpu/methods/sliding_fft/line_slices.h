// The slices of sliding_fft.h for signals. A track is one row of one image, and its slices are
// [block][channel]. A kernel that is longer than a block is cut into pieces of one hop.
#pragma once

#include "cpu/fft/lane_fft.h"
#include "cpu/guard/watch.h"
#include "cpu/kernels/fft/line_pass.h"
#include "cpu/methods/sliding_fft/sliding_fft.h"

namespace faltung::cpu {

template <class Stored, class T>
class LineSlices {
 public:
  LineSlices(const Problem& problem, const SlidingFftShape& shape)
      : problem_(problem),
        shape_(shape),
        length_(2 * shape.points * shape.lanes),
        piece_(shape.taps > shape.step ? shape.hop : problem.cols.kernel),
        fft_(shape.line, Modulus::right_angle),
        twiddles_(across_lanes(fft_.next_twiddles(static_cast<int>(shape.lanes)))) {}

  Exposure exposure() const {
    // The largest sum stands for the rms of those near it too, and a block takes more passes.
    const Smear plane =
        plane_fft_smear(shape_.taps)
            .times(1.15 * std::sqrt(std::max(1.0, std::log2(real(shape_.points)) / 12)));
    return {{std::hypot(plane.peak, 1.2 * plane.line), 0, 1.15 * plane.norm, 1.15 * plane.gain},
            dtype_of<T>(),
            real(length_) * real(shape_.taps),
            1,
            round_up(problem_.cols.kernel, shape_.hop),
            Sight::gains};
  }

  T scale() const { return static_cast<T>(2 / real(length_)); }

  Tile tile_of(Index track, Index output) const {
    const Range cols = part_of(problem_.cols.output(), shape_.hop, output);
    const Index rows = problem_.rows.output();
    return {track / rows, {track % rows, 1, 1}, {cols.first, 1, cols.count}};
  }

  // A signal that fits one block has its zeros once: what wraps around meets those at its start.
  Peak transform_input(const Operands& operands, Index group, Index track, Index slice, T* to,
                       std::byte* scratch) const {
    const Tile tile = tile_of(track, 0);
    const Index first = problem_.cols.position(slice / shape_.step * shape_.hop, 0);
    const Index wanted = problem_.cols.input + problem_.cols.pad_after - first;
    return transform(input_of<Stored>(problem_, operands, tile.image, group),
                     {{slice % shape_.step, 1},
                      {problem_.rows.position(tile.rows.first, 0), 1, 1},
                      {first, 1, std::min(length_, wanted)}},
                     1, to, scratch);
  }

  void transform_filter(const Operands& operands, Index filter, Index slice, T* to,
                        std::byte* scratch) const {
    transform(filters_of<Stored>(problem_, operands, slice % shape_.step),
              {{filter, 1}, {0, 1, 1}, {slice / shape_.step * piece_, 1, piece_}}, scale(), to,
              scratch);
  }

  Sighting<T> invert(const T* spectrum, const Tile& tile, Planes<Stored> to, T bias, T* energy,
                     std::byte* scratch) const {
    T* const work = reinterpret_cast<T*>(scratch);
    Index done = 0;
    fft_.inverse_by_blocks(line_of(work), shape_.cached_points(), [&](Index end) {
      kernels_.inverse(squares(spectrum, work, done, ceil_div(end, shape_.lanes), 1));
    });
    T* sums = samples_of(scratch);
    const bool in_place = std::is_same_v<Stored, T> && to.stride.col == 1;
    if (in_place) sums = reinterpret_cast<T*>(to.at(0, tile.rows.first, tile.cols.first).data);
    const T largest = kernels_.unfold(work, sums, shape_.points, tile.cols.count, bias);
    if (!in_place) store_window<T>(store_, {sums, {0, 0, 1}}, {{0, 1}, tile.rows, tile.cols}, to);
    if (energy != nullptr) *energy = largest * largest;
    return {energy, 1, 1};
  }

 private:
  // From [block][j - 1][re, im] to the order of LineSquares.
  std::vector<T> across_lanes(const std::vector<T>& twiddles) const {
    const Index lanes = shape_.lanes;
    const Index each = 2 * (lanes - 1);
    std::vector<T> turned(twiddles.size());
    for (Index block = 0; block < shape_.points; ++block) {
      for (Index part = 0; part < each; ++part)
        turned[(block / lanes * each + part) * lanes + block % lanes] =
            twiddles[block * each + part];
    }
    return turned;
  }

  // From `done` to `end`, which then are done.
  LineSquares<T> squares(const T* from, T* to, Index& done, Index end, T scale) const {
    const Index lanes = shape_.lanes;
    const Index first = std::exchange(done, end);
    return {from + first * 2 * lanes * lanes, to + first * 2 * lanes * lanes, end - first,
            twiddles_.data() + first * 2 * (lanes - 1) * lanes, scale};
  }

  Lines<T> line_of(T* work) const { return {work, 0, 2 * shape_.lanes}; }
  T* samples_of(std::byte* scratch) const {
    return reinterpret_cast<T*>(scratch + shape_.pitch() * shape_.vector_bytes);
  }

  // The window is followed by zeros.
  Peak transform(const Bordered<Stored>& from, const Window& window, T scale, T* to,
                 std::byte* scratch) const {
    const Index row = window.rows.first;
    const Index inside = inside_part(window.cols, from.cols).count;
    const T* samples = samples_of(scratch);
    Extremes<T> seen;
    T* const work = reinterpret_cast<T*>(scratch);
    if (std::is_same_v<Stored, T> && from.planes.stride.col == 1 && inside == length_ && row >= 0 &&
        row < from.rows) {
      samples = reinterpret_cast<const T*>(
          from.planes.at(window.channels.first, row, window.cols.first).data);
      kernels_.fold(samples, work, shape_.points, seen);
    } else if (inside > 0 || from.border != Border::zeros) {
      load_window(load_, from, window, {samples_of(scratch), {0, 0, 1}});
      std::fill(samples_of(scratch) + window.cols.count, samples_of(scratch) + length_, T{0});
      kernels_.fold(samples, work, shape_.points, seen);
    }
    const Peak peak = seen.of_lanes({0, shape_.lanes});
    if (peak.size == 0) {
      std::fill_n(to, length_, T{0});
      return peak;
    }
    Index done = 0;
    fft_.forward_by_blocks(line_of(work), shape_.cached_points(), [&](Index end) {
      kernels_.forward(squares(work, to, done, end / shape_.lanes, scale));
    });
    return peak;
  }

  Problem problem_;
  SlidingFftShape shape_;
  Index length_;  // Of a block, in samples.
  Index piece_;
  LaneFft<T> fft_;
  std::vector<T> twiddles_;
  LineKernels<T> kernels_ = line_kernels<T>();
  CopyKernels<Stored, T> load_ = copy_kernels<Stored, T>();
  CopyKernels<T, Stored> store_ = copy_kernels<T, Stored>();
};

}  // namespace faltung::cpu
