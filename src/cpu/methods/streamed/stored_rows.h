// Between a strip of a user's arrays and rows of sums, in which channels are interleaved.
#pragma once

#include "core/border.h"
#include "core/walk.h"
#include "cpu/backend.h"
#include "cpu/kernels/io/upcoming.h"

namespace faltung::cpu {

struct Strip {
  Index image;
  Range groups;
  Range cols;  // Of outputs.
};

template <class T>
class StoredRows {
 public:
  // A pixel takes `step` scalars of a row of sums.
  StoredRows(const Problem& problem, const Operands& operands, const Strip& strip, Index step)
      : problem_(problem),
        input_(operands.input.stride),
        output_(operands.output.stride),
        from_(static_cast<const std::byte*>(advanced(
            operands.input.data, problem.input_type(),
            strip.image * operands.input.item_stride + strip.groups.first * input_.channel))),
        to_(static_cast<std::byte*>(advanced(operands.output.data, problem.output_type(),
                                             strip.image * operands.output.item_stride +
                                                 strip.groups.first * output_.channel +
                                                 strip.cols.first * output_.col))),
        cols_{problem.cols.position(strip.cols.first, 0), 1, problem.cols.span(strip.cols.count)},
        outputs_(strip.cols.count),
        channels_(strip.groups.count),
        step_(step),
        fill_(static_cast<T>(operands.fill)) {}

  // `row` counts from the start of the padding.
  void read(Index row, T* to) const {
    const Index source = source_of(row);
    if (source < 0) return static_cast<void>(std::fill_n(to, cols_.count * step_, fill_));
    for_each_run(cols_, problem_.cols.input, problem_.border, [&](Index at, const Run& run) {
      if (run.zeros)
        return static_cast<void>(std::fill_n(to + at * step_, run.count * step_, fill_));
      const Index start = source * input_.row + run.source * input_.col;
      for_each_line({run.count, run.source_step * input_.col, step_},
                    {channels_, input_.channel, 1}, [&](Index stored, Index own, Steps steps) {
                      read_(from_ + (start + stored) * input_bytes_, to + at * step_ + own, steps);
                    });
    });
  }

  void write(Index row, const T* from) const {
    for_each_line({outputs_, output_.col, step_}, {channels_, output_.channel, 1},
                  [&](Index stored, Index own, Steps steps) {
                    write_(from + own, to_ + (row * output_.row + stored) * output_bytes_,
                           {steps.count, steps.to, steps.from});
                  });
  }

  // Leaves what the output's type would hold of each value. `spare` has room for as many doubles.
  void round_as_stored(T* values, Index count, void* spare) const {
    write_(values, spare, {count});
    read_back_(spare, values, {count});
  }

  Upcoming inputs(Range rows) const {
    const Range inside = inside_part(cols_, problem_.cols.input);
    const Index source = source_of(rows.first);
    if (source < 0) return {};
    return lines_of(from_, input_, input_bytes_, {source, rows.count},
                    {cols_.at(inside.first), inside.count});
  }
  Upcoming outputs(Range rows) const {
    return lines_of(to_, output_, output_bytes_, rows, {0, outputs_});
  }

 private:
  Index source_of(Index row) const {
    return source_index(problem_.rows.position(row, 0), problem_.rows.input, problem_.border);
  }

  // In both of these `from` steps through the stored array.
  template <class Visit>
  static void for_each_line(Steps pixels, Steps channels, const Visit& visit) {
    constexpr Index kLongPixel = 8;
    if (channels.from == 1 && pixels.from == channels.count && pixels.to == channels.count)
      return visit(0, 0, Steps{pixels.count * channels.count});
    if (channels.count < kLongPixel) std::swap(pixels, channels);
    for (Index i = 0; i < pixels.count; ++i) visit(i * pixels.from, i * pixels.to, channels);
  }

  Upcoming lines_of(const std::byte* start, Strides stride, Index bytes, Range rows,
                    Range cols) const {
    if (stride.col != channels_) return {};
    return {start + (rows.first * stride.row + cols.first * stride.col) * bytes,
            cols.count * channels_ * bytes,
            {rows.count, stride.row * bytes},
            {}};
  }

  const Problem& problem_;
  Strides input_;
  Strides output_;
  const std::byte* from_;
  std::byte* to_;
  Samples cols_;
  Index outputs_;
  Index channels_;
  Index step_;
  T fill_;
  Index input_bytes_ = static_cast<Index>(size_of(problem_.input_type()));
  Index output_bytes_ = static_cast<Index>(size_of(problem_.output_type()));
  const Conversions& table_ = conversions(problem_.dtype);
  ConvertRun read_ = table_.read[static_cast<int>(problem_.input_type())];
  ConvertRun read_back_ = table_.read[static_cast<int>(problem_.output_type())];
  ConvertRun write_ = table_.write[static_cast<int>(problem_.output_type())]
                                  [static_cast<int>(problem_.staging.rounding)];
};

}  // namespace faltung::cpu
