// Arrays of any type, a constant border, a mask, and whatever needs dense arrays of its own.
//
// The outputs are cut into equal blocks, of which the last on each axis reaches back into the one
// before. A Reader stages a block's inputs, one child plan sums them, and a Writer takes the sums
// out. So no copy has the array's size, and small blocks never leave the cache.
#include <cmath>
#include <limits>

#include "compose/compositions.h"
#include "compose/io.h"
#include "compose/stages.h"
#include "core/dispatch.h"
#include "cpu/backend.h"
#include "runtime/message.h"

namespace faltung::compose {
namespace {

// Of a block's two stages. The first fits the second-level cache beside the child's own buffers,
// and each next one spreads a halo, or the transform of many filters, over more outputs.
constexpr double kBlockBytes[] = {512 << 10, 2 << 20, 8 << 20, 32 << 20, 256 << 20};
constexpr double kCachedBytes = 4 << 20;  // About a core's share of the last cache.
// Short rows cost a call each, and defeat the processor's prefetching.
constexpr double kRowOverhead = 64;
constexpr double kLeastHaloRows = 2;
constexpr double kBlockCycles = 2000;
constexpr Index kLeastInterleaved = 16;
constexpr Index kMostInterleavedTaps = 25;

// (images, groups, rows, columns), or with a depth before the last two.
Dims outputs_of(const Problem& problem) {
  Dims all = problem.output_shape();
  all[0] = std::max<Index>(problem.batch, 1);
  all[1] = problem.groups;
  return all;
}

// An axis that is staged whole keeps its padding, which methods handle without storing it.
bool keeps_padding(const Problem& problem, const Axis& axis, Index outputs) {
  return !problem.staging.filled && outputs == axis.output() && axis.padded() >= axis.input;
}

Problem child_of(const Problem& problem, const Dims& block) {
  const auto part = [&](const Axis& axis, Index outputs) -> Axis {
    if (keeps_padding(problem, axis, outputs)) return axis;
    return {axis.span(outputs), axis.kernel, axis.stride, axis.dilation};
  };
  // Transforms want a picture's colours apart, and a small kernel's sweeps take them as they lie.
  const bool splits =
      problem.groups * std::max(problem.in_channels, problem.out_channels) <= kMostColours &&
      problem.kernel_taps() > kMostInterleavedTaps;
  const auto packing = [&](Packing own) {
    return own == Packing::channels_last && !splits ? own : Packing::planar;
  };
  Problem child = problem;
  child.batch = block[0];
  child.groups = block[1];
  for (int at = 2; const auto axis : problem.axes()) child.*axis = part(problem.*axis, block[at++]);
  child.input_packing = packing(problem.input_packing);
  child.output_packing = packing(problem.output_packing);
  child.staging = {};
  child.dense = true;
  return child;
}

// Whole planes first, then groups, then images; but interleaved groups stay together.
Dims block_for(const Problem& problem, double bytes) {
  const Dims all = outputs_of(problem);
  const auto real = [](Index count) { return static_cast<double>(count); };
  const auto part = [&](int axis, double most) {
    return even_part(all[axis], static_cast<Index>(std::clamp(most, 1.0, real(all[axis]))));
  };
  const double pixels = bytes / real(static_cast<Index>(size_of(problem.dtype))) /
                        (real(problem.in_channels) * real(problem.depth.stride) *
                             real(problem.rows.stride * problem.cols.stride) +
                         real(problem.out_channels));
  const bool interleaved = problem.input_packing == Packing::channels_last;
  const Index least_groups =
      interleaved ? part(1, real(2 * kLeastInterleaved) / real(problem.in_channels)) : 1;
  const double down = real(problem.rows.window() - 1) + kLeastHaloRows;
  const double across = real(problem.cols.window() - 1) + kRowOverhead;
  const int last = all.size() - 1;
  Dims block = all;
  double area = pixels / real(least_groups);
  if (problem.volume) {
    const double deep = real(problem.depth.window());
    block[2] = part(2, std::max(deep * std::cbrt(area / deep / down / across),
                                area / real(all[3]) / real(all[4])));
    area /= real(block[2]);
  }
  block[last] = part(last, std::max(std::sqrt(area * across / down), area / real(all[last - 1])));
  block[last - 1] = part(last - 1, area / real(block[last]));
  double room = pixels;
  for (int axis = 2; axis <= last; ++axis) room /= real(block[axis]);
  block[1] = std::max(least_groups, part(1, room));
  block[0] = part(0, room / real(block[1]));
  // A part of an axis may span more than all of it, by its padding.
  for (int at = 2; at <= last && !problem.staging.filled; ++at) {
    const Axis& own = problem.*problem.axes()[at - 2];
    if (own.window() >= own.input) block[at] = all[at];
  }
  return block;
}

struct Shape {
  Shape(const Problem& problem, const Dims& size)
      : all(outputs_of(problem)),
        block(size),
        child(child_of(problem, block)),
        inputs(inputs_of(child)),
        sums(sums_of(child)),
        stage_bytes(bytes_of(inputs) * (problem.staging.masked ? 2 : 1) + bytes_of(sums)) {
    for (int axis = 0; axis < all.size(); ++axis) blocks *= ceil_div(all[axis], block[axis]);
  }

  Dims all;
  Dims block;
  Problem child;
  Layout inputs;
  Layout sums;
  std::size_t stage_bytes;
  Index blocks = 1;
};

class Staged final : public Executable {
 public:
  Staged(const Problem& problem, const Shape& shape, std::unique_ptr<Executable> child)
      : problem_(problem),
        shape_(shape),
        child_(std::move(child)),
        read_(problem.input_type(), problem.dtype),
        write_(problem.dtype, problem.output_type(), problem.staging.rounding),
        // The workspace has room for it only if that leaves most to the blocks.
        prepares_(shape.blocks > 1 && prepared_bytes() <= problem.max_workspace / 4) {}

  std::size_t workspace_bytes(int workers) const override {
    return kept_bytes() + stages_.workspace_bytes(workers);
  }

  std::size_t prepared_bytes() const override {
    return shape_.block[1] == problem_.groups ? whole_lines(child_->prepared_bytes()) : 0;
  }

  void prepare(const Operands& operands, const Context& context, std::byte* to) const override {
    if (prepared_bytes() > 0) child_->prepare(operands, context, to);
  }

  void run(const Operands& operands, const Context& context) const override {
    Context shared = after(context, kept_bytes(), context.prepared);
    if (shared.prepared == nullptr && kept_bytes() > 0) {
      prepare(operands, shared, context.workspace);
      shared.prepared = context.workspace;
    }
    stages_.for_each(shared,
                     [&](Index block, const Context& own) { run_block(operands, block, own); });
  }

 private:
  std::size_t kept_bytes() const { return prepares_ ? prepared_bytes() : 0; }

  void run_block(const Operands& operands, Index number, const Context& context) const {
    const Dims& size = shape_.block;
    Dims first = size;
    Dims shared = size;  // With the block before.
    for (int axis = size.size() - 1; axis >= 0; --axis) {
      const Index count = ceil_div(shape_.all[axis], size[axis]);
      const Index own = number % count * size[axis];
      first[axis] = std::min(own, shape_.all[axis] - size[axis]);
      shared[axis] = own - first[axis];
      number /= count;
    }
    Carver carver(context.workspace);
    const View inputs = carve(carver, shape_.inputs);
    View sums = carve(carver, shape_.sums);
    read(read_, view_of(operands.input, problem_.input_type(), problem_.input_shape()),
         operands.fill, first, inputs, context.team);
    if (problem_.staging.masked) {
      const View marks = carve(carver, shape_.inputs);
      read({DType::uint8, problem_.dtype},
           view_of(operands.mask, DType::uint8, problem_.input_shape()), 0, first, marks,
           context.team);
      hide(inputs, marks, context.team);
    }

    Operands staged = operands;
    staged.offset = 0;  // It follows the rounding.
    const Index filter = first[1] * problem_.out_channels;
    staged.input = tensor_of(ConstView(inputs));
    staged.output = tensor_of(sums);
    staged.weight.data =
        advanced(operands.weight.data, problem_.dtype, filter * operands.weight.item_stride);
    if (operands.bias != nullptr)
      staged.bias = advanced(operands.bias, problem_.dtype, filter * operands.bias_stride);
    child_->run(staged, after(context, shape_.stage_bytes, context.prepared));
    if (problem_.staging.whole) round(sums, operands.offset, context.team);

    View target = view_of(operands.output, problem_.output_type(), problem_.output_shape());
    for (int axis = 0; axis < size.size(); ++axis) {
      const Index each = axis == 1 ? problem_.out_channels : 1;
      const Index count = (size[axis] - shared[axis]) * each;
      sums = sliced(sums, axis, shared[axis] * each, count);
      target = sliced(target, axis, (first[axis] + shared[axis]) * each, count);
    }
    write_(sums, target, context.team);
  }

  void read(const Reader& reader, ConstView from, double fill, const Dims& first, const View& to,
            const Team& team) const {
    from = sliced(from, 0, first[0], to.shape[0]);
    from = sliced(from, 1, first[1] * problem_.in_channels, to.shape[1]);
    std::array<Samples, 3> box;
    const auto axes = problem_.axes();
    for (int at = 2; at < to.shape.size(); ++at) {
      const Axis& axis = problem_.*axes[at - 2];
      const bool whole = keeps_padding(problem_, axis, shape_.block[at]);
      box.at(at - 2) = {whole ? 0 : axis.position(first[at], 0), 1, to.shape[at]};
    }
    reader(from, {problem_.border, fill}, std::span(box).first(axes.size()), to, team);
  }

  void round(const View& sums, double offset, const Team& team) const {
    share_elements(team, element_count(sums.shape), [&](Range part) {
      round_(advanced(sums.data, sums.dtype, part.first), part.count, offset);
    });
  }

  static void hide(const View& inputs, const ConstView& marks, const Team& team) {
    with_real_type(inputs.dtype, [&]<class T>(T) {
      T* const values = static_cast<T*>(inputs.data);
      const T* const hidden = static_cast<const T*>(marks.data);
      share_elements(team, element_count(inputs.shape), [&](Range part) {
        for (Index i = part.first; i < part.end(); ++i)
          values[i] = hidden[i] != 0 ? std::numeric_limits<T>::quiet_NaN() : values[i];
      });
    });
  }

  Problem problem_;
  Shape shape_;
  std::unique_ptr<const Executable> child_;
  Stages stages_{problem_, shape_.blocks, shape_.stage_bytes, *child_};
  Reader read_;
  Writer write_;
  decltype(Conversions::round_to_whole) round_ = cpu::conversions(problem_.dtype).round_to_whole;
  bool prepares_;
};

std::optional<Candidate> candidate_for(const Problem& problem, const Dims& block,
                                       const Subplanner& plan) {
  const Problem child = child_of(problem, block);
  if (elements_of(child.input_shape()) >
      std::min(static_cast<double>(problem.max_workspace), 0x1p46))
    return std::nullopt;
  const Shape shape(problem, block);
  const std::size_t kept = shape.blocks > 1 ? problem.max_workspace / 4 : 0;
  const std::optional<Candidate> sum = plan(with_less_room(child, shape.stage_bytes + kept));
  if (!sum) return std::nullopt;
  const auto blocks = static_cast<double>(shape.blocks);
  // Each doubling sends more of a stage to the last cache and back, and then to memory.
  const auto doublings = [&](double bytes) {
    return std::max(0.0, std::log2(static_cast<double>(shape.stage_bytes) / bytes));
  };
  const double trips = 1 + doublings(kBlockBytes[0]) / 3 + doublings(kCachedBytes);
  const double copying =
      trips * kCopyCycles * (elements_of(shape.inputs.shape) + elements_of(shape.sums.shape));
  return Candidate{.detail = message("blocks of ", block, ", each ", sum->detail),
                   .cycles = blocks * (sum->cycles + copying + kBlockCycles),
                   .flops = blocks * sum->flops,
                   .workspace_bytes = shape.stage_bytes + sum->workspace_bytes,
                   .build = [=] { return std::make_unique<Staged>(problem, shape, sum->build()); },
                   .algorithm = sum->algorithm};
}

}  // namespace

std::vector<Candidate> staged(const Problem& problem, const Subplanner& plan) {
  if (problem.form == Form::transposed || problem.dense || problem.needs_no_stage() ||
      problem.factoring.in_turn || problem.device.kind != Device::Kind::cpu)
    return {};
  std::vector<Candidate> candidates;
  Dims last;
  const auto consider = [&](double bytes) {
    const Dims block = block_for(problem, bytes);
    if (block == std::exchange(last, block)) return;
    if (std::optional<Candidate> each = candidate_for(problem, block, plan))
      candidates.push_back(std::move(*each));
  };
  for (const double bytes : kBlockBytes) {
    consider(bytes);
    const std::size_t count = candidates.size();
    if (count > 1 && candidates[count - 1].cycles > candidates[count - 2].cycles) break;
  }
  // In a tight workspace a smaller stage may leave room for a better child.
  const auto roomy = static_cast<Index>(problem.max_workspace / 16);
  for (auto bytes = static_cast<Index>(kBlockBytes[0]);
       bytes > 1 && (candidates.empty() || bytes > roomy); bytes /= 2)
    consider(static_cast<double>(bytes) / 2);
  return candidates;
}

}  // namespace faltung::compose
