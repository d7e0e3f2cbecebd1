// Global state that survives fork().
//
// A forked child has one thread, so a lock that another thread held stays locked for ever, and
// that includes the hidden lock of a function-local static. State kept here is instead made anew
// in each process, without a lock. It is never destroyed, so calls during exit are safe too.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>

namespace faltung {

// Differs between a process and each of its ancestors.
unsigned fork_generation();

// Guards short changes to objects that a forked child keeps. A fork waits for it.
std::mutex& fork_safe_mutex();

// The process's one default-constructed T. Threads that race may each construct one; one is kept.
template <class T>
T& per_process() {
  struct Slot {
    unsigned generation;
    Slot* inherited;  // Never used again; kept reachable for leak checkers.
    T value;
  };
  static constinit std::atomic<Slot*> current{nullptr};

  Slot* slot = current.load(std::memory_order_acquire);
  const unsigned generation = fork_generation();
  if (slot != nullptr && slot->generation == generation) return slot->value;
  std::unique_ptr<Slot> fresh(new Slot{generation, slot, T()});
  if (current.compare_exchange_strong(slot, fresh.get(), std::memory_order_acq_rel)) {
    return fresh.release()->value;
  }
  return slot->value;
}

}  // namespace faltung
