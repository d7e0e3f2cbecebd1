// CPU quotas, read from made-up /proc and /sys trees.
#include "runtime/host.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>

namespace faltung::test {
namespace {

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

}  // namespace
}  // namespace faltung::test
