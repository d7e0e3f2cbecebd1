// CPU quotas and caches, read from made-up /proc and /sys trees.
#include "runtime/os/linux.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>

namespace faltung::test {
namespace {

using os::cpu_quota;

class Quota : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(root); }

  void write(const std::string& path, const std::string& text) const {
    std::filesystem::create_directories((root / path).parent_path());
    std::ofstream(root / path) << text;
  }

  const std::filesystem::path root =
      testing::TempDir() + "faltung-quota-" + std::to_string(getpid());
};

TEST_F(Quota, NoneWithoutCgroups) { EXPECT_EQ(cpu_quota(root), std::nullopt); }

TEST_F(Quota, Version2TakesTheTightestAncestorAndRoundsUp) {
  write("proc/self/cgroup", "0::/jobs/one\n");
  write("sys/fs/cgroup/jobs/one/cpu.max", "max 100000\n");
  EXPECT_EQ(cpu_quota(root), std::nullopt);
  write("sys/fs/cgroup/cpu.max", "800000 100000\n");
  write("sys/fs/cgroup/jobs/cpu.max", "250000 100000\n");
  EXPECT_EQ(cpu_quota(root), 3);
}

TEST_F(Quota, Version1InAContainer) {
  write("proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/docker/abc\n");
  write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(cpu_quota(root), std::nullopt);
  write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n");
  EXPECT_EQ(cpu_quota(root), 1);
}

using Caches = Quota;

TEST_F(Caches, AreThoseOfData) {
  for (int index = 0;
       const auto& [level, type, size] :
       {std::tuple("1", "Instruction", "64K"), {"1", "Data", "48K"}, {"2", "Unified", "1280K"}}) {
    const std::string folder = "sys/devices/system/cpu/cpu0/cache/index" + std::to_string(index++);
    write(folder + "/level", level);
    write(folder + "/type", type);
    write(folder + "/size", size);
  }
  EXPECT_EQ(os::listed_cache_bytes(root, 1), 48 << 10);
  EXPECT_EQ(os::listed_cache_bytes(root, 2), 1280 << 10);
  EXPECT_EQ(os::listed_cache_bytes(root, 3), 0);
}

}  // namespace
}  // namespace faltung::test
