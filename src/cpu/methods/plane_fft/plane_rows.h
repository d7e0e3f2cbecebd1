// Step 2 of plane_fft.h, for some lines of one tile.
#pragma once

#include <array>
#include <vector>

#include "cpu/fft/lane_fft.h"
#include "cpu/io/typed.h"
#include "cpu/kernels/fft/spectrum.h"
#include "cpu/kernels/fft/square_pass.h"
#include "cpu/kernels/guard/scan.h"
#include "cpu/methods/plane_fft/plane_fft.h"

namespace faltung::cpu {

// Spectra are passed from the first of the lines on. `work` is a buffer for that many lines.
template <class T>
class PlaneRows {
 public:
  PlaneRows(const PlaneFftShape& shape, const LaneFft<T>& column_fft)
      : shape_(shape),
        complex_(2 * shape.lanes),
        fft_(shape.row_fft, Modulus::cyclic),
        column_twiddles_(column_fft.next_twiddles(static_cast<int>(shape.pack()))),
        row_twiddles_(fft_.next_twiddles(static_cast<int>(shape.pack()))) {}

  // The spectrum, times `scale`, of a plane that is zero outside the strips `live`.
  void forward(T* plane, Range live, Range lines, T* work, T scale, T* to,
               Upcoming* upcoming) const {
    const Index end = clear_around(plane, live, lines);
    if (shape_.across_groups) {
      fft_.forward(rows_of(plane, lines).read_only(), lines_of(work), lines_of(to), lines.count,
                   end, upcoming);
      for (Index line = 0; line < lines.count && scale != 1; ++line)
        spectrum_.scale_and_shift(lines_of(to).at(line).data, 2 * shape_.vs(), scale,
                                  kZeros.data());
      return;
    }
    for (Index line = 0; line < lines.count; ++line) {
      SquareArgs<T> args = squares_of(plane, lines.first + line, {upcoming});
      args.to = lines_of(to).at(line).data;
      args.to_stride = square();
      args.scale = scale;
      outer_forward(plane, lines.first + line, end, upcoming);
      squares_.forward(args);
    }
  }

  // Multiplies the channels' spectra by the conjugates of the filters', sums them, and inverts that
  // into the plane's first `strips`.
  void invert_sum(const T* inputs, const T* filters, Range lines, T* work, T* plane, Index strips,
                  Upcoming* upcoming) const {
    const bool fused = shape_.channels() == 1 && !shape_.across_groups;
    if (!fused) {
      spectrum_.pointwise({.inputs = inputs,
                           .filters = filters,
                           .to = work,
                           .channel_pitch = shape_.spectrum_size() * complex_,
                           .line_pitch = shape_.line_pitch() * complex_,
                           .channels = shape_.channels(),
                           .lines = lines.count,
                           .points = shape_.vs()});
    }
    if (shape_.across_groups) {
      return fft_.inverse(lines_of(work).read_only(), lines_of(work), rows_of(plane, lines),
                          lines.count, strips, upcoming);
    }
    invert(fused ? inputs : work, lines, plane, strips, upcoming, fused ? filters : nullptr);
  }

  // With lanes across a plane: a spectrum as it is, or times the conjugate of one filter.
  void invert(const T* spectrum, Range lines, T* plane, Index strips, Upcoming* upcoming,
              const T* filter = nullptr) const {
    for (Index line = 0; line < lines.count; ++line) {
      SquareArgs<T> args = squares_of(plane, lines.first + line, {upcoming});
      args.from = lines_of(spectrum).at(line).data;
      args.from_stride = square();
      if (filter != nullptr) args.filters = lines_of(filter).at(line).data;
      (filter != nullptr ? squares_.inverse_of_product : squares_.inverse)(args);
      outer_inverse(plane, lines.first + line, strips, upcoming);
    }
  }

  // Both of those, for one channel and one filter.
  void correlate(T* plane, Range live, Index strips, Range lines, T* work, const T* filter,
                 Lookahead upcoming) const {
    const Index end = clear_around(plane, live, lines);
    if (shape_.across_groups) {
      const Lines<T> rows = rows_of(plane, lines);
      return fft_.correlate(rows.read_only(), lines_of(work), rows, lines_of(filter), lines.count,
                            end, strips, upcoming);
    }
    for (Index line = 0; line < lines.count; ++line) {
      SquareArgs<T> args = squares_of(plane, lines.first + line, upcoming);
      args.filters = lines_of(filter).at(line).data;
      outer_forward(plane, lines.first + line, end, upcoming.first);
      squares_.correlate(args);
      outer_inverse(plane, lines.first + line, strips, upcoming.second);
    }
  }

  // Of single frequencies.
  void raise_energies(const T* spectrum, Index lines, T* energies) const {
    for (Index line = 0; line < lines; ++line) {
      scan_.raise_energies(
          {lines_of(spectrum).at(line).data, shape_.vs(), complex_, 1, 0, shape_.lanes}, energies);
    }
  }

 private:
  static constexpr std::array<T, kMaxLanes> kZeros{};

  // Writes the zeros that the first pass reads, and returns the strips that it does read. A few
  // zeros cost less to write than to skip.
  Index clear_around(T* plane, Range live, Range lines) const {
    const bool prunes = shape_.row_fft.passes > (shape_.across_groups ? 1 : 0) &&
                        4 * live.end() <= 3 * shape_.strips();
    const Index end = prunes ? live.end() : shape_.strips();
    const Lines<T> rows = rows_of(plane, lines);
    for (const Range zeros : {Range{0, live.first}, Range{live.end(), end - live.end()}}) {
      if (zeros.count == 0) continue;
      own_.fill_zero({rows.at(0, zeros.first).data, {0, rows.point_stride, 1}},
                     {1, zeros.count, lines.count * square()});
    }
    return end;
  }

  // The passes across the strips, which come before a line's squares and after them.
  void outer_forward(T* plane, Index line, Index strips, Upcoming* upcoming) const {
    const Lines<T> rows = rows_of(plane, {line, 1});
    fft_.forward(rows.read_only(), rows, rows, shape_.lanes, strips, upcoming);
  }
  void outer_inverse(T* plane, Index line, Index strips, Upcoming* upcoming) const {
    const Lines<T> rows = rows_of(plane, {line, 1});
    fft_.inverse(rows.read_only(), rows, rows, shape_.lanes, strips, upcoming);
  }

  // For a line of the plane, in place.
  SquareArgs<T> squares_of(T* plane, Index line, Lookahead upcoming) const {
    const Lines<T> rows = rows_of(plane, {line, 1});
    return {.from = rows.data,
            .from_stride = rows.point_stride,
            .to = rows.data,
            .to_stride = rows.point_stride,
            .filters = nullptr,
            .count = shape_.strips(),
            .column_twiddles = column_twiddles_.data() + line * 2 * (shape_.lanes - 1),
            .row_twiddles = row_twiddles_.data(),
            .scale = 1,
            .upcoming = upcoming};
  }

  Index square() const { return shape_.pack() * complex_; }

  Lines<T> rows_of(T* plane, Range lines) const {
    return {plane + lines.first * square(), complex_, shape_.strip_pitch() * complex_};
  }
  template <class U>
  Lines<U> lines_of(U* lines) const {
    return {lines, shape_.line_pitch() * complex_, complex_};
  }

  PlaneFftShape shape_;
  Index complex_;  // Scalars in a complex vector.
  LaneFft<T> fft_;
  std::vector<T> column_twiddles_;  // Of the squares.
  std::vector<T> row_twiddles_;

  SpectrumKernels<T> spectrum_ = spectrum_kernels<T>();
  ScanKernels<T> scan_ = scan_kernels<T>();
  SquareKernels<T> squares_ = square_kernels<T>();
  CopyKernels<T, T> own_ = copy_kernels<T, T>();
};

}  // namespace faltung::cpu
