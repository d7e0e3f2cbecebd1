// Kernels as text: any bytes as a table or a shape, and a drawn table saved in a drawn style.
#include <fuzzer/FuzzedDataProvider.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernel/kernel.h"
#include "kernel/text.h"
#include "support.h"

namespace faltung::fuzz {
namespace {

using cli::Index;
using cli::Kernel;

void check_sound(const Kernel& kernel) {
  require(kernel.rows > 0 && kernel.cols > 0 &&
              kernel.planes * kernel.rows * kernel.cols == std::ssize(kernel.taps),
          "the taps do not fill the kernel");
  for (const double tap : kernel.taps) require(std::isfinite(tap), "a tap is not finite");
}

void any_table(std::string_view text) {
  refused_or([&] {
    const Kernel kernel = cli::parse_kernel_text(text);
    check_sound(kernel);
    require(kernel.taps.size() <= text.size(), "more taps than bytes");
  });
}

void any_shape(std::string_view text) {
  // Kernels that are large but allowed would take all the time.
  for (const std::string_view word : cli::words_of(text, ":,x \t")) {
    const double size = cli::parse_number(word).value_or(0);
    if (size > (std::ranges::count(text, ',') > 1 ? 8 : 40) && size < 1e6) return;
  }
  refused_or([&] {
    const std::optional<Kernel> kernel = cli::parse_kernel_shape(text);
    if (!kernel) return;
    check_sound(*kernel);
    const double sum = std::accumulate(kernel->taps.begin(), kernel->taps.end(), 0.0);
    require(std::abs(sum - 1) < 1e-9, "a shape does not sum to one");
  });
}

// It may be called ambiguous, but never be misread or refused for another cause.
void saved_table(FuzzedDataProvider bytes) {
  const std::string separator = bytes.PickValueInArray({" ", "\t", ",", ", ", ";", "; ", "   "});
  const std::string newline = bytes.PickValueInArray({"\n", "\r\n", "\r", "\n\n", " # 1,2\n"});
  const bool decimal_commas = bytes.ConsumeBool() && separator[0] != ',';
  std::string text = bytes.PickValueInArray({"", "\xEF\xBB\xBF", "Blur, 3 x 3\n", "% 1\n"});
  Kernel kernel =
      Kernel::of_size(bytes.ConsumeIntegralInRange(1, 4), bytes.ConsumeIntegralInRange(1, 4));
  for (Index at = 0; at < std::ssize(kernel.taps); ++at) {
    kernel.taps[at] = bytes.ConsumeIntegral<std::int8_t>() / 8.0;
    char digits[32];
    std::snprintf(digits, sizeof digits, "%g", kernel.taps[at]);
    if (decimal_commas) std::replace(digits, digits + std::string_view(digits).size(), '.', ',');
    text.append(digits).append((at + 1) % kernel.cols == 0 ? newline : separator);
  }
  try {
    const Kernel read = cli::parse_kernel_text(text);
    require(read.rows == kernel.rows && read.taps == kernel.taps, "misread:\n" + text);
  } catch (const ValueError& error) {
    require(std::string_view(error.what()).find("ambiguous") != std::string_view::npos,
            text + error.what());
  }
}

}  // namespace
}  // namespace faltung::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  faltung::fuzz::any_table(faltung::fuzz::as_text(data, size));
  faltung::fuzz::any_shape(faltung::fuzz::as_text(data, size));
  faltung::fuzz::saved_table({data, size});
  return 0;
}
