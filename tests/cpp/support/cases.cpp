#include "support/cases.h"

#include <cmath>
#include <sstream>

namespace faltung::test {
namespace {

void draw_axis(Case& shape, int axis, std::int64_t Pair::*along, Random& random) {
  Conv2dOptions& options = shape.options;
  shape.input[axis] = random.between(1, random.one_in(4) ? 90 : 24);
  shape.weight[axis] = random.between(1, random.one_in(4) ? 26 : 6);
  options.stride.*along = random.one_in(3) ? random.between(2, 6) : 1;
  options.dilation.*along = random.one_in(3) ? random.between(2, random.one_in(8) ? 150 : 6) : 1;
  const Index window = (shape.weight[axis] - 1) * (options.dilation.*along) + 1;
  const Index most_padding = random.one_in(3) ? 0 : std::min<Index>(window + 3, 20);
  options.padding.before.*along = random.between(0, most_padding);
  options.padding.after.*along = random.between(0, most_padding);
  const Index padded =
      shape.input[axis] + options.padding.before.*along + options.padding.after.*along;
  if (padded < window) {
    (random.one_in(2) ? shape.input[axis] : options.padding.before.*along) +=
        window - padded + random.between(0, 9);
  }
}

}  // namespace

Index source_of(Index at, Index length, Border border) {
  while (at < 0 || at >= length) {
    if (border == Border::zeros) return -1;
    if (border == Border::edge || length == 1) return std::clamp<Index>(at, 0, length - 1);
    if (border == Border::wrap) at += at < 0 ? length : -length;
    if (border == Border::symmetric) at = at < 0 ? -1 - at : 2 * length - 1 - at;
    if (border == Border::reflect) at = at < 0 ? -at : 2 * length - 2 - at;
  }
  return at;
}

std::vector<Index> sources(const Case& shape, int axis, std::int64_t Pair::*along) {
  const Conv2dOptions& options = shape.options;
  std::vector<Index> all;
  for (Index out = 0; out < shape.output()[axis]; ++out) {
    for (Index tap = 0; tap < shape.weight[axis]; ++tap) {
      const Index at = out * (options.stride.*along) + tap * (options.dilation.*along) -
                       options.padding.before.*along;
      all.push_back(source_of(at, shape.input[axis], options.border));
    }
  }
  return all;
}

Dims Case::output() const {
  const auto extent = [&](int axis, std::int64_t Pair::*along) {
    const Index padded = input[axis] + options.padding.before.*along + options.padding.after.*along;
    return (padded - (weight[axis] - 1) * (options.dilation.*along) - 1) / (options.stride.*along) +
           1;
  };
  return {input[0], weight[0], extent(2, &Pair::height), extent(3, &Pair::width)};
}

std::string Case::describe() const {
  const auto pair = [](const Pair& both) { return to_string(Dims{both.height, both.width}); };
  std::ostringstream text;
  text << "input " << to_string(input) << ", weight " << to_string(weight) << ", stride "
       << pair(options.stride) << ", padding " << pair(options.padding.before)
       << pair(options.padding.after) << ", dilation " << pair(options.dilation) << ", groups "
       << options.groups << ", " << to_string(options.border);
  return text.str();
}

Case suited(Case shape, Algorithm algorithm) {
  shape.options.algorithm = algorithm;
  shape.separable = algorithm == Algorithm::separable;
  if (shape.separable) {
    shape.weight[1] = std::min<Index>(shape.weight[1], 7);
    shape.input[1] = shape.weight[1] * shape.options.groups;
  }
  if (algorithm != Algorithm::winograd) return shape;
  for (const auto& [axis, along] : {std::pair{2, &Pair::height}, std::pair{3, &Pair::width}}) {
    shape.weight[axis] = 3;
    shape.options.stride.*along = std::min<Index>(shape.options.stride.*along, 2);
    const Padding& padding = shape.options.padding;
    shape.input[axis] =
        std::max(shape.input[axis], 2 * (shape.options.dilation.*along) + 1 -
                                        padding.before.*along - padding.after.*along);
  }
  return shape;
}

std::vector<double> random_weights(const Case& shape, Random& random) {
  const auto draw_range = [&](Index size) {
    const Index first = shape.framed ? random.between(0, size - 1) : 0;
    return std::pair(first, shape.framed ? random.between(first + 1, size) : size);
  };
  const auto [top, bottom] = draw_range(shape.weight[2]);
  const auto [left, right] = draw_range(shape.weight[3]);
  // With few enough bits for a product to be exact in float32.
  const auto factor = [&] { return static_cast<double>(random.between(-1700, 1700)) / 1024; };
  std::vector<double> row(shape.weight[3]);
  std::vector<double> taps;
  double column = 0;
  for_each_index(
      shape.weight, [&, top = top, bottom = bottom, left = left, right = right](const Dims& at) {
        if (shape.separable && at[2] == 0) row[at[3]] = factor();
        if (shape.separable && at[3] == 0) column = factor();
        const double tap = shape.separable ? column * row[at[3]] : random.normal();
        taps.push_back(at[2] >= top && at[2] < bottom && at[3] >= left && at[3] < right ? tap : 0);
      });
  return taps;
}

Case random_case(Random& random, Algorithm algorithm) {
  for (;;) {
    // A third have few channels in a group, and mostly many groups.
    const bool thin = random.one_in(3);
    const Index groups =
        random.one_in(3) == thin ? 1 : random.between(2, thin && random.one_in(2) ? 70 : 5);
    const auto count = [&] {
      return thin ? (random.one_in(4) ? random.between(2, 3) : 1)
                  : random.between(1, random.one_in(3) ? 70 : 9);
    };
    const Index channels = count();
    const Index outputs = count();
    Case shape{{random.between(1, 3), groups * channels, 0, 0}, {groups * outputs, channels, 0, 0}};
    shape.options.groups = groups;
    shape.options.border = static_cast<Border>(random.one_in(3) ? 0 : random.between(0, 4));
    shape.options.threads = static_cast<int>(random.between(1, 4));
    draw_axis(shape, 2, &Pair::height, random);
    draw_axis(shape, 3, &Pair::width, random);
    shape = suited(shape, algorithm);
    const Index outputs_in_all = element_count(shape.output());
    const Index terms = outputs_in_all * (element_count(shape.weight) / shape.weight[0]);
    if (terms <= 3'000'000 && outputs_in_all + element_count(shape.input) <= 100'000) return shape;
  }
}

Truth direct_sum(const Case& shape, const std::vector<double>& input,
                 const std::vector<double>& weight, const std::vector<double>& bias) {
  const std::vector<Index> rows = sources(shape, 2, &Pair::height);
  const std::vector<Index> cols = sources(shape, 3, &Pair::width);
  const Index channels = shape.weight[1];
  const Index height = shape.weight[2];
  const Index width = shape.weight[3];
  Truth truth{{},
              std::sqrt(static_cast<double>(channels * height * width + (bias.empty() ? 0 : 1)))};
  for_each_index(shape.output(), [&](const Dims& at) {
    const Index first_plane =
        at[0] * shape.input[1] + at[1] / (shape.weight[0] / shape.options.groups) * channels;
    double sum = bias.empty() ? 0 : bias[at[1]];
    for (Index channel = 0; channel < channels; ++channel) {
      for (Index i = 0; i < height; ++i) {
        const Index row = rows[at[2] * height + i];
        if (row < 0) continue;
        const double* pixels =
            &input[((first_plane + channel) * shape.input[2] + row) * shape.input[3]];
        const double* taps = &weight[((at[1] * channels + channel) * height + i) * width];
        const Index* places = &cols[at[3] * width];
        double row_sum = 0;
        for (Index j = 0; j < width; ++j)
          row_sum += places[j] < 0 ? 0 : taps[j] * pixels[places[j]];
        sum += row_sum;
      }
    }
    truth.values.push_back(sum);
  });
  return truth;
}

std::string fault_in(const std::vector<double>& got, const Truth& truth, double tolerance) {
  if (got.size() != truth.values.size()) return "the sizes differ";
  std::ostringstream fault;
  double squares = 0;
  for (std::size_t i = 0; i < got.size(); ++i) {
    const double error = std::abs(got[i] - truth.values[i]) / truth.rms;
    if (!(error <= 6 * tolerance)) {
      fault << "element " << i << " is " << got[i] << ", not " << truth.values[i] << ": off by "
            << error << " rms";
      return fault.str();
    }
    squares += error * error;
  }
  const double rms = std::sqrt(squares / static_cast<double>(got.size()));
  if (rms > tolerance) fault << "the relative rms error is " << rms;
  return fault.str();
}

}  // namespace faltung::test
