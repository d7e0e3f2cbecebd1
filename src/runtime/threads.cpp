#include "faltung/threads.h"

#include <algorithm>
#include <atomic>
#include <charconv>
#include <optional>
#include <string_view>

#include "faltung/error.h"
#include "runtime/host.h"
#include "runtime/message.h"
#include "runtime/os/os.h"
#include "runtime/per_process.h"
#include "runtime/team.h"
#include "runtime/trimmed.h"

namespace faltung {
namespace {

constinit std::atomic<int> chosen_threads{0};

std::string variable(const char* name) { return std::string(trimmed(os::variable(name))); }

std::optional<int> parse_count(std::string_view text) {
  int count = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, count);
  if (error != std::errc() || stop != end || count < 1 || count > kMaxThreads) return std::nullopt;
  return count;
}

struct Environment {
  int threads = threads_from_environment();
};

void check_count(std::string_view operation, int count) {
  if (count < 0 || count > kMaxThreads) {
    throw ValueError(
        message(operation, ": threads must be from 1 to ", kMaxThreads, ", not ", count));
  }
}

}  // namespace

int threads_from_environment() {
  if (const std::string ours = variable("FALTUNG_THREADS"); !ours.empty()) {
    if (const std::optional<int> count = parse_count(ours)) return *count;
    throw ValueError(message("FALTUNG_THREADS must be a whole number from 1 to ", kMaxThreads,
                             ", not \"", ours, "\""));
  }
  // OpenMP's variable is a list, outermost level first. It is not ours to refuse.
  const std::string theirs = variable("OMP_NUM_THREADS");
  return parse_count(trimmed(theirs.substr(0, theirs.find(','))))
      .value_or(std::min(usable_cores(), kMaxThreads));
}

void set_threads(int count) {
  check_count("set_threads", count);
  chosen_threads.store(count, std::memory_order_relaxed);
}

int default_threads() {
  const int chosen = chosen_threads.load(std::memory_order_relaxed);
  return chosen > 0 ? chosen : per_process<Environment>().threads;
}

int resolve_threads(std::string_view operation, int requested) {
  check_count(operation, requested);
  return requested > 0 ? requested : default_threads();
}

}  // namespace faltung
