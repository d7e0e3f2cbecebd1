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

Kernel gaussian(double sigma) {
  const double side = 2 * std::floor(kGaussianReach * sigma + 0.5) + 1;
  const auto bell = [&](double offset) { return std::exp(-0.5 * std::pow(offset / sigma, 2)); };
  return drawn(side, side, [&](double y, double x) { return bell(y) * bell(x); });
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
  if (name == "gaussian") {
    require(numbers.size() == 1, "gaussian:SIGMA with a SIGMA above 0, such as gaussian:1.5");
    return gaussian(numbers[0]);
  }
  if (name == "box") {
    const auto is_count = [](double size) { return size >= 1 && size == std::floor(size); };
    require(!numbers.empty() && numbers.size() <= 2 &&
                std::all_of(numbers.begin(), numbers.end(), is_count),
            "box:SIZE or box:ROWSxCOLUMNS with whole numbers of at least 1");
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
