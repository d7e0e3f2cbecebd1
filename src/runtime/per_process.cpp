#include "runtime/per_process.h"

#include "runtime/os/os.h"

namespace faltung {
namespace {

constinit std::atomic<unsigned> generation{0};
constinit std::atomic<bool> watching{false};

std::mutex mutex;  // Its initialiser is constant wherever there are forks.

// As the library loads: a fork could interrupt anything that is done once on first use.
const struct HoldAcrossForks {
  HoldAcrossForks() noexcept {
    os::around_forks([] { mutex.lock(); }, [] { mutex.unlock(); }, [] { mutex.unlock(); });
  }
} kHoldAcrossForks;

}  // namespace

std::mutex& fork_safe_mutex() { return mutex; }

unsigned fork_generation() {
  // Racing threads may each register a handler, which only makes the count climb faster.
  if (!watching.load(std::memory_order_acquire)) {
    os::around_forks(nullptr, nullptr, [] { generation.fetch_add(1, std::memory_order_relaxed); });
    watching.store(true, std::memory_order_release);
  }
  return generation.load(std::memory_order_relaxed);
}

}  // namespace faltung
