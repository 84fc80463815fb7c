#include <gmock/gmock.h>

#include <limits>
#include <vector>

#include "tests/conformance/platforms.h"

namespace weir::test {
namespace {

using namespace std::string_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

template <class P>
using DiskContract = OnPlatform<P>;
TYPED_TEST_SUITE(DiskContract, Platforms, );

void succeeds(const Result<void>& result) { EXPECT_TRUE(result) << result.error().message; }

void write(Platform& on, const std::string& name, std::uint64_t offset, const std::string& text) {
  succeeds(on.await<void>([&](auto done) { on.disk().write(name, offset, Bytes(text), done); }));
}

/// The bytes, or the error's code in brackets.
std::string read(Platform& on, const std::string& name, std::uint64_t offset = 0,
                 std::size_t size = std::numeric_limits<std::size_t>::max()) {
  const auto bytes = on.await<Bytes>([&](auto done) { on.disk().read(name, offset, size, done); });
  return bytes ? std::string(bytes->view()) : "<"s.append(to_string(bytes.error().code)) + ">";
}

std::vector<std::string> list(Platform& on) {
  const auto files = on.await<std::vector<FileInfo>>([&](auto done) { on.disk().list(done); });
  std::vector<std::string> entries;
  for (const FileInfo& file : files.value()) {
    entries.push_back(file.name + ":" + std::to_string(file.size));
  }
  return entries;
}

TYPED_TEST(DiskContract, WritesCreateOverwriteAndLeaveGapsOfZeros) {
  Platform& on = this->platform();
  write(on, "f", 2, "abcd");
  write(on, "f", 3, "X");
  write(on, "empty", 0, "");
  EXPECT_EQ(read(on, "f"), "\0\0aXcd"s);
  EXPECT_THAT(list(on), ElementsAre("empty:0", "f:6"));
}

TYPED_TEST(DiskContract, ReadsAreShortOnlyAtTheEnd) {
  Platform& on = this->platform();
  write(on, "f", 0, "abcdef");
  EXPECT_EQ(read(on, "f", 1, 3), "bcd");
  EXPECT_EQ(read(on, "f", 4, 10), "ef");
  EXPECT_EQ(read(on, "f", 6, 10), "");
  EXPECT_EQ(read(on, "f", 60, 10), "");
}

TYPED_TEST(DiskContract, AMissingFileIsNotFoundByName) {
  Platform& on = this->platform();
  Disk& disk = on.disk();
  EXPECT_EQ(read(on, "absent"), "<not_found>");
  for (const Result<void>& result :
       {on.await<void>([&](auto done) { disk.sync("absent", done); }),
        on.await<void>([&](auto done) { disk.truncate("absent", 1, done); }),
        on.await<void>([&](auto done) { disk.rename("absent", "other", done); })}) {
    ASSERT_FALSE(result);
    EXPECT_EQ(result.error().code, ErrorCode::not_found);
    EXPECT_THAT(result.error().message, HasSubstr("absent"));
  }
  succeeds(on.await<void>([&](auto done) { disk.remove("absent", done); }));
  EXPECT_THAT(list(on), ElementsAre());
}

TYPED_TEST(DiskContract, TruncateShrinksAndGrows) {
  Platform& on = this->platform();
  write(on, "f", 0, "abcdef");
  on.disk().truncate("f", 2, succeeds);
  on.disk().truncate("f", 4, succeeds);
  EXPECT_EQ(read(on, "f"), "ab\0\0"s);
}

TYPED_TEST(DiskContract, RenameReplacesItsTargetAndFreesItsSource) {
  Platform& on = this->platform();
  write(on, "to", 0, "the old contents");
  on.disk().write("from", 0, Bytes("new"), succeeds);
  on.disk().rename("from", "to", succeeds);
  write(on, "from", 0, "x");
  succeeds(on.await<void>([&](auto done) { on.disk().sync_directory(done); }));
  EXPECT_EQ(read(on, "to"), "new");
  EXPECT_EQ(read(on, "from"), "x");
}

TYPED_TEST(DiskContract, ARemovedNameStartsAfresh) {
  Platform& on = this->platform();
  on.disk().write("f", 0, Bytes("the old contents"), succeeds);
  on.disk().remove("f", succeeds);
  EXPECT_EQ(read(on, "f"), "<not_found>");
  write(on, "f", 0, "new");
  EXPECT_THAT(list(on), ElementsAre("f:3"));
}

TYPED_TEST(DiskContract, EachFilesOperationsKeepTheirOrder) {
  Platform& on = this->platform();
  Disk& disk = on.disk();
  constexpr std::size_t kFiles = 3 * Linux::kMaxOpenFiles;
  std::vector<std::size_t> issued(kFiles);
  std::vector<std::size_t> completed(kFiles);
  const auto in_turn = [&](std::size_t file) {
    return [&, file, turn = issued[file]++](const auto& result) {
      EXPECT_TRUE(result);
      EXPECT_EQ(completed[file]++, turn);
    };
  };
  std::string expected;
  for (char letter = 'a'; letter <= 'z'; ++letter) {
    const std::uint64_t end = expected.size();
    expected += std::string(3, letter);
    for (std::size_t file = 0; file < kFiles; ++file) {
      const std::string name = std::to_string(file);
      disk.write(name, end, Bytes("??"), in_turn(file));
      disk.write(name, end + 2, Bytes(std::string(2, letter)), in_turn(file));
      disk.write(name, end, Bytes(std::string(2, letter)), in_turn(file));
      disk.truncate(name, end + 3, in_turn(file));
      if (letter % 8 == 0) disk.sync(name, in_turn(file));
      disk.read(name, 0, 100, [expected, next = in_turn(file)](const Result<Bytes>& bytes) {
        EXPECT_EQ(bytes.value().view(), expected);
        next(bytes);
      });
    }
    if (letter % 3 == 0) on.run_for(Duration(1));
  }
  on.run_until([&] { return completed == issued; });
}

TYPED_TEST(DiskContract, ThousandsOfAdjoiningWritesAllArrive) {
  Platform& on = this->platform();
  std::string expected;
  for (int i = 0; i < 3000; ++i) {
    const std::string part = std::to_string(i);
    on.disk().write("f", expected.size(), Bytes(part), succeeds);
    expected += part;
  }
  EXPECT_EQ(read(on, "f"), expected);
}

TYPED_TEST(DiskContract, AnEmptyDiskHasFreeSpace) {
  Platform& on = this->platform();
  EXPECT_GT(on.await<std::uint64_t>([&](auto done) { on.disk().free_space(done); }).value(), 0U);
}

}  // namespace
}  // namespace weir::test
