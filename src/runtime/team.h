// The threads that work on one call.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <string_view>
#include <utility>

#include "faltung/interrupt.h"
#include "faltung/threads.h"

namespace faltung {

// FALTUNG_THREADS, else OMP_NUM_THREADS, else the usable cores.
int threads_from_environment();

// Checks a `threads` option, and puts the default in place of 0.
int resolve_threads(std::string_view operation, int requested);

// How many of `threads` a job of this many cycles keeps busy. Small jobs never wake the pool.
inline int useful_workers(double cycles, int threads) {
  constexpr double kCyclesPerWorker = 60e3;  // About twice the cost of waking a thread.
  return static_cast<int>(std::clamp(cycles / kCyclesPerWorker, 1.0, static_cast<double>(threads)));
}

class Team {
 public:
  // `stage_tasks`, if given, is set to the number of tasks of each stage as it starts.
  explicit Team(int workers, ThreadPool* borrowed = nullptr, std::int64_t* stage_tasks = nullptr)
      : workers_(borrowed == nullptr ? workers : std::clamp(borrowed->size(), 1, workers)),
        borrowed_(borrowed),
        stage_tasks_(stage_tasks) {}

  int size() const { return workers_; }
  Team at_most(int workers) const {
    Team fewer = *this;
    fewer.workers_ = std::min(workers, workers_);
    if (fewer.workers_ == 1) fewer.stage_tasks_ = nullptr;  // It may run within another's task.
    return fewer;
  }

  // Into how many parts each of so many tasks should be cut, to keep every worker busy.
  std::int64_t parts_of_each(std::int64_t tasks) const {
    return workers_ == 1 ? 1 : 1 + (2 * workers_ - 1) / std::max<std::int64_t>(1, tasks);
  }

  // Throws Interrupted if the caller wants that. Tasks that can be long call it now and then.
  void checkpoint() const {
    if (interrupt_ != nullptr) interrupt_->check();
  }

  // Calls body(task, worker) for each task in [0, tasks), and returns when all are done. No two
  // calls with the same worker, which is below size(), run at once. `body` throws nothing
  // but Interrupted.
  template <class Body>
  void for_each(std::int64_t tasks, const Body& body) const {
    if (stage_tasks_ != nullptr) *stage_tasks_ = tasks;
    run(tasks, body);
  }

  // The same for body(first, end, worker), with runs of tasks that shorten towards the end. A
  // worker that knows its next task can prefetch for it.
  template <class Body>
  void for_each_run(std::int64_t tasks, const Body& body) const {
    std::atomic<std::int64_t> taken{0};
    if (stage_tasks_ != nullptr) *stage_tasks_ = tasks;
    run(std::min<std::int64_t>(workers_, tasks), [&](std::int64_t /*turn*/, int worker) {
      for (std::int64_t first = taken.load(std::memory_order_relaxed); first < tasks;) {
        const std::int64_t end =
            workers_ == 1 ? tasks : first + 1 + (tasks - first) / (3 * workers_);
        if (!taken.compare_exchange_weak(first, end, std::memory_order_relaxed)) continue;
        checkpoint();
        body(std::exchange(first, end), end, worker);
      }
    });
  }

  // The same for body(task, next, worker), where `next` is -1 at the end of a run.
  template <class Body>
  void for_each_with_next(std::int64_t tasks, const Body& body) const {
    for_each_run(tasks, [&](std::int64_t first, std::int64_t end, int worker) {
      for (; first < end; ++first) {
        checkpoint();
        body(first, first + 1 < end ? first + 1 : -1, worker);
      }
    });
  }

  // The same for body(task, worker). Neighbouring tasks often share lines, which two cores at once
  // would pass back and forth.
  template <class Body>
  void for_each_apart(std::int64_t tasks, const Body& body) const {
    for_each_with_next(
        tasks, [&](std::int64_t task, std::int64_t /*next*/, int worker) { body(task, worker); });
  }

 private:
  using Task = void (*)(const void* body, std::int64_t task, int worker);

  void run(std::int64_t tasks, Task task, const void* body) const;

  template <class Body>
  void run(std::int64_t tasks, const Body& body) const {
    run(
        tasks,
        [](const void* erased, std::int64_t task, int worker) {
          (*static_cast<const Body*>(erased))(task, worker);
        },
        &body);
  }

  int workers_;
  ThreadPool* borrowed_;
  std::int64_t* stage_tasks_;
  InterruptCheck* interrupt_ = InterruptCheck::of_this_thread();
};

}  // namespace faltung
