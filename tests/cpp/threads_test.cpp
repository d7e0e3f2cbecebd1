// The pool: many callers, forks, and the default count.
#include <gtest/gtest.h>

#include <atomic>
#include <thread>

#include "core/workspace.h"
#include "runtime/team.h"
#include "support/cases.h"
#include "support/errors.h"
#include "support/sanitizers.h"
#include "support/system.h"

namespace faltung::test {
namespace {

class Calls : public testing::Test {
 protected:
  bool gives_the_same_bits(int threads) const {
    return convolved(input, weight, {.algorithm = Algorithm::fft, .threads = threads}).values() ==
           expected;
  }

  Random random{1};
  const Array<float> input = Array<float>::normal({1, 16, 30, 30}, random);
  const Array<float> weight = Array<float>::normal({16, 16, 7, 7}, random);
  const std::vector<float> expected =
      convolved(input, weight, {.algorithm = Algorithm::fft, .threads = 1}).values();
};

TEST(Team, RunsEachTaskOnceAndEachWorkerAlone) {
  for (const Index tasks : {0, 1, 2, 1000}) {
    std::vector<int> runs(tasks);
    std::vector<Index> by_worker(5);  // Plain integers, so that ThreadSanitizer sees any sharing.
    Team(5).for_each(tasks, [&](Index task, int worker) {
      ++runs[task];
      ++by_worker.at(worker);
    });
    EXPECT_EQ(std::count(runs.begin(), runs.end(), 1), tasks);
    EXPECT_EQ(std::accumulate(by_worker.begin(), by_worker.end(), Index{0}), tasks);
  }
}

TEST(Rooms, GapsCostOneWorkerNothingAndGiveWayToATightLimit) {
  constexpr std::size_t kShared = 640;
  constexpr std::size_t kEach = 320 << 10;
  const Rooms roomy(kShared, kEach, std::size_t{1} << 30);
  EXPECT_EQ(roomy.bytes(1), kShared + kEach);
  EXPECT_GE(roomy.start(1), roomy.bytes(1) + kEach);
  EXPECT_EQ(roomy.bytes(3), roomy.start(2) + kEach);
  const Rooms tight(kShared, kEach, 1'000'000);
  EXPECT_LE(tight.bytes(3), 1'000'000U);
  EXPECT_EQ(tight.start(1) % kCacheLine, 0U);
}

// Each task waits for the others, which takes that many threads running side by side.
bool can_meet(int workers) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
  std::atomic<int> arrived{0};
  std::atomic<int> met{0};
  Team(workers).for_each(workers, [&](Index /*task*/, int /*worker*/) {
    ++arrived;
    while (arrived < workers && std::chrono::steady_clock::now() < deadline)
      std::this_thread::yield();
    met += arrived == workers ? 1 : 0;
  });
  return met == workers;
}

TEST(Team, WakesSleepingThreads) {
  for (int round = 0; round < 5; ++round) {
    EXPECT_TRUE(can_meet(4));
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

TEST_F(Calls, FromManyThreadsAtOnce) {
  std::atomic<int> wrong{0};
  std::vector<std::thread> callers;
  for (int caller = 1; caller <= 6; ++caller) {
    callers.emplace_back([&, caller] {
      for (int call = 0; call < 30; ++call) wrong += gives_the_same_bits(caller) ? 0 : 1;
    });
  }
  for (std::thread& caller : callers) caller.join();
  EXPECT_EQ(wrong, 0);
}

TEST_F(Calls, InAChildForkedWhileAnotherThreadIsCalling) {
  if (!kCanFork) GTEST_SKIP();
  if (kThreadSanitizer) GTEST_SKIP() << "ThreadSanitizer forbids new threads in such a child";
  // The busy thread must not allocate: AddressSanitizer's own allocator is not fork-safe.
  const Plan plan(input.view(), weight.view(), {.algorithm = Algorithm::fft, .threads = 3});
  Array<float> output({1, 16, 24, 24});
  std::atomic<int> calls{0};
  std::atomic<bool> stop{false};
  std::thread busy([&] {
    for (; !stop; ++calls) plan.run(input.view(), weight.view(), output.view());
  });
  while (calls < 20) std::this_thread::yield();
  for (int round = 0; round < 20; ++round)
    EXPECT_TRUE(holds_in_a_child([&] { return can_meet(3) && gives_the_same_bits(3); }));
  stop = true;
  busy.join();
  EXPECT_TRUE(output.values() == expected);
}

TEST(Threads, SetAndReset) {
  const int before = default_threads();
  set_threads(7);
  EXPECT_EQ(info().threads, 7);
  EXPECT_EQ(message_of<ValueError>([] { set_threads(-2); }),
            "set_threads: threads must be from 1 to 1024, not -2");
  set_threads(0);
  EXPECT_EQ(default_threads(), before);
}

TEST(Threads, SmallProblemsStayOnTheCaller) {
  EXPECT_EQ(
      Plan({DType::float32, {16, 16}}, {DType::float32, {3, 3}}, {.threads = 8}).explain().threads,
      1);
}

}  // namespace
}  // namespace faltung::test
