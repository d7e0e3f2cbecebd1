// Eight threads make 40,000 mixed calls, with forks among them.
#include <gtest/gtest.h>

#include <atomic>
#include <functional>
#include <mutex>
#include <thread>

#include "runtime/os/os.h"
#include "runtime/team.h"
#include "support/hostile.h"
#include "support/sanitizers.h"
#include "support/system.h"

#if FALTUNG_ASAN
// Before GCC 14 and Clang 18, a child could inherit a lock of AddressSanitizer's allocator from
// another thread. So forks wait for allocations here, as they do in the C library.
namespace {
constinit std::mutex heap;

// Registered first, and so locked after every lock under which the library allocates.
[[gnu::constructor(101)]] void hold_heap_across_forks() {
  faltung::os::around_forks([] { heap.lock(); }, [] { heap.unlock(); }, [] { heap.unlock(); });
}
}  // namespace

void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  const std::lock_guard lock(heap);
  return std::malloc(bytes);
}
void* operator new(std::size_t bytes) { return operator new(bytes, std::nothrow); }
void operator delete(void* memory) noexcept {
  const std::lock_guard lock(heap);
  std::free(memory);
}
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { operator delete(memory); }

// Freed memory would otherwise pile up for a long time.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" const char* __asan_default_options() { return "quarantine_size_mb=8"; }
#endif

namespace faltung::test {
namespace {

constexpr int kThreads = 8;
constexpr int kCalls = 40'000;  // The arenas take about 15,000 to reach their sizes.
constexpr int kJobs = 300;      // More than the cache of plans holds.

// Gives a result, by a way and with a thread count that `variant` picks.
using Job = std::function<std::vector<float>(unsigned variant)>;

Job gray_job(Random& random) {
  const auto image = Array<float>::normal({random.between(1, 300), 200, 3}, random);
  return [image](unsigned variant) {
    std::vector<float> gray(image.shape()[0] * 200);
    rgb_to_gray(image.view(), View(gray.data(), {image.shape()[0], 200}),
                {.threads = static_cast<int>(variant % 4 + 1)});
    return gray;
  };
}

Job conv2d_job(Random& random, ResultCache& cache) {
  const auto algorithm = static_cast<Algorithm>(random.between(0, 4));
  const Case shape =
      random.one_in(4) ? roomy_case(random, algorithm) : random_case(random, algorithm);
  const auto data = random.one_in(2) ? std::make_shared<const Data<float>>(shape, random, false)
                                     : std::make_shared<const Hostile<float>>(shape, random);
  const Filter filter(data->weight.view(), data->bias_view(), shape.options);
  return [=, &cache](unsigned variant) {
    Conv2dOptions options = shape.options;
    options.threads = static_cast<int>(variant % 4 + 1);
    std::vector<float> result(element_count(shape.output()));
    const View output(result.data(), shape.output());
    if (variant / 4 % 4 == 1) {
      filter(data->input.view(), output);
    } else if (variant / 4 % 4 == 2) {
      cache.conv2d(data->input.view(), data->weight.view(), data->bias_view(), output, options);
    } else {
      conv2d(data->input.view(), data->weight.view(), data->bias_view(), output, options);
    }
    return result;
  };
}

// ThreadSanitizer forbids new threads in a child.
constexpr bool kForks = kCanFork && !kThreadSanitizer;

TEST(Stress, ThreadsAndForksGiveOneThreadsBitsInFlatMemory) {
  Random random(1);
  ResultCache cache(2 << 20);
  std::vector<Job> jobs;
  std::vector<std::vector<float>> expected;
  for (int index = 0; index < kJobs; ++index) {
    const Job& job =
        jobs.emplace_back(index % 10 == 0 ? gray_job(random) : conv2d_job(random, cache));
    expected.push_back(job(0));
    job(4);  // A Filter's own memory is no growth.
  }
  Team(4).for_each(4, [](Index /*task*/, int /*worker*/) {});

  std::atomic<int> next{0};
  std::atomic<int> wrong{0};
  std::atomic<int> forks{0};
  std::atomic<int> ready{0};
  std::array<double, 2> megabytes{};
  const auto work = [&](unsigned seed) {
    std::minstd_rand draw(seed);
    const auto is_right = [&] {
      const std::size_t job = draw() % kJobs;
      return same_bits(jobs[job](draw()), expected[job]);
    };
    // Nor may a fork meet a thread that is starting or ending.
    for (++ready; ready < kThreads;) std::this_thread::yield();
    for (int call = next++; call < kCalls; call = next++) {
      wrong += is_right() ? 0 : 1;
      if (call == kCalls / 2 || call == kCalls - 1)
        megabytes.at(call / (kCalls - 1)) = resident_megabytes();
      if (!kForks || call % 100 != 25) continue;
      const auto thrice = [&] {
        bool right = true;
        for (int turn = 0; turn < 3; ++turn) right = right && is_right();
        return right;
      };
      wrong += holds_in_a_child(thrice) ? 0 : 1;
      ++forks;
    }
    for (++ready; ready < 2 * kThreads;) std::this_thread::yield();
  };
  std::vector<std::thread> threads;
  threads.reserve(kThreads);
  for (unsigned seed = 1; seed <= kThreads; ++seed) threads.emplace_back(work, seed);
  for (std::thread& thread : threads) thread.join();
  std::printf("%d forks; %.0f MiB halfway and %.0f MiB at the end\n", forks.load(), megabytes[0],
              megabytes[1]);
  EXPECT_EQ(wrong, 0);
  EXPECT_EQ(forks, kForks ? kCalls / 100 : 0);
  EXPECT_LE(megabytes[1], 1.1 * megabytes[0] + 8);
}

}  // namespace
}  // namespace faltung::test
