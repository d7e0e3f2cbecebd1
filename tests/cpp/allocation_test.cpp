// A plan that is lent workspace and threads allocates nothing.
#include <faltung/faltung.h>
#include <gtest/gtest.h>

#include <atomic>
#include <cstdlib>
#include <new>
#include <vector>

namespace {

std::atomic<int> allocations{0};

class InlinePool : public faltung::ThreadPool {
 public:
  int size() const override { return 4; }
  void run(int workers, Work work, void* context) override {
    for (int worker = 0; worker < workers; ++worker) work(context, worker);
  }
};

}  // namespace

[[gnu::noinline]] void* operator new(std::size_t bytes) {
  ++allocations;
  if (void* memory = std::malloc(bytes + 1)) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*bytes*/) noexcept {
  std::free(memory);
}

TEST(Plan, RunsWithoutAllocating) {
  const std::vector<float> image(16UL * 40 * 40, 1);
  const std::vector<float> filters(16UL * 16 * 3 * 3, 1);
  std::vector<float> result(16UL * 38 * 38);
  const faltung::ConstView input(image.data(), {16, 40, 40});
  const faltung::ConstView weight(filters.data(), {16, 16, 3, 3});
  const faltung::View output(result.data(), {16, 38, 38});
  for (const auto algorithm : {faltung::Algorithm::direct, faltung::Algorithm::fft,
                               faltung::Algorithm::winograd, faltung::Algorithm::separable}) {
    const int before_planning = allocations;
    const faltung::Plan plan(input, weight, output, {.algorithm = algorithm, .threads = 4});
    ASSERT_GT(allocations, before_planning);
    std::vector<std::byte> workspace(plan.workspace_bytes());
    InlinePool pool;
    result.back() = 0;
    const int before = allocations;
    plan.run(input, weight, output, {workspace, &pool});
    EXPECT_EQ(allocations, before);
    EXPECT_NEAR(result.back(), 16 * 9, 1e-2);
  }
}
