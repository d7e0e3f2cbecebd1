// convolve_in_turn(). As each pass's result has the output's type, the output itself holds it.
#include "api/convolve/convolution.h"
#include "compose/compositions.h"

namespace faltung {
namespace {

// Beyond these an FFT is quicker, or a sum would be too long for the promise.
constexpr Index kMostStreamedTaps = 128;
constexpr Index kMostFlatTaps = 1 << 16;
constexpr Index kMostPairedTaps = 1 << 22;  // A pair's buffers take about a byte for each.
constexpr Index kSlabBytes = 4 << 20;
constexpr Index kCopyTasks = 16;

bool can_stream(const ConstView& factor) {
  const Index taps = factor.shape[0];
  return taps > 1 && all_below(factor, HUGE_VAL) &&
         (taps <= kMostStreamedTaps || (taps <= kMostFlatTaps && is_flat(factor)));
}

Dims some_of(const Dims& values, int first, int count) {
  return values.size() == 0 ? values : Dims(std::span(values.begin() + first, count));
}

// One or two neighbouring passes, which take one trip through the arrays.
class Trip {
 public:
  Trip(std::span<const ConstView> factors, int first, int count, const ConvolveOptions& options,
       const Resources& resources)
      : factors_(factors.subspan(first, count)), options_(options), resources_(resources) {
    options_.axes = some_of(options.axes, first, count);
    options_.centre = some_of(options.centre, first, count);
  }

  void run(const ConstView& input, const View& output) const {
    const Dims shape = lengths_of(factors_, options_);
    Convolution convolution(input, shape, output, options_, resources_);
    if (!can_stream(factors_[0])) return convolution.with_kernel(factors_[0]);
    convolution.with_factors(factors_, shape, true);
  }

  // Slabs are copied out and filtered back. They lie across the outermost of the other axes.
  void run_in_place(const View& array) const {
    int cut = -1;
    for (int axis = 0; axis < array.shape.size(); ++axis) {
      if (array.shape[axis] > 1 && std::ranges::count(options_.axes, axis) == 0 &&
          (cut < 0 || std::abs(array.strides[axis]) > std::abs(array.strides[cut])))
        cut = axis;
    }
    if (cut < 0) return run(array, array);
    const Index each = static_cast<Index>(dense_bytes(array)) / array.shape[cut];
    const Index thickness = even_part(array.shape[cut], std::max<Index>(1, kSlabBytes / each));
    const ArenaLease memory(static_cast<std::size_t>(thickness * each));
    const Team team(resolve_threads(kConvolve, options_.threads), resources_.pool);
    for_each_part(array.shape[cut], thickness, [&](Range part) {
      const View slab = sliced(array, cut, part.first, part.count);
      const View copy(static_cast<void*>(memory.data()),
                      Layout(slab.dtype, slab.shape, dense_strides_like(slab)));
      copy_together(slab, copy,
                    team.at_most(useful_workers(0.25 * part.count * each, team.size())));
      run(copy, slab);
    });
  }

 private:
  static void copy_together(const ConstView& from, const View& to, const Team& team) {
    const auto merit = [&](int axis) {
      return std::pair(std::min(to.shape[axis], kCopyTasks), to.strides[axis]);
    };
    int cut = 0;
    for (int axis = 1; axis < to.shape.size(); ++axis) cut = merit(axis) > merit(cut) ? axis : cut;
    const Index size = ceil_div(to.shape[cut], kCopyTasks);
    team.for_each(ceil_div(to.shape[cut], size), [&](Index task, int /*worker*/) {
      const auto [first, count] = part_of(to.shape[cut], size, task);
      copy_elements(sliced(from, cut, first, count), sliced(to, cut, first, count));
    });
  }

  std::span<const ConstView> factors_;
  ConvolveOptions options_;
  const Resources& resources_;
};

// With axes that count from the first.
ConvolveOptions checked(const Dims& input, const Dims& lengths, ConvolveOptions options) {
  if (options.mode != Mode::same || options.bias != 0 || options.commutes || options.mask ||
      options.missing != Missing::spread)
    Argument{kConvolve, "in turn"}.refuse("takes no other mode than \"same\", no bias and no mask");
  options.axes = chosen_axes(input, lengths, options.axes);
  if (options.centre.size() != 0 && options.centre.size() != lengths.size())
    Argument{kConvolve, "centre"}.refuse(options.centre, " must name a tap on each axis");
  for (int i = 0; i < lengths.size(); ++i) {
    // An error must come before anything is written.
    convolve_shape(input, {lengths[i]},
                   {.axes = {options.axes[i]}, .centre = some_of(options.centre, i, 1)});
  }
  return options;
}

}  // namespace

void convolve_in_turn(const ConstView& input, std::span<const ConstView> factors,
                      const View& output, const ConvolveOptions& given,
                      const Resources& resources) {
  check_array("input", input);
  check_output({kConvolve, "out"}, output, output.dtype, input.shape);
  check_device({kConvolve, "out"}, output, {});
  const Dims lengths = lengths_of(factors, given);
  ConvolveOptions options = checked(input.shape, lengths, given);
  if (element_count(output.shape) == 0) return;
  if (output.dtype != DType::float64) options.precision = Precision::high;
  bool in_place =
      input.data == output.data && input.dtype == output.dtype && input.strides == output.strides;
  // A constant border is met anew by each pass.
  const auto is_pair = [&](int first) {
    if (first + 1 >= lengths.size() || options.fill.value_or(0) != 0) return false;
    const Index plane = input.shape[static_cast<int>(options.axes[first])] *
                        input.shape[static_cast<int>(options.axes[first + 1])];
    return can_stream(factors[first]) && can_stream(factors[first + 1]) &&
           lengths[first] * lengths[first + 1] <= kMostPairedTaps &&
           (!in_place || plane * static_cast<Index>(size_of(output.dtype)) <= 2 * kSlabBytes);
  };
  on_behalf_of(kConvolve, [&] {
    for (int first = 0; first < lengths.size(); in_place = true) {
      // The last two axes make the best pair.
      const int count = (lengths.size() - first) % 2 == 0 && is_pair(first) ? 2 : 1;
      const Trip trip(factors, std::exchange(first, first + count), count, options, resources);
      in_place ? trip.run_in_place(output) : trip.run(input, output);
    }
  });
}

}  // namespace faltung
