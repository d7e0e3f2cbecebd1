#include "cpu/methods/streamed/streamed.h"

#include <numeric>

#include "core/dispatch.h"
#include "core/workspace.h"
#include "cpu/io/typed.h"
#include "cpu/methods/streamed/axis_taps.h"
#include "cpu/methods/streamed/stored_rows.h"

namespace faltung::cpu {
namespace {

// What all workers share.
template <class T>
struct Factors {
  Factors(const Problem& problem, Carver& carver)
      : starts(carver.take<Index>(problem.rows.kernel + problem.cols.kernel)),
        weights(carver.take<T>(problem.rows.kernel + problem.cols.kernel)) {}

  void load(const Problem& problem, const StreamShape& shape, const Operands& operands) {
    const T* taps = static_cast<const T*>(operands.weight.data);
    const Index height = problem.rows.kernel;
    const bool skips = problem.skip_zero_taps ||
                       (is_integer(problem.input_type()) && std::isfinite(operands.fill));
    const auto factor = [&](bool flat, Index count, Index period, Index step, Index room, T& each) {
      const T* const own = std::exchange(taps, taps + count);
      if (!flat) {
        return runs_of([&](Index i) { return own[i]; }, count, period, step, skips, starts + room,
                       weights + room);
      }
      const FlatTaps<T> equal(*own, problem.output_type() == DType::float64);
      each = equal.weight;
      TapRuns<T> runs = runs_of([&](Index /*i*/) { return each; }, count, period, step, false,
                                starts + room, weights + room);
      runs.end = equal.end;
      return runs;
    };
    const Factoring& factoring = problem.factoring;
    if (height > 1) down = factor(factoring.flat_down, height, 1, 1, 0, down_weight);
    if (problem.cols.kernel > 1) {
      along = factor(factoring.flat_along, problem.cols.kernel, shape.period, shape.channels,
                     height, along_weight);
    }
    const bool ends_along = problem.cols.kernel > 1 && (height == 1 || !factoring.along_first);
    (ends_along ? down : along).end.narrows = factoring.in_turn &&
                                              problem.output_type() == DType::float32 &&
                                              axis_kernels<T>().can_narrow;
    T& bias = (ends_along ? along : down).end.bias;
    load_bias<T>(operands, {0, 1}, &bias);
    bias += static_cast<T>(operands.offset);
  }

  Index* starts;
  T* weights;
  TapRuns<T> down;
  TapRuns<T> along;
  T down_weight = 0;  // Of a flat factor.
  T along_weight = 0;
};

// One worker's buffers, and its way down a strip.
template <class T>
class Stream {
 public:
  Stream(const Problem& problem, const StreamShape& shape, Carver& carver)
      : problem_(problem),
        shape_(shape),
        listed_(carver.take<const T*>(2 * shape.ring_rows)),
        spare_(carver.take<double>(shape.pitch)),
        ring_(carver.take<T>(shape.buffer_rows() * shape.pitch)) {}

  // The kernels run past the rows' ends, where denormals would be slow.
  void start(const Factors<T>& factors) {
    factors_ = &factors;
    std::fill_n(ring_, shape_.buffer_rows() * shape_.pitch, 0);
    for (Index i = 0; i < 2 * shape_.ring_rows; ++i) listed_[i] = row(i % shape_.ring_rows);
  }

  // `rows` starts on a whole batch.
  void run(const Operands& operands, const Strip& strip, Range rows, const Team& team) {
    constexpr Index kRowsPerCheck = 256;
    const StoredRows<T> stored(problem_, operands, strip, shape_.channels);
    stored_ = &stored;
    outputs_ = strip.cols.count * shape_.channels;
    inputs_ = problem_.cols.span(strip.cols.count) * shape_.channels;
    const Index halo = problem_.rows.kernel - 1;
    if (halo > 0) shape_.boxes_down ? begin_box(rows.first) : fill_ring({rows.first, halo});
    for (Index first = rows.first; first < rows.end(); first += kAxisBatch) {
      if (first % kRowsPerCheck == 0) team.checkpoint();
      const Index count = std::min(kAxisBatch, rows.end() - first);
      const Index vectors = kAxisBatch * outputs_ / shape_.lanes;
      next_inputs_ = stored.inputs({first + halo + kAxisBatch, kAxisBatch});
      next_outputs_ = stored.outputs({first + kAxisBatch, kAxisBatch});
      const Index work = vectors * (halo > 0 && problem_.cols.kernel > 1 ? 2 : 1);
      next_inputs_.during(work);
      next_outputs_.during(work);
      if (halo > 0) shape_.boxes_down ? box_down(first) : sum_down(first, count);
      for (Index y = 0; y < count; ++y) {
        T* const values = halo > 0 ? sums(y) : scratch(kLoaded);
        if (halo == 0) stored.read(first + y, values);
        stored.write(first + y, halo > 0 ? after_down(values) : sum_along(values, scratch(kSums)));
      }
    }
  }

 private:
  enum Scratch { kLoaded, kSums, kComb, kNewer, kScratchRows };

  T* row(Index index) const { return ring_ + index * shape_.pitch; }
  T* total(Index slot) const { return row(shape_.ring_rows + slot); }
  T* scratch(Scratch which) const { return total(shape_.totals + which); }
  T* sums(Index y) const { return scratch(kScratchRows) + y * shape_.pitch; }
  T* leading(Index y) const { return sums(kAxisBatch + y); }
  Index ring_width() const { return problem_.factoring.along_first ? outputs_ : inputs_; }
  Lookahead ahead() { return {&next_inputs_, &next_outputs_}; }

  void between_passes(T* values) const {
    if (problem_.factoring.in_turn && problem_.output_type() != problem_.dtype &&
        !factors_->down.end.narrows && !factors_->along.end.narrows)
      stored_->round_as_stored(values, ring_width(), spare_);
  }

  void before_down(Index source, T* to) {
    if (!problem_.factoring.along_first) return stored_->read(source, to);
    stored_->read(source, scratch(kLoaded));
    between_passes(sum_along(scratch(kLoaded), to));
  }

  const T* after_down(T* values) {
    if (problem_.factoring.along_first || problem_.cols.kernel == 1) return values;
    between_passes(values);
    return sum_along(values, scratch(kSums));
  }

  void fill_ring(Range rows) {
    for (Index y = rows.first; y < rows.end(); ++y) before_down(y, row(y % shape_.ring_rows));
  }

  void sum_down(Index first, Index count) {
    fill_ring({first + problem_.rows.kernel - 1, count});
    kernels_.down(factors_->down, listed_ + first % shape_.ring_rows, {sums(0), shape_.pitch},
                  ring_width(), ahead());
  }

  // The totals of the batches between a window's ends slide too: the older ones are kept as suffix
  // sums, and the newer as one prefix sum. Slots follow from the row alone, and so do the bits.
  void slide_box(Index first) {
    const Index slot = (first / kAxisBatch + shape_.totals) % shape_.totals;
    if (slot == 0) {
      for (Index i = shape_.totals - 1; i > 0; --i)
        kernels_.add(total(i), total(i - 1), ring_width());
      std::fill_n(scratch(kNewer), shape_.pitch, 0);
    }
    for (Index y = 0; y < kAxisBatch; ++y)
      before_down(first + problem_.rows.kernel - 1 + y, leading(y));
    const auto batch = [&](Index top) {
      return Rows<const T>{row(top / kAxisBatch % 2 != 0 ? kAxisBatch : 0), shape_.pitch};
    };
    kernels_.box_down({batch(first),
                       batch(first + kAxisBatch),
                       (problem_.rows.kernel - 1) % kAxisBatch,
                       {leading(0), shape_.pitch},
                       total(slot),
                       scratch(kNewer),
                       factors_->down_weight,
                       factors_->down.end},
                      {sums(0), shape_.pitch}, ring_width(), ahead());
  }

  void begin_box(Index first) {
    for (Index back = shape_.totals; back > 0; --back) slide_box(first - back * kAxisBatch);
    fill_ring({first, kAxisBatch});
  }

  void box_down(Index first) {
    fill_ring({first + kAxisBatch, kAxisBatch});
    slide_box(first);
  }

  T* sum_along(const T* from, T* to) {
    const Index step = shape_.channels;
    const Index pitch = shape_.period * step;
    if (!shape_.boxes_along) {
      // Taps that share no loads leave the batch free to be consecutive vectors.
      kernels_.along(factors_->along, from,
                     problem_.cols.kernel > shape_.period ? pitch : shape_.lanes, to, outputs_,
                     ahead());
      return to;
    }
    // A box is a comb at each phase of the period, and the few values that those leave.
    const Index teeth = problem_.cols.kernel / shape_.period;
    const Index parts = shape_.period + problem_.cols.kernel % shape_.period;
    T* const comb = scratch(kComb);
    kernels_.comb(from, pitch, teeth, factors_->along_weight, comb, outputs_ + pitch - step);
    Index starts[2 * kMaxLanes];
    T weights[2 * kMaxLanes];
    for (Index i = 0; i < parts; ++i) {
      const bool of_comb = i < shape_.period;
      starts[i] = i * step + (of_comb ? comb - from : (teeth - 1) * pitch);
      weights[i] = of_comb ? 1 : factors_->along_weight;
    }
    kernels_.along({{parts}, starts, weights, factors_->along.end}, from, shape_.lanes, to,
                   outputs_, ahead());
    return to;
  }

  const Problem& problem_;
  const StreamShape& shape_;
  const AxisKernels<T> kernels_ = axis_kernels<T>();
  const T** listed_;  // The ring's rows, twice over.
  double* spare_;
  T* ring_;
  const Factors<T>* factors_ = nullptr;
  const StoredRows<T>* stored_ = nullptr;
  Index inputs_ = 0;  // Scalars in a row of the current strip.
  Index outputs_ = 0;
  Upcoming next_inputs_;
  Upcoming next_outputs_;
};

template <class T>
Rooms rooms_of(const Problem& problem, const StreamShape& shape) {
  Carver shared;
  Carver own;
  [[maybe_unused]] const Factors<T> factors(problem, shared);
  [[maybe_unused]] const Stream<T> stream(problem, shape, own);
  return {shared.used(), own.used(), problem.max_workspace};
}

template <class T>
class Streamed final : public Executable {
 public:
  Streamed(const Problem& problem, const StreamShape& shape) : problem_(problem), shape_(shape) {}

  std::size_t workspace_bytes(int workers) const override { return rooms_.bytes(workers); }

  void run(const Operands& operands, const Context& context) const override {
    Carver carver(context.workspace);
    Factors<T> factors(problem_, carver);
    factors.load(problem_, shape_, operands);
    const Index across = ceil_div(problem_.cols.output(), shape_.strip);
    const Index stacks = ceil_div(problem_.groups, shape_.channels);
    const Index strips = problem_.batch * stacks * across;
    const Index height = problem_.rows.output();
    const Index band = band_rows(strips, context.team.size());
    const Index bands = ceil_div(height, band);
    context.team.for_each_run(strips * bands, [&](Index task, Index end, int worker) {
      Carver own(context.workspace + rooms_.start(worker));
      Stream<T> stream(problem_, shape_, own);
      stream.start(factors);
      for (; task < end; ++task) {
        const Index plane = task / across / bands;
        stream.run(operands,
                   {plane / stacks, part_of(problem_.groups, shape_.channels, plane % stacks),
                    part_of(problem_.cols.output(), shape_.strip, task % across)},
                   part_of(height, band, task / across % bands), context.team);
      }
    });
  }

 private:
  // Each band reads its halo anew. So there are as few as share evenly, or more if that is cheap.
  Index band_rows(Index strips, Index workers) const {
    constexpr Index kTasksPerWorker = 8;
    constexpr Index kRowsPerHaloRow = 32;
    const Index height = problem_.rows.output();
    const Index halo = problem_.rows.kernel + kAxisBatch;
    const Index plenty = ceil_div(kTasksPerWorker * workers, strips);
    const Index even =
        std::min({workers / std::gcd(strips, workers), plenty, ceil_div(height, halo)});
    const Index bands = std::max(even, std::min(plenty, height / (kRowsPerHaloRow * halo)));
    return round_up(ceil_div(height, workers == 1 ? 1 : bands), kAxisBatch);
  }

  Problem problem_;
  StreamShape shape_;
  Rooms rooms_ = rooms_of<T>(problem_, shape_);
};

}  // namespace

std::size_t stream_bytes(const Problem& problem, const StreamShape& shape, int workers) {
  return problem.dtype == DType::float32 ? rooms_of<float>(problem, shape).bytes(workers)
                                         : rooms_of<double>(problem, shape).bytes(workers);
}

std::unique_ptr<Executable> make_streamed(const Problem& problem, const StreamShape& shape) {
  if (problem.dtype == DType::float32) return std::make_unique<Streamed<float>>(problem, shape);
  return std::make_unique<Streamed<double>>(problem, shape);
}

}  // namespace faltung::cpu
