// Lends the library the threads of an OpenMP runtime that the process has loaded already.
#pragma once

#include <faltung/threads.h>

#include <atomic>
#include <thread>

namespace faltung {

// OpenMP's threads spin for milliseconds after their own work, so a second pool would get half of
// each core. The runtimes of GCC, LLVM and Intel all have this entry point.
class OpenMpTeam : public ThreadPool {
 public:
  using GompParallel = void (*)(void (*body)(void*), void* data, unsigned threads, unsigned flags);

  OpenMpTeam(GompParallel parallel, int threads) : parallel_(parallel), threads_(threads) {}

  int size() const override { return threads_; }

  void run(int workers, Work work, void* context) override {
    struct Region {
      int workers;
      Work work;
      void* context;
      std::thread::id caller = std::this_thread::get_id();
      std::atomic<int> next{1};
    } region{workers, work, context};
    const auto body = [](void* data) {
      Region& shared = *static_cast<Region*>(data);
      // The caller must have a part, since it is the one that notices Ctrl-C.
      if (std::this_thread::get_id() == shared.caller) shared.work(shared.context, 0);
      for (int worker = shared.next++; worker < shared.workers; worker = shared.next++) {
        shared.work(shared.context, worker);
      }
    };
    // Always the whole team: the runtime ends the threads that a smaller one leaves out.
    parallel_(body, &region, static_cast<unsigned>(threads_), 0);
  }

 private:
  GompParallel parallel_;
  int threads_;
};

}  // namespace faltung
