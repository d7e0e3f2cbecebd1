#include "runtime/per_process.h"

#include <pthread.h>

namespace faltung {
namespace {

constinit std::atomic<unsigned> generation{0};
constinit std::atomic<bool> watching{false};

}  // namespace

std::mutex& fork_safe_mutex() {
  static constinit std::mutex mutex;
  static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] {
    pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, [] { mutex.unlock(); });
  });
  return mutex;
}

unsigned fork_generation() {
  // Racing threads may each register a handler, which only makes the count climb faster.
  if (!watching.load(std::memory_order_acquire)) {
    pthread_atfork(nullptr, nullptr, [] { generation.fetch_add(1, std::memory_order_relaxed); });
    watching.store(true, std::memory_order_release);
  }
  return generation.load(std::memory_order_relaxed);
}

}  // namespace faltung
