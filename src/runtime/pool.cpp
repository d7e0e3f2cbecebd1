#include "runtime/pool.h"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>

#include "runtime/float_mode.h"
#include "runtime/os/os.h"
#include "runtime/per_process.h"

namespace faltung {
namespace {

// Long enough to bridge the gap between two stages of a call, which a sleep would stretch by
// tens of microseconds; short enough not to take a core from the caller's other libraries.
constexpr std::chrono::microseconds kSpinTime{200};

void relax() {
#if defined(__x86_64__) || defined(__i386__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

template <class Condition>
bool spin_until(Condition done) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  do {
    for (int i = 0; i < 16; ++i) {
      if (done()) return true;
      relax();
    }
    // Where threads outnumber cores, the one being waited for may need this core.
    std::this_thread::yield();
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

// Lives on its caller's stack, and is listed in the pool while helpers may join.
struct Job {
  ThreadPool::Work work;
  void* context;
  int workers;
  int joined = 1;
  std::atomic<int> helping{0};
  Job* next = nullptr;
};

class Pool final : os::Task {
 public:
  void run(Job& job) {
    post(job);
    job.work(job.context, 0);
    withdraw(job);
    const auto alone = [&] { return job.helping.load(std::memory_order_acquire) == 0; };
    if (spin_until(alone)) return;
    std::unique_lock lock(mutex_);
    helper_left_.wait(lock, alone);
  }

 private:
  void post(Job& job) {
    int to_wake = 0;
    {
      const std::lock_guard lock(mutex_);
      // Failure only means fewer helpers.
      while (threads_ < job.workers - 1 && os::start_thread(*this)) ++threads_;
      job.next = jobs_;
      jobs_ = &job;
      posts_.fetch_add(1, std::memory_order_relaxed);
      to_wake = std::min(sleepers_, job.workers - 1);
    }
    for (; to_wake > 0; --to_wake) job_posted_.notify_one();
  }

  void withdraw(const Job& job) {
    const std::lock_guard lock(mutex_);
    Job** link = &jobs_;
    while (*link != &job) link = &(*link)->next;
    *link = job.next;
  }

  Job* job_with_room() const {
    Job* job = jobs_;
    while (job != nullptr && job->joined == job->workers) job = job->next;
    return job;
  }

  void operator()() override {
    const StandardFloatMode mode;
    std::unique_lock lock(mutex_);
    for (;;) {
      if (Job* job = job_with_room()) {
        help(*job, lock);
      } else {
        await_post(lock);
      }
    }
  }

  void help(Job& job, std::unique_lock<std::mutex>& lock) {
    const int worker = job.joined++;
    job.helping.fetch_add(1, std::memory_order_relaxed);
    lock.unlock();
    job.work(job.context, worker);
    lock.lock();
    job.joined = job.workers;  // Its queue is empty, so nobody else need join.
    // The job may be gone once this count drops.
    if (job.helping.fetch_sub(1, std::memory_order_release) == 1) helper_left_.notify_all();
  }

  void await_post(std::unique_lock<std::mutex>& lock) {
    const std::uint64_t seen = posts_.load(std::memory_order_relaxed);
    const auto posted = [&] { return posts_.load(std::memory_order_relaxed) != seen; };
    lock.unlock();
    spin_until(posted);
    lock.lock();
    ++sleepers_;
    job_posted_.wait(lock, posted);
    --sleepers_;
  }

  std::mutex mutex_;
  std::condition_variable job_posted_;
  std::condition_variable helper_left_;
  std::atomic<std::uint64_t> posts_{0};
  Job* jobs_ = nullptr;
  int threads_ = 0;
  int sleepers_ = 0;
};

}  // namespace

void run_on_pool(int workers, ThreadPool::Work work, void* context) {
  Job job{work, context, workers};
  per_process<Pool>().run(job);
}

}  // namespace faltung
