// What it costs to work on more files than stay open, and that no error is lost on the way.

#include <gtest/gtest.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <functional>
#include <future>
#include <string>
#include <utility>
#include <vector>

#include "real/directory.h"
#include "tests/process/scratch.h"

namespace {

/// Comes before each of this thread's syncs, and returns an errno to fail it with, or zero.
thread_local std::function<int()> before_sync;

}  // namespace

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int fdatasync(int descriptor) {
  const int error = before_sync ? before_sync() : 0;
  if (error == 0) return static_cast<int>(::syscall(SYS_fdatasync, descriptor));
  errno = error;
  return -1;
}

namespace weir::test {
namespace {

class OpenFiles : public ::testing::Test {
 protected:
  static constexpr int kCapacity = 16;

  void TearDown() override { before_sync = nullptr; }
  bool write(const std::string& name) {
    return directory.write(name, 0, std::vector{Bytes("abc")}, /*synced_next=*/false).has_value();
  }
  /// Writes the files from "0" on.
  void write_many(int count) {
    for (int i = 0; i < count; ++i) ASSERT_TRUE(write(std::to_string(i)));
  }

  Scratch scratch;
  real::Directory directory{scratch / ".", real::lock_directory(scratch / ".").value(), kCapacity,
                            /*read_only=*/false};
};

TEST_F(OpenFiles, TheSyncOfAFileThatIsBeingClosedHoldsUpNoOtherFile) {
  write_many(kCapacity);
  std::future<bool> other;
  bool done_meanwhile = false;
  before_sync = [&] {
    other =
        std::async(std::launch::async, [this] { return directory.read("5", 0, 3) && write("6"); });
    // The limit only ends a test that has failed.
    done_meanwhile = other.wait_for(std::chrono::seconds(30)) == std::future_status::ready;
    return 0;
  };
  ASSERT_TRUE(write("new"));
  EXPECT_TRUE(done_meanwhile);
  EXPECT_TRUE(other.get());
}

TEST_F(OpenFiles, AFileThatIsSyncedOftenStaysOpenAmongDirtyOnes) {
  write_many(kCapacity);
  ASSERT_TRUE(write("log") && directory.sync("log"));
  int syncs = 0;
  before_sync = [&syncs] { return ++syncs, 0; };
  ASSERT_TRUE(write("new"));
  syncs = 0;
  ASSERT_TRUE(write("log"));
  EXPECT_EQ(syncs, 0);
}

TEST_F(OpenFiles, AnErrorFoundWhileClosingAFileFailsItsNextSync) {
  ASSERT_TRUE(write("draft"));
  before_sync = [error = EIO]() mutable { return std::exchange(error, 0); };
  write_many(3 * kCapacity);
  ASSERT_TRUE(directory.read("draft", 0, 3) && directory.rename("draft", "file"));
  write_many(3 * kCapacity);
  EXPECT_FALSE(directory.sync("file"));
  EXPECT_TRUE(directory.sync("0"));
}

TEST_F(OpenFiles, ASyncWaitsForTheOneThatClosesItsFile) {
  write_many(kCapacity);
  std::future<bool> synced;
  before_sync = [&] {
    if (synced.valid()) return 0;
    synced = std::async(std::launch::async, [this] { return directory.sync("0").has_value(); });
    synced.wait_for(std::chrono::milliseconds(20));  // A chance to overtake.
    return EIO;
  };
  ASSERT_TRUE(write("new"));
  EXPECT_FALSE(synced.get());
}

TEST_F(OpenFiles, ASmallReadEndsWithItsFile) {
  ASSERT_TRUE(write("file"));
  EXPECT_EQ(directory.read("file", 1, 4096)->view(), "bc");
  EXPECT_EQ(directory.read("file", 9, 4096)->view(), "");
  EXPECT_EQ(directory.read("file", ~std::uint64_t{0}, 4096)->view(), "");
}

}  // namespace
}  // namespace weir::test
