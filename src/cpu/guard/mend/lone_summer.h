// The direct sums of a staged region that are not worth a plan: of a few inputs, and for a few
// outputs.
#pragma once

#include <bit>

#include "cpu/guard/mend/staged_region.h"
#include "runtime/float_mode.h"

namespace faltung::cpu {

template <class Stored, class T>
class LoneSummer {
 public:
  LoneSummer(const MendPlan& plan, const StagedRegion<Stored, T>& region,
             const MendBuffers<T>& buffers, const Team& team)
      : shape_(plan.shape),
        part_(plan.shape.part),
        region_(region),
        buffers_(buffers),
        team_(team) {}

  // For a new region. Sums may leave out terms that add up to this share of them.
  void reset(double tolerance) {
    tolerance_ = tolerance;
    has_peaks_ = false;
  }

  // For one input and one filter.
  double scatter_cycles(bool finite) const {
    const double taps = real(part_.cols.kernel) / real(part_.cols.stride);
    const double row =
        finite && part_.cols.stride == 1 ? 1.5 * (taps / real(shape_.lanes) + 1) : 2 * taps;
    return 30 + (row + 4) * real(part_.rows.kernel) / real(part_.rows.stride);
  }

  // Adds the terms of the inputs with a magnitude from `low` to `high`.
  void scatter(Index out, T low, T high, T* to) {
    const TurnedFilter<T> filter = turned(out);
    const Index rows = region_.tile().rows.count;
    const Index together = ceil_div(rows, team_.parts_of_each(1));
    team_.for_each(ceil_div(rows, together), [&](Index task, int /*worker*/) {
      // Short enough for an interruption to be noticed.
      for_each_part(part_of(rows, together, task).count,
                    std::max<Index>(1, (Index{1} << 28) / shape_.taps() / shape_.width()),
                    [&](Range some) {
                      team_.checkpoint();
                      kernels_.scatter({filter,
                                        region_.inputs(buffers_.pixels).read_only(),
                                        part_.rows.stride,
                                        part_.cols.stride,
                                        low,
                                        high,
                                        region_.outputs(to).at(out),
                                        {task * together + some.first, some.count},
                                        region_.tile().cols.count});
                    });
    });
  }

  // What sum_open() would cost. It looks closer only if that may be more than `enough`.
  double open_cycles(double enough) {
    constexpr Index kSamples = 16;
    Index spots = 0;
    Index filters = 0;
    Index listed = 0;
    Index last = 0;
    for (Index out = 0; out < part_.out_channels; ++out) {
      if (buffers_.open[out] <= 0) continue;
      spots += listed = list_open(last = out);
      ++filters;
    }
    const Index runs = part_.in_channels * shape_.runs_down() * shape_.runs_across();
    const double run_cycles =
        12 + kTapCycles * real(std::min(shape_.run_cols(), part_.cols.kernel));
    const auto cycles = [&](double share) {
      const double each = 500 + real(runs) * (8 / real(shape_.lanes) + share * run_cycles);
      return real(spots * part_.cols.stride) * each + 4 * real(filters * shape_.taps());
    };
    if (listed == 0 || cycles(1) <= enough) return cycles(1);
    const TurnedFilter<T> filter = turned(last);
    if (!has_peaks_) find_peaks(finite_inputs());
    const Index samples = std::min(kSamples, listed);
    Index summed = 0;
    for (Index i = 0; i < samples; ++i) {
      const Index spot = buffers_.spots[listed * (2 * i + 1) / (2 * samples)];
      summed += kernels_.count_runs(args_of(filter, buffers_.pixels, spot / shape_.output_pitch(),
                                            spot % shape_.output_pitch() * part_.cols.stride));
    }
    return cycles(real(summed) / real(samples * runs));
  }

  void sum_open() {
    T* const inputs = finite_inputs();
    if (!has_peaks_) find_peaks(inputs);
    for (Index out = 0; out < part_.out_channels; ++out) {
      if (buffers_.open[out] <= 0) continue;
      const TurnedFilter<T> filter = turned(out);
      const T bias = region_.bias(out);
      for_each_share(team_, list_open(out), shape_.taps() / 4 + 1, [&](Range some) {
        for (Index i = some.first; i < some.end(); ++i)
          sum_spot(filter, inputs, buffers_.spots[i], bias,
                   region_.outputs(buffers_.results).at(out));
      });
      buffers_.open[out] = 0;
    }
  }

 private:
  static constexpr double kTapCycles = 4.3;

  T* finite_inputs() const { return region_.sift(std::numeric_limits<T>::infinity(), 1); }

  Index list_open(Index out) const {
    const T* const results = region_.outputs(buffers_.results).at(out).data;
    const Index rows = region_.tile().rows.count;
    const Index pitch = shape_.output_pitch();
    if (!shape_.is_folded()) return kernels_.list_open(results, rows, pitch, buffers_.spots);
    Index count = 0;
    for (Index start = 0; start < rows * pitch; start += pitch) {
      const Index end = count + kernels_.list_open(results + start, shape_.folds(pitch),
                                                   shape_.run_cols(), buffers_.spots + count);
      for (; count < end; ++count) buffers_.spots[count] += static_cast<std::int32_t>(start);
    }
    return count;
  }

  TurnedFilter<T> turned(Index out) {
    const Extents size{part_.in_channels, part_.rows.kernel, part_.cols.kernel};
    const Planes<T> taps =
        Planes<T>{buffers_.turned, shape_.turned()}.at(0, shape_.spare_rows() + 1);
    const Index across = shape_.runs_across();
    const Index down = shape_.runs_down();
    const Index length = shape_.run_cols();
    const Index number = region_.group() * part_.out_channels + out;
    if (std::exchange(turned_filter_, number) != number) {
      std::fill(buffers_.turned, taps.at(size.channels).data, T{0});
      std::fill_n(buffers_.tap_peaks, size.channels * across * down, T{0});
      for (Index line = 0; line < size.channels * size.rows; ++line) {
        const Index channel = line / size.rows;
        const Index row = line - channel * size.rows;
        const Planes<const Stored> from = region_.filter(out).at(channel, row);
        T* const last = taps.at(channel, row, size.cols - 1).data;
        for (Index run = 0; run * length < size.cols; ++run) {
          T peak = 0;
          for (Index col = run * length; col < std::min(size.cols, (run + 1) * length); ++col)
            peak = std::max(peak, std::abs(last[-col] = from.data[col * from.stride.col]));
          T* const peaks = buffers_.tap_peaks + channel * across * down +
                           (shape_.is_folded() ? run : run * down + row);
          for (Index at = 0; at <= shape_.spare_rows(); at += part_.rows.stride)
            peaks[at] = std::max(peaks[at], peak);
        }
      }
    }
    return {size, taps.read_only(), length, buffers_.tap_peaks, down};
  }

  void find_peaks(T* inputs) {
    const Planes<T> peaks{buffers_.peaks, shape_.peaks()};
    const Index width = spot_cols(shape_.lanes);
    const Index pitch = shape_.input_pitch();
    const bool folded = shape_.is_folded();
    const Index across = folded ? part_.rows.input : shape_.folds(pitch);
    const Index down = folded ? shape_.folds(pitch) : part_.rows.input;
    // The last folds read on, and multiply what they find by zero.
    std::fill_n(region_.inputs(inputs).at(part_.in_channels).data, 2 * width, T{0});
    for_each_share(team_, part_.in_channels * across, down * width, [&](Range some) {
      for (Index at = some.first; at < some.end(); ++at) {
        const Index col = at % across * width;
        T* const to = peaks.at(0, at).data;
        if (folded) {
          kernels_.find_peaks(inputs + at * pitch, width, down, 2 * width, to);
        } else {
          kernels_.find_peaks(region_.inputs(inputs).at(at / across, 0, col).data, pitch, down,
                              std::min(pitch - col, shape_.run_cols() + width), to);
        }
        std::fill(to + down, to + peaks.stride.row, T{0});
      }
    });
    has_peaks_ = true;
  }

  SpotArgs<T> args_of(const TurnedFilter<T>& filter, T* inputs, Index row, Index position) const {
    const Index top = row * part_.rows.stride;
    const Index width = spot_cols(shape_.lanes);
    const Planes<const T> peaks{buffers_.peaks, shape_.peaks()};
    SpotArgs<T> args{filter,
                     region_.inputs(inputs).at(0, top, position).read_only(),
                     part_.rows.stride,
                     shape_.is_folded()
                         ? peaks.at(0, top, position / width)
                         : peaks.at(0, position / width, top).every(shape_.run_cols() / width, 1),
                     tolerance_,
                     nullptr,
                     nullptr};
    if (shape_.is_folded()) {
      args.inputs.stride.row = width;
      args.filter.size = {filter.size.channels, shape_.folds(filter.size.cols), width};
      args.filter.taps = filter.taps.at(0, 0, filter.size.cols - width);
      args.filter.taps.stride.row = -width;
    }
    return args;
  }

  // With a stride, the lanes are adjacent windows, of which only some are outputs.
  void sum_spot(const TurnedFilter<T>& filter, T* inputs, Index spot, T bias,
                Planes<T> results) const {
    const Index lanes = spot_cols(shape_.lanes);
    const Index stride = part_.cols.stride;
    const Index top = spot / shape_.output_pitch();
    const Index left = spot - top * shape_.output_pitch();
    const bool folded = shape_.is_folded();
    const Index rows = std::min(kSpotRows, folded ? shape_.folds(shape_.output_pitch() - left)
                                                  : region_.tile().rows.count - top);
    const Index pitch = folded ? lanes : results.stride.row;
    for (Index start = 0; start < lanes * stride; start += lanes) {
      const auto for_each_output = [&](const auto& visit) {
        const Index first = stride == 1 ? 0 : ceil_div(start, stride);
        for (Index row = 0; row < rows; ++row) {
          T* result = results.at(0, top, left + first).data + row * pitch;
          for (Index lane = first * stride - start; lane < lanes; lane += stride)
            visit(row * lanes + lane, *result++);
        }
      };
      bool wanted[kSpotRows * kMostSpotCols] = {};
      bool any = false;
      for_each_output([&](Index at, T result) {
        any |= wanted[at] = std::bit_cast<BitsOf<T>>(result) == kOpen<T>;
      });
      if (!any) continue;
      double sums[kSpotRows * kMostSpotCols];
      SpotArgs<T> args = args_of(filter, inputs, top, left * stride + start);
      args.wanted = wanted;
      args.sums = sums;
      {
        // The promise allows each term the error of the smallest normal number.
        [[maybe_unused]] const FlushedResults flushed;
        kernels_.sum_spot(args);
      }
      for_each_output([&](Index at, T& result) {
        const auto fresh = std::bit_cast<BitsOf<T>>(static_cast<T>(sums[at] + bias));
        result = std::bit_cast<T>(wanted[at] ? fresh : std::bit_cast<BitsOf<T>>(result));
      });
    }
  }

  const RegionShape& shape_;
  const Problem& part_;
  const StagedRegion<Stored, T>& region_;
  const MendBuffers<T>& buffers_;
  Team team_;
  double tolerance_ = 0;
  bool has_peaks_ = false;
  Index turned_filter_ = -1;
  LoneKernels<T> kernels_ = lone_kernels<T>();
};

}  // namespace faltung::cpu
