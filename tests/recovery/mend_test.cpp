#include "core/storage/table/mend.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <set>

namespace weir::table {
namespace {

class Mending : public ::testing::Test {
 protected:
  static constexpr int kRows = 60;
  static constexpr Salt kSalt{7};

  static std::string key(int number) { return fmt::format("k{:02}", number); }

  static BuiltFile build() {
    FileBuilder builder(3, kSalt, 64);
    for (int number = 0; number < kRows; ++number) {
      builder.add({key(number), number % 7 == 0 ? Value() : Value("value")});
    }
    return std::move(builder).finish();
  }

  /// Every row is kept or within a lost range. Returns how many are kept.
  std::size_t expect_accounted_for(std::string bytes) const {
    const Remnant remnant = read_remnant(file.layout, kSalt, Bytes(std::move(bytes)));
    std::set<std::string> kept;
    for (const Bytes& block : remnant.blocks) {
      for_each_row(block, [&kept](const Row& row) { return kept.emplace(row.key).second; });
    }
    for (int number = 0; number < kRows; ++number) {
      const auto covers = [name = key(number)](const LostRange& range) {
        return range.first <= name && name <= range.last;
      };
      EXPECT_TRUE(kept.contains(key(number)) || std::ranges::any_of(remnant.lost, covers));
    }
    if (remnant.lost.empty()) {
      EXPECT_EQ(rebuild(remnant, 3, kSalt).value().contents.view(), file.contents.view());
    }
    return kept.size();
  }

  BuiltFile file = build();
};

TEST_F(Mending, ADamagedByteCostsAtMostItsBlockWithOrWithoutTheIndex) {
  for (std::size_t at = 0; at < file.contents.size(); ++at) {
    SCOPED_TRACE(at);
    std::string bytes(file.contents.view());
    bytes[at] ^= 0x40;
    const std::size_t kept = expect_accounted_for(bytes);
    EXPECT_EQ(kept == kRows, at < storage::kPreambleBytes || at >= file.layout.index_at);
    EXPECT_GE(kept, kRows - 10U);
    EXPECT_EQ(expect_accounted_for(bytes.substr(0, file.layout.index_at)), kept);
  }
}

TEST_F(Mending, AFileThatIsCutAnywhereKeepsTheBlocksBefore) {
  std::size_t before = 0;
  for (std::size_t size = 0; size <= file.contents.size(); ++size) {
    SCOPED_TRACE(size);
    const std::size_t kept =
        expect_accounted_for(std::string(file.contents.view().substr(0, size)));
    EXPECT_GE(kept, before);
    EXPECT_EQ(kept == kRows, size >= file.layout.index_at);
    before = kept;
  }
}

TEST_F(Mending, AMergesInputKeepsOnlyTheRowsThatTheMergeHasYetToPass) {
  State state{
      .started = true, .next_file = 5, .tiers = {Tier{{}, {table::Run{file.layout}}, key(30)}}};
  const std::string from = use_of(state, 3).value().from;
  const Remnant whole = read_remnant(file.layout, kSalt, file.contents);
  const Layout successor = rebuild(whole, 4, kSalt, from).value().layout;
  EXPECT_EQ(successor.first, key(30));
  // A scan could not start at the cursor in a file that ends before it.
  const Bytes front = file.contents.slice(0, file.layout.index_at / 3);
  EXPECT_FALSE(rebuild(read_remnant(file.layout, kSalt, front), 4, kSalt, from));

  replace_file(state, 3, successor);
  EXPECT_TRUE(state.sound() && use_of(state, 4) && !use_of(state, 3));
  replace_file(state, 4, std::nullopt);
  EXPECT_TRUE(state.sound() && state.tiers.at(0).merging());
}

}  // namespace
}  // namespace weir::table
