// What every system's file in src/runtime/os/ must do.
#include "runtime/os/os.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <future>
#include <random>
#include <thread>

namespace faltung::test {
namespace {

TEST(System, KnowsItsProcessorAndFolders) {
  EXPECT_GE(os::cores(), 1);
  EXPECT_LE(os::cores(), std::thread::hardware_concurrency());
  EXPECT_TRUE(os::processor_name().ends_with(')')) << os::processor_name();
  EXPECT_NE(os::variable("PATH"), "");
  EXPECT_EQ(os::variable("FALTUNG_HAS_NO_SUCH_VARIABLE"), "");
#ifdef __x86_64__
  EXPECT_GE(os::cache_bytes(1), 16 << 10);
  EXPECT_GT(os::cache_bytes(2), os::cache_bytes(1));
#endif
}

TEST(System, AThreadHasALargeStack) {
  static struct Deep final : os::Task {
    void operator()() override {
      volatile char bytes[os::kLeastStackBytes / 2] = {};
      bytes[0] = 7;
      sum.set_value(bytes[0] + bytes[sizeof bytes - 1]);
    }
    std::promise<int> sum;
  } deep;
  std::future<int> sum = deep.sum.get_future();
  ASSERT_TRUE(os::start_thread(deep));
  EXPECT_EQ(sum.get(), 7);
}

class SharedFile : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(folder); }

  const std::string folder =
      testing::TempDir() + "faltung-" + std::to_string(std::random_device()());
  const std::string path = folder + "/Gr\xC3\xBC\xC3\x9F \xE6\x97\xA5/file.txt";
};

TEST_F(SharedFile, WritersTakeTurnsAndReadersSeeWholeFiles) {
  constexpr int kLines = 15;
  const std::string line(1000, 'x');
  EXPECT_EQ(os::read_shared_file(path, 0), "");
  const auto write = [&] {
    for (int done = 0; done < kLines;) {
      done += os::try_to_update(path, 1 << 20, [&](auto old) { return std::string(old) + line; })
                  ? 1
                  : 0;
      EXPECT_EQ(os::read_shared_file(path, 1 << 20).size() % line.size(), 0);
    }
  };
  std::thread other(write);
  write();
  other.join();
  EXPECT_EQ(os::read_shared_file(path, 1 << 20).size(), line.size() * 2 * kLines);
  const std::filesystem::path own(std::u8string(path.begin(), path.end()));
  EXPECT_TRUE(exists(own));
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(own.parent_path()), {}), 1);
}

TEST_F(SharedFile, OneThatIsTooLargeIsLeftAlone) {
  ASSERT_TRUE(os::try_to_update(path, 9, [](auto) { return "a\r\nb\n"; }));
  EXPECT_THROW(os::try_to_update(path, 4, [](auto) { return ""; }), std::system_error);
  EXPECT_TRUE(os::try_to_update(path, 9, [](auto) { return std::nullopt; }));
  EXPECT_EQ(os::read_shared_file(path, 9), "a\r\nb\n");
  EXPECT_THROW(os::read_shared_file(folder, 9), std::system_error);
}

}  // namespace
}  // namespace faltung::test
