// Runs the library without Python's lock.
#pragma once

#include <faltung/error.h>
#include <faltung/interrupt.h>
#include <nanobind/nanobind.h>

#include <chrono>
#include <thread>

namespace faltung {

// Before 3.14, Python ends a daemon thread that asks for the lock during shutdown, by unwinding its
// stack, which aborts in the first destructor. Later versions leave the thread asleep, as this
// does.
[[gnu::noinline]] inline void take_lock(PyThreadState* state) {
  struct Sleeper {
    ~Sleeper() {
      while (unwinding) std::this_thread::sleep_for(std::chrono::hours(1));
    }
    volatile bool unwinding = true;
  } sleeper;
  PyEval_RestoreThread(state);
  sleeper.unwinding = false;
}

// While one lives, other Python threads run, and signals' handlers get their turn. If one raises,
// the call throws Interrupted, and leaves Python's exception set.
class Unlocked {
 public:
  Unlocked()
      : state_(PyEval_SaveThread()), check_([this] {
          take_lock(state_);
          const bool raised = PyErr_CheckSignals() != 0;
          PyEval_SaveThread();
          return raised;
        }) {}
  ~Unlocked() { take_lock(state_); }
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;

 private:
  PyThreadState* state_;
  InterruptCheck check_;
};

}  // namespace faltung
