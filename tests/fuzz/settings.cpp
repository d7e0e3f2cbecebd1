// Short texts: the command's flags, names, environment variables and the cgroup files.
#include <faltung/faltung.h>

#include "commands/flags.h"
#include "cpu/simd/isa.h"
#include "runtime/os/linux.h"
#include "runtime/team.h"
#include "support.h"

namespace faltung::fuzz {
namespace {

void flags(std::string_view text) {
  refused_or([&] { require(cli::parse_count(text) >= 1, "a count is below 1"); });
  refused_or([&] { require(cli::parse_threads(text) <= kMaxThreads, "too many threads"); });
  refused_or([&] { require(cli::parse_bytes(text) >= 1, "a size is 0"); });
  refused_or([&] { cli::parse_real_dtype(text); });
  const Layout image(DType::float32, {9, 9, 3});
  const Layout weight(DType::float32, {1, 9, 3, 3});
  refused_or([&] { gray_output(image, {.weights = cli::parse_weights_flag(text)}); });
  refused_or([&] { conv2d_output(image, weight, {.stride = cli::parse_step(text)}); });
  refused_or([&] { conv2d_output(image, weight, {.padding = cli::parse_padding_flag(text)}); });
  refused_or([&] {
    if (const auto shape = cli::parse_shape(text))
      conv2d_output({DType::float32, *shape}, weight, {});
  });
}

void names(std::string_view text) {
  refused_or([&] { to_string(parse_border(text)); });
  refused_or([&] { to_string(parse_algorithm(text)); });
  refused_or([&] { to_string(parse_precision(text)); });
  refused_or([&] { parse_channel_order(text); });
}

void environment(const std::string& text) {
  for (const char* name : {"FALTUNG_THREADS", "OMP_NUM_THREADS", "FALTUNG_SIMD"}) {
    setenv(name, text.c_str(), 1);
    refused_or([] {
      const int threads = threads_from_environment();
      require(threads >= 1 && threads <= kMaxThreads, "the thread count is out of range");
      cpu::vector_bits_from_environment();
    });
    unsetenv(name);
  }
}

void cgroups(std::string_view text) {
  // A group's path could lead out of the folder.
  if (text.find("..") != std::string_view::npos) return;
  written("proc/self/cgroup", "0::/\n1:cpu:/\n" + std::string(text));
  written("sys/fs/cgroup/cpu.max", text);
  written("sys/fs/cgroup/cpu/cpu.cfs_quota_us", text);
  written("sys/fs/cgroup/cpu/cpu.cfs_period_us", text.substr(text.size() / 2));
  require(os::cpu_quota(folder()).value_or(1) >= 1, "a quota is below one core");
}

}  // namespace
}  // namespace faltung::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view text = faltung::fuzz::as_text(data, size);
  faltung::fuzz::flags(text);
  faltung::fuzz::names(text);
  faltung::fuzz::environment(std::string(text));
  faltung::fuzz::cgroups(text);
  return 0;
}
