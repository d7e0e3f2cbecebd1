// Named kernels. Each sums to one.
#include <algorithm>
#include <cctype>
#include <numbers>
#include <numeric>

#include "kernel/kernel.h"
#include "kernel/text.h"
#include "messages.h"

namespace faltung::cli {
namespace {

// Where a Gaussian is cut off, in standard deviations. SciPy does the same.
constexpr double kGaussianReach = 4;

// `tap(y, x)` is given offsets from the centre, with y growing downwards.
template <class Tap>
Kernel drawn(double rows, double cols, const Tap& tap) {
  Kernel kernel = Kernel::of_size(rows, cols);
  const Index centre_row = kernel.rows / 2;
  const Index centre_col = kernel.cols / 2;
  for (Index row = 0; row < kernel.rows; ++row) {
    for (Index col = 0; col < kernel.cols; ++col) {
      kernel.taps[row * kernel.cols + col] =
          tap(static_cast<double>(row - centre_row), static_cast<double>(col - centre_col));
    }
  }
  const double sum = std::accumulate(kernel.taps.begin(), kernel.taps.end(), 0.0);
  for (double& each : kernel.taps) each /= sum;
  return kernel;
}

double bell_side(double sigma) { return 2 * std::floor(kGaussianReach * sigma + 0.5) + 1; }

double bell(double offset, double sigma) {
  return offset == 0 ? 1 : std::exp(-0.5 * std::pow(offset / sigma, 2));
}

Kernel gaussian(double sigma) {
  const double side = bell_side(sigma);
  return drawn(side, side, [&](double y, double x) { return bell(y, sigma) * bell(x, sigma); });
}

// `line(parameter)` gives the row of taps for each of three axes.
template <class Line>
Kernel product(const std::vector<double>& parameters, const Line& line) {
  std::vector<std::vector<double>> factors;
  factors.reserve(parameters.size());
  for (const double parameter : parameters) factors.push_back(line(parameter).taps);
  const auto length = [&](std::size_t axis) { return static_cast<double>(factors[axis].size()); };
  Kernel kernel = Kernel::of_size(length(1), length(2), length(0));
  auto tap = kernel.taps.begin();
  for (const double z : factors[0]) {
    for (const double y : factors[1]) {
      for (const double x : factors[2]) *tap++ = z * y * x;
    }
  }
  kernel.factors = std::move(factors);
  return kernel;
}

Kernel box(double rows, double cols) {
  return drawn(rows, cols, [](double /*y*/, double /*x*/) { return 1.0; });
}

Kernel disk(double radius) {
  const double side = 2 * std::floor(radius) + 1;
  return drawn(side, side,
               [&](double y, double x) { return y * y + x * x <= radius * radius ? 1.0 : 0.0; });
}

// Each tap is the length of the line within its pixel.
Kernel motion(double length, double degrees) {
  length = std::max(length, 1.0);  // Any shorter line lies within the centre pixel too.
  const double angle = std::fmod(degrees, 180) * std::numbers::pi / 180;
  const double down = -std::sin(angle);
  const double right = std::cos(angle);
  const auto side = [&](double direction) {
    constexpr double kRounding = 1e-9;
    return 2 * std::ceil(std::abs(direction) * length / 2 - 0.5 - kRounding) + 1;
  };
  return drawn(side(down), side(right), [&](double y, double x) {
    double enters = -length / 2;
    double leaves = length / 2;
    for (const auto& [offset, direction] : {std::pair(y, down), std::pair(x, right)}) {
      // Dividing by a zero direction gives infinities, which set no bound.
      const double near = (offset - 0.5) / direction;
      const double far = (offset + 0.5) / direction;
      enters = std::max(enters, std::min(near, far));
      leaves = std::min(leaves, std::max(near, far));
    }
    return std::max(leaves - enters, 0.0);
  });
}

// Empty unless all are numbers.
std::vector<double> parameters_in(std::string_view text, std::string_view separators) {
  std::vector<double> numbers;
  for (const std::string_view part : split(text, separators)) {
    const std::optional<double> number = parse_number(trimmed(part));
    if (!number) return {};
    numbers.push_back(*number);
  }
  return numbers;
}

}  // namespace

std::optional<Kernel> parse_kernel_shape(std::string_view text) {
  const std::size_t colon = std::min(text.find(':'), text.size());
  std::string name;
  for (const unsigned char letter : text.substr(0, colon)) {
    if (std::isalpha(letter) == 0) return std::nullopt;
    name += static_cast<char>(std::tolower(letter));
  }
  const std::string_view rest = text.substr(std::min(colon + 1, text.size()));
  if (rest.find('\n') != std::string_view::npos) return std::nullopt;  // A table's title.
  const std::vector<double> numbers = parameters_in(rest, name == "box" ? "x" : ",");
  const auto require = [&](bool holds, const std::string& form) {
    if (!holds || numbers[0] <= 0)
      throw ValueError("expected " + form + ", not \"" + printable(text) + "\"");
  };
  if (name == "gaussian" && numbers.size() == 3 && std::ranges::min(numbers) >= 0) {
    return product(numbers, [](double sigma) {
      return drawn(1, bell_side(sigma), [&](double /*y*/, double x) { return bell(x, sigma); });
    });
  }
  if (name == "gaussian") {
    require(numbers.size() == 1,
            "gaussian:SIGMA with a SIGMA above 0, such as gaussian:1.5, or gaussian:Z,Y,X");
    return gaussian(numbers[0]);
  }
  if (name == "box") {
    const auto is_count = [](double size) { return size >= 1 && size == std::floor(size); };
    require(
        !numbers.empty() && numbers.size() <= 3 &&
            std::all_of(numbers.begin(), numbers.end(), is_count),
        "box:SIZE, box:ROWSxCOLUMNS or box:PLANESxROWSxCOLUMNS with whole numbers of at least 1");
    if (numbers.size() == 3) return product(numbers, [](double size) { return box(1, size); });
    return box(numbers.front(), numbers.back());
  }
  if (name == "disk") {
    require(numbers.size() == 1, "disk:RADIUS with a RADIUS above 0, such as disk:4.5");
    return disk(numbers[0]);
  }
  if (name == "motion") {
    require(numbers.size() == 2,
            "motion:LENGTH,ANGLE with a LENGTH above 0 and degrees, such as motion:15,30");
    return motion(numbers[0], numbers[1]);
  }
  if (colon == text.size()) return std::nullopt;
  throw ValueError("there is no shape \"" + printable(name) + "\", only " + kShapes);
}

}  // namespace faltung::cli
