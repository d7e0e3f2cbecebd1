// The streamed sum's shapes and their costs.
#include <numeric>

#include "core/promise.h"
#include "cpu/cost/cost.h"
#include "cpu/methods/methods.h"
#include "cpu/methods/streamed/streamed.h"
#include "runtime/message.h"

namespace faltung::cpu {
namespace {

constexpr Index kMostChannels = 32;
constexpr Index kLeastBoxRows = 2 * kAxisBatch + 1;
constexpr Index kLeastTeeth = 6;
constexpr Index kWidestStrip = 4096;
constexpr Index kNarrowestStrip = 64;

// Vector multiply-adds for a vector of sums, or their like.
double steps_down(const Problem& problem, const StreamShape& shape) {
  return shape.boxes_down ? 12 : real(problem.rows.kernel);
}

double steps_along(const Problem& problem, const StreamShape& shape) {
  return shape.boxes_along ? 8 + 2 * real(shape.period) : real(problem.cols.kernel);
}

// The most roundings that one term goes through.
Index depth_of(const Problem& problem, const StreamShape& shape) {
  return (shape.boxes_down ? shape.totals + 2 * kAxisBatch : problem.rows.kernel) +
         (shape.boxes_along ? problem.cols.kernel / shape.period + 2 * shape.period
                            : problem.cols.kernel) +
         4;
}

Work work_of(const Machine& machine, const StreamShape& shape) {
  const Problem& problem = machine.problem;
  const auto vectors = [&](Index pixels) {
    return real(ceil_div(pixels * shape.channels, shape.lanes));
  };
  const double outputs = vectors(round_up(shape.strip, kAxisBatch * shape.period));
  const double inputs = vectors(problem.cols.span(shape.strip));
  const double height =
      real(round_up(problem.rows.output(), problem.rows.kernel > 1 ? kAxisBatch : 1));
  const double reads = real(problem.rows.padded()) + (shape.boxes_down ? height : 0);
  const bool along_first = problem.factoring.along_first;
  const double line = real(shape.lanes * machine.scalar_bytes);
  Work strip;
  const auto add_pass = [&](double sums, double steps, double run) {
    strip.add(Unit::sweep_sum, sums * steps * machine.multiply_add);
    strip.add(Unit::sweep_load, sums * steps * (kAxisBatch + 2 * run) / kAxisBatch / run);
    strip.add(Unit::sum_end, sums / 2);
  };
  if (problem.rows.kernel > 1) {
    const double sums = height * (along_first ? outputs : inputs);
    const double steps = steps_down(problem, shape);
    add_pass(sums, steps, std::min(steps, real(kMostRunTaps)));
    strip.add_traffic(sums * line * (3 + steps / kAxisBatch),
                      real((shape.ring_rows + kAxisBatch) * shape.pitch * machine.scalar_bytes));
  }
  if (problem.cols.kernel > 1) {
    const double steps = steps_along(problem, shape);
    add_pass((along_first ? reads : height) * outputs, steps,
             std::clamp(steps / real(shape.period), 1.0, real(kMostRunTaps)));
  }
  const auto add_copies = [&](double rows, double count, Packing packing) {
    const bool adjacent =
        packing == (shape.channels > 1 ? Packing::channels_last : Packing::planar);
    strip.add(adjacent ? Unit::vector_copy : Unit::scalar_copy,
              rows * count * (adjacent ? 0.5 : real(shape.lanes)));
    strip.add(Unit::call, rows);
  };
  add_copies(reads, inputs, problem.input_packing);
  add_copies(height, outputs, problem.output_packing);
  Work work;
  work.add(Unit::stage, 1);
  work.add(strip, real(problem.batch * ceil_div(problem.groups, shape.channels)) *
                      real(ceil_div(problem.cols.output(), shape.strip)));
  return work;
}

}  // namespace

StreamShape::StreamShape(const Problem& problem, Index vector_lanes, Index scalars)
    : lanes(vector_lanes),
      channels(problem.input_packing == Packing::channels_last
                   ? even_part(problem.groups, kMostChannels)
                   : 1),
      period(lanes / std::gcd(lanes, channels)),
      strip(std::min(problem.cols.output(),
                     round_up(even_part(problem.cols.output(), ceil_div(scalars, channels)),
                              kAxisBatch * period))),
      boxes_down(problem.factoring.flat_down && problem.rows.kernel >= kLeastBoxRows),
      boxes_along(problem.factoring.flat_along &&
                  problem.cols.kernel >= std::max(kLeastTeeth * period, kLeastBoxRows)),
      ring_rows(problem.rows.kernel == 1
                    ? 0
                    : (boxes_down ? 2 * kAxisBatch : problem.rows.kernel - 1 + kAxisBatch)),
      totals(boxes_down ? (problem.rows.kernel - 1) / kAxisBatch - 1 : 0) {
  const Index line = kCacheLine / static_cast<Index>(size_of(problem.dtype));
  const Index pixels = round_up(strip, kAxisBatch * period) + problem.cols.kernel + 2 * period;
  pitch = odd(ceil_div(pixels * channels, line)) * line;
}

Offer offer_streamed(const Problem& problem) {
  if (problem.in_channels * problem.out_channels > 1) return {{}, "it is for one filter"};
  const Machine machine(problem);
  Shortlist<StreamShape> best(1, problem.max_workspace);
  for (Index scalars = std::max(kWidestStrip, 8 * problem.cols.kernel); scalars >= kNarrowestStrip;
       scalars /= 2) {
    const StreamShape shape(problem, machine.lanes, scalars);
    if (real(depth_of(problem, shape)) * Arithmetic(problem.dtype).rounding > tolerance_of(problem))
      return {{}, "its sums would be too long for the promise"};
    best.consider(shape, work_of(machine, shape), stream_bytes(problem, shape, 1));
  }
  Offer offer;
  best.add_to(offer, [&](const StreamShape& shape) {
    return Candidate{.detail = message("streamed strips of ", shape.strip),
                     .flops = 2 * real(element_count(problem.output_shape())) *
                              (steps_down(problem, shape) + steps_along(problem, shape)),
                     .build = [=] { return make_streamed(problem, shape); }};
  });
  return offer;
}

}  // namespace faltung::cpu
