// How many threads the library uses, and how to lend it your own.
#pragma once

namespace faltung {

inline constexpr int kMaxThreads = 1024;

// Sets the default for later calls, in every thread. 0 undoes it.
void set_threads(int count);

// The value of set_threads(), else FALTUNG_THREADS, else OMP_NUM_THREADS, else the cores that the
// process may use, going by its affinity mask and its CPU quota.
int default_threads();

// Implement this to run a Plan on threads of your own.
class ThreadPool {
 public:
  using Work = void (*)(void* context, int worker);

  virtual ~ThreadPool() = default;

  // How many threads can work at once.
  virtual int size() const = 0;

  // Calls work(context, worker) once for each worker in [0, workers), and returns when all are
  // done. The calls never wait for one another and never throw, so any order on any threads will
  // do.
  virtual void run(int workers, Work work, void* context) = 0;
};

}  // namespace faltung
