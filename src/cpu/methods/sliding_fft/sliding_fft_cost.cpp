// Chooses the slices and the chunk of the FFT for stacks and signals.
#include "cpu/kernels/fft/sliding_product.h"
#include "cpu/methods/methods.h"
#include "cpu/methods/sliding_fft/sliding_fft.h"
#include "runtime/message.h"

namespace faltung::cpu {
namespace {

constexpr std::size_t kOffered = 4;
constexpr Index kMostFilters = 64;  // For each slice of a kernel. More fill the lanes as channels.
constexpr Index kMostSlices = 4096;
constexpr Index kMostChunk = 64;
constexpr Index kLeastLineTaps = 16;

class Model : public Machine {
 public:
  explicit Model(const Problem& given) : Machine(given), best_(kOffered, given.max_workspace) {}

  SlidingFftShape shape_for(Index points, Index tracks, Index outputs, Index taps,
                            Index step) const {
    return {.lanes = lanes,
            .vector_bytes = 2 * lanes * scalar_bytes,
            .points = points,
            .groups = problem.groups,
            .out_channels = problem.out_channels,
            .tracks = tracks,
            .outputs = outputs,
            .taps = taps,
            .step = step};
  }

  // `live` of a track's input slices are more than padding. Says whether it is the best so far.
  bool consider(SlidingFftShape shape, const SliceWork& slice, Index live) {
    bool best = false;
    // A longer chunk reads each spectrum fewer times, and a shorter one may stay in the cache.
    for (const Index most : {Index{1}, at_once_, 2 * at_once_, kMostChunk}) {
      const Index chunk = std::min(shape.outputs, most);
      if (most > 1 && (chunk == shape.chunk || shape.taps == shape.step)) continue;
      shape.chunk = chunk;
      const Priced priced{shape, flops(shape, slice, live)};
      best = best_.consider(priced, work(shape, slice, live), workspace_bytes(shape)) || best;
    }
    return best;
  }

  Offer offer() const {
    Offer all;
    best_.add_to(all, [&](const Priced& priced) -> Candidate {
      const SlidingFftShape& shape = priced.shape;
      const std::string slices =
          shape.plane ? message("a stack, tiles of ", 2 * shape.plane->us(), "x", shape.plane->vs())
                      : message("a signal, blocks of ", 2 * shape.points * shape.lanes);
      return {.detail = message("along ", slices, ", ", shape.chunk, " at a time"),
              .flops = priced.flops,
              .build = [own = problem, shape] { return make_sliding_fft(own, shape); }};
    });
    return all;
  }

 private:
  struct Priced {
    SlidingFftShape shape;
    double flops;
  };

  // Of whole spectra, in one track for one filter.
  static double products(const SlidingFftShape& shape, Index live) {
    return std::min(real(shape.outputs) * real(shape.taps),
                    real(live + (shape.chunk > 1 ? 4 : 0) * shape.step) *
                        real(ceil_div(shape.taps, shape.step)));
  }

  double flops(const SlidingFftShape& shape, const SliceWork& slice, Index live) const {
    const double filters = real(shape.out_channels);
    const double track = slice.flops * (real(live) + filters * real(shape.outputs)) +
                         8 * real(shape.points * lanes) * filters * products(shape, live);
    return real(shape.groups) * (real(shape.tracks) * track + real(shape.filters()) * slice.flops);
  }

  Work work(const SlidingFftShape& shape, const SliceWork& slice, Index live) const {
    const double points = real(shape.points);
    const double bytes = points * real(shape.vector_bytes);
    const double outputs = real(shape.out_channels) * real(shape.outputs);
    const double passes = real(shape.out_channels * ceil_div(shape.outputs, shape.chunk));
    const double busy =
        real(shape.working_bytes()) + 2 * static_cast<double>(shape.scratch_bytes());
    Work track;
    track.add(slice.input, real(live));
    track.add(slice.output, outputs);
    const double terms = real(shape.out_channels) * products(shape, live) * points;
    if (shape.taps == 1) {
      track.add(Unit::pointwise, terms);
    } else {
      // Few outputs leave the product waiting for its loads and its sums.
      track.add(Unit::product_sum,
                terms * (4 * aligned_multiply_add + 6 / real(std::min(shape.chunk, at_once_))));
      track.add(Unit::sum_end, points * (2 * outputs + 8 * passes));
    }
    // Each line is fetched from afar and written back.
    track.add_traffic(3 * bytes *
                          (real(shape.inputs_for(shape.outputs)) + 2 * outputs +
                           passes * real(shape.taps + shape.ring())),
                      busy);
    track.add(Unit::call, 3 * passes);
    Work all;
    all.add(track, real(shape.groups) * real(shape.tracks));
    all.add(slice.filter, real(shape.groups) * real(shape.filters()));
    all.add_traffic(3 * bytes * real(shape.groups) * real(shape.filters()), busy);
    all.add(Unit::stage,
            shape.is_small() ? 2 : 3 * passes * real(shape.groups) * real(shape.tracks));
    // A team waits for the last slice of each step, unless it has whole tracks.
    all.add(Unit::tail, (slice.input.cycles() + slice.output.cycles()) *
                            (shape.is_small() ? 2 : passes * real(shape.tracks)));
    return all;
  }

  Index at_once_ = sliding_kernels<float>().outputs_at_once;
  Shortlist<Priced> best_;
};

SliceWork line_work(const Model& model, const SlidingFftShape& shape, Index piece) {
  const double points = real(shape.points);
  const double bytes = points * real(shape.vector_bytes);
  const FftRecipe last = fft_recipe(shape.lanes, shape.lanes);
  Work transform;
  transform.add(Unit::fft, points * shape.line.cycles);
  // Only the first passes take blocks that overflow a cache.
  double outer = 0;
  for (Index pass = 0, size = shape.points;
       pass < shape.line.passes && size > shape.cached_points();
       size /= shape.line.radices.at(pass++)) {
    ++outer;
    transform.add_traffic(bytes, real(2 * size * shape.vector_bytes));
  }
  transform.add(Unit::fft_uncached, points * shape.line.cycles * outer / shape.line.passes);
  transform.add(Unit::square, points * last.cycles / 10);
  transform.add(Unit::vector_copy, points);
  transform.add_traffic(bytes * 5, 4 * bytes);
  transform.add(Unit::call, 4 + shape.line.passes);
  SliceWork slice{transform, transform, transform,
                  points * real(shape.lanes) * (shape.line.flops + last.flops)};
  const Index inputs = std::min(shape.hop + piece, model.problem.cols.input);
  slice.filter.add(model.transfer({Transfer::Array::weight, {1, 1, piece}, Packing::planar}));
  slice.input.add(model.transfer({Transfer::Array::input, {1, 1, inputs}, Packing::planar}));
  slice.output.add(model.transfer({Transfer::Array::output, {1, 1, shape.hop}, Packing::planar}));
  return slice;
}

}  // namespace

Offer offer_line_fft(const Problem& problem) {
  const Axis& cols = problem.cols;
  if (problem.rows.kernel > 1 || cols.stride * cols.dilation > 1 || cols.kernel < kLeastLineTaps ||
      problem.in_channels > kMostFilters / problem.out_channels)
    return {};
  Model model(problem);
  const Index zeros = Phases(cols).shared_zeros(problem.border);
  for (const Index points : line_lengths()) {
    if (points % model.lanes != 0) continue;
    const Index length = 2 * points * model.lanes;
    const bool whole = length >= cols.kernel && length + zeros - cols.kernel + 1 >= cols.output();
    const Index pieces = whole || 2 * cols.kernel <= length ? 1 : ceil_div(cols.kernel, length / 2);
    if (pieces * problem.in_channels > kMostSlices) continue;
    const Index hop = whole ? cols.output() : (pieces > 1 ? length / 2 : length - cols.kernel + 1);
    SlidingFftShape shape = model.shape_for(
        points, std::max<Index>(1, problem.batch) * problem.rows.output(),
        ceil_div(cols.output(), hop), pieces * problem.in_channels, problem.in_channels);
    shape.line = line_recipe(points);
    shape.hop = hop;
    Index live = shape.inputs_for(shape.outputs);
    if (problem.border == Border::zeros)
      live = std::min(live, (ceil_div(cols.input, hop) + 1) * shape.step);
    model.consider(shape, line_work(model, shape, pieces > 1 ? hop : cols.kernel), live);
    if (length > 2 * cols.padded()) break;
  }
  return model.offer();
}

Offer offer_stack_fft(const Problem& problem) {
  const Index step = problem.stack_step;
  if (step == 0 || step > kMostFilters / problem.out_channels || problem.in_channels > kMostSlices)
    return {};
  for (const Axis& axis : {problem.rows, problem.cols}) {
    if (axis.stride * axis.dilation > 1 || axis.kernel > kMaxFftLength / 2) return {};
  }
  Model model(problem);
  for_each_plane_tile(problem, [&](const PlaneFftShape& plane, const SliceWork& work) {
    SlidingFftShape shape =
        model.shape_for(plane.lines() * plane.line_pitch(), plane.grid.tiles(),
                        std::max<Index>(1, problem.batch), problem.in_channels, step);
    shape.plane = plane;
    return model.consider(shape, work, shape.inputs_for(shape.outputs));
  });
  return model.offer();
}

}  // namespace faltung::cpu
