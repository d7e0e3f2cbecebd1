// What a call owes the process around it: its floating-point mode, a way to stop, and its memory.
#include <gtest/gtest.h>

#ifdef __linux__
#include <sys/resource.h>
#endif

#include <cfenv>
#include <fstream>
#include <thread>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

#include "support/algorithms.h"
#include "support/errors.h"
#include "support/hostile.h"
#include "support/sanitizers.h"
#include "support/system.h"

namespace faltung::test {
namespace {

// Each worker is a new thread, which inherits its maker's floating-point mode.
class FreshThreads : public ThreadPool {
 public:
  int size() const override { return 3; }
  void run(int workers, Work work, void* context) override {
    std::vector<std::thread> threads;
    threads.reserve(workers);
    for (int worker = 0; worker < workers; ++worker) {
      threads.emplace_back([=] {
        std::fesetround(FE_DOWNWARD);
        work(context, worker);
      });
    }
    for (std::thread& thread : threads) thread.join();
  }
};

class Process : public testing::TestWithParam<Algorithm> {};

TEST_P(Process, TheCallersFloatingPointModeIsNeitherFeltNorChanged) {
  Random random(1);
  const Case shape = suited({{2, 6, 90, 70}, {8, 6, 9, 9}, {.threads = 3}}, GetParam());
  Hostile<float> data(shape, random);
  data.input = Array<float>::normal(shape.input, random);
  for_each_index({1, 6, 90, 30}, [&](const Dims& at) { data.input[at] *= 1e-39F; });
  data.input[{1, 0, 40, 40}] = HUGE_VALF;
  data.bias.reset();
  FreshThreads pool;
  std::vector<std::vector<float>> results;
  for (ThreadPool* borrowed :
       {static_cast<ThreadPool*>(nullptr), static_cast<ThreadPool*>(&pool)}) {
    std::fenv_t before;
    std::fegetenv(&before);
#if defined(__x86_64__)
    const unsigned usual = _mm_getcsr();  // MinGW's fesetenv does not restore it.
#endif
    std::feclearexcept(FE_ALL_EXCEPT);
    std::fesetround(FE_UPWARD);
#if defined(__x86_64__)
    // Flush denormals, and trap invalid operations and overflow.
    const unsigned mode = (_mm_getcsr() | 0x8040U) & ~0x480U;
    _mm_setcsr(mode);
#endif
    conv2d(data.input.view(), data.weight.view(), data.output.view(), shape.options,
           {.pool = borrowed});
#if defined(__x86_64__)
    EXPECT_EQ(_mm_getcsr(), mode);
#endif
    EXPECT_EQ(std::fegetround(), FE_UPWARD);
    EXPECT_EQ(std::fetestexcept(FE_ALL_EXCEPT), 0);
    std::fesetenv(&before);
#if defined(__x86_64__)
    _mm_setcsr(usual);
#endif
    results.push_back(data.output.values());
  }
  data.run(shape.options);
  for (const auto& result : results) EXPECT_TRUE(same_bits(result, data.output.values()));
}

TEST_P(Process, RowsAndChannelsMayLieMoreThanTwoToThe31ElementsApart) {
  constexpr Index kFar = (Index{1} << 31) + 24;
  Random random(2);
  const Case shape = suited({{1, 4, 6, 40}, {4, 4, 3, 5}, {.padding = {1, 2}}}, GetParam());
  for (const int axis : {1, 2}) {
    Hostile<float> data(shape, random);
    Dims strides{0, 1000, 1000, 1};
    strides[axis] = kFar;
    const Sparse input(6 * kFar);
    const Sparse output(6 * kFar);
    if (input.data() == nullptr || output.data() == nullptr) GTEST_SKIP() << "no address space";
    const auto offset = [&](const Dims& at) {
      return std::inner_product(at.begin(), at.end(), strides.begin(), Index{0});
    };
    for_each_index(shape.input, [&](const Dims& at) { input.data()[offset(at)] = data.input[at]; });
    conv2d({input.data(), Layout(DType::float32, shape.input, strides)}, data.weight.view(),
           data.bias_view(), {output.data(), Layout(DType::float32, shape.output(), strides)},
           shape.options);
    for_each_index(shape.output(),
                   [&](const Dims& at) { data.output[at] = output.data()[offset(at)]; });
    EXPECT_EQ(data.broken_promise(), "");
  }
}

TEST_P(Process, AnInterruptedCallThrowsAndTheNextOneWorks) {
  Random random(3);
  const Case shape = suited({{2, 6, 90, 70}, {8, 6, 9, 9}, {.threads = 3}}, GetParam());
  Data<float> data(shape, random);
  const Filter filter(data.weight.view(), data.bias_view(), shape.options);
  {
    std::thread::id asker;
    const InterruptCheck check([&] {
      asker = std::this_thread::get_id();
      return true;
    });
    std::this_thread::sleep_for(std::chrono::milliseconds(220));
    EXPECT_THROW(filter(data.input.view(), data.output.view()), Interrupted);
    EXPECT_EQ(asker, std::this_thread::get_id());
  }
  filter(data.input.view(), data.output.view());
  EXPECT_EQ(data.fault(), "");
}

INSTANTIATE_TEST_SUITE_P(Conv2d, Process, kEachAlgorithm, algorithm_name);

#ifdef __linux__
TEST(Memory, AfterAFailedAllocationTheOutputIsUntouchedAndTheLibraryWorks) {
  if (kSanitized) GTEST_SKIP() << "sanitizers need their address space";
  Random random(4);
  const auto input = Array<float>::filled({1800, 1800}, 1);
  const auto weight = Array<float>::normal({1501, 1501}, random);
  Array<float> output({1800, 1800});
  Data<float> small({{1, 3, 30, 30}, {4, 3, 7, 7}}, random);
  const auto child = [&] {
    rlim_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    const rlim_t bytes = pages * sysconf(_SC_PAGESIZE) + (32 << 20);
    const rlimit limit{bytes, bytes};
    setrlimit(RLIMIT_AS, &limit);
    const std::string message = message_of<MemoryError>(
        [&] { conv2d(input.view(), weight.view(), output.view(), {.padding = Padding::same()}); });
    conv2d(small.input.view(), small.weight.view(), small.bias_view(), small.output.view());
    return message.starts_with("conv2d: cannot allocate") && output.is_untouched() &&
           small.fault().empty();
  };
  EXPECT_TRUE(holds_in_a_child(child));
}
#endif

}  // namespace
}  // namespace faltung::test
