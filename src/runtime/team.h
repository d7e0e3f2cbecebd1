// The threads that work on one call.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <string_view>
#include <utility>

#include "faltung/threads.h"
#include "runtime/pool.h"

namespace faltung {

// Checks a `threads` option, and puts the default in place of 0.
int resolve_threads(std::string_view operation, int requested);

// How many of `threads` a job of this many cycles keeps busy. Small jobs never wake the pool.
inline int useful_workers(double cycles, int threads) {
  constexpr double kCyclesPerWorker = 60e3;  // About twice the cost of waking a thread.
  return static_cast<int>(std::clamp(cycles / kCyclesPerWorker, 1.0, static_cast<double>(threads)));
}

class Team {
 public:
  explicit Team(int workers, ThreadPool* borrowed = nullptr)
      : workers_(borrowed == nullptr ? workers : std::clamp(borrowed->size(), 1, workers)),
        borrowed_(borrowed) {}

  int size() const { return workers_; }
  Team at_most(int workers) const { return Team(std::min(workers, workers_), borrowed_); }

  // Calls body(task, worker) for each task in [0, tasks), and returns when all are done. No two
  // calls with the same worker, which is below size(), run at once. `body` must not throw.
  template <class Body>
  void for_each(std::int64_t tasks, const Body& body) const {
    const int workers = static_cast<int>(std::min<std::int64_t>(workers_, tasks));
    struct Queue {
      const Body& body;
      std::int64_t tasks;
      std::atomic<std::int64_t> next{0};
    } queue{body, tasks};
    const ThreadPool::Work drain = [](void* context, int worker) {
      Queue& shared = *static_cast<Queue*>(context);
      for (;;) {
        const std::int64_t task = shared.next.fetch_add(1, std::memory_order_relaxed);
        if (task >= shared.tasks) return;
        shared.body(task, worker);
      }
    };
    if (workers <= 1) {
      drain(&queue, 0);
    } else if (borrowed_ != nullptr) {
      borrowed_->run(workers, drain, &queue);
    } else {
      run_on_pool(workers, drain, &queue);
    }
  }

  // The same for body(first, end, worker), with runs of tasks that shorten towards the end. A
  // worker that knows its next task can prefetch for it.
  template <class Body>
  void for_each_run(std::int64_t tasks, const Body& body) const {
    std::atomic<std::int64_t> taken{0};
    for_each(std::min<std::int64_t>(workers_, tasks), [&](std::int64_t /*turn*/, int worker) {
      for (std::int64_t first = taken.load(std::memory_order_relaxed); first < tasks;) {
        const std::int64_t end =
            workers_ == 1 ? tasks : first + 1 + (tasks - first) / (3 * workers_);
        if (!taken.compare_exchange_weak(first, end, std::memory_order_relaxed)) continue;
        body(std::exchange(first, end), end, worker);
      }
    });
  }

  // The same for body(task, next, worker), where `next` is -1 at the end of a run.
  template <class Body>
  void for_each_with_next(std::int64_t tasks, const Body& body) const {
    for_each_run(tasks, [&](std::int64_t first, std::int64_t end, int worker) {
      for (; first < end; ++first) body(first, first + 1 < end ? first + 1 : -1, worker);
    });
  }

 private:
  int workers_;
  ThreadPool* borrowed_;
};

}  // namespace faltung
