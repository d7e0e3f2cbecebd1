#include "runtime/team.h"

#include "faltung/error.h"
#include "runtime/float_mode.h"
#include "runtime/pool.h"

namespace faltung {

void Team::run(std::int64_t tasks, Task task, const void* body) const {
  struct Queue {
    const Team& team;
    Task task;
    const void* body;
    std::int64_t tasks;
    std::atomic<std::int64_t> next{0};

    void drain(int worker) {
      try {
        for (;;) {
          const std::int64_t index = next.fetch_add(1, std::memory_order_relaxed);
          if (index >= tasks) return;
          team.checkpoint();
          task(body, index, worker);
        }
      } catch (const Interrupted&) {
        return;  // The caller throws it again, once every worker has left.
      }
    }
  } queue{*this, task, body, tasks};

  const int workers = static_cast<int>(std::min<std::int64_t>(workers_, tasks));
  if (workers <= 1) {
    queue.drain(0);
  } else if (borrowed_ != nullptr) {
    const ThreadPool::Work work = [](void* shared, int worker) {
      const StandardFloatMode mode;
      static_cast<Queue*>(shared)->drain(worker);
    };
    borrowed_->run(workers, work, &queue);
  } else {
    run_on_pool(
        workers, [](void* shared, int worker) { static_cast<Queue*>(shared)->drain(worker); },
        &queue);
  }
  checkpoint();
}

}  // namespace faltung
