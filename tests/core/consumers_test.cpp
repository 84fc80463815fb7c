// A stream's consumers, at hand and in the table.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "core/machines/stream/stream.h"
#include "core/node/replicas.h"
#include "tests/core/lone_shell.h"

namespace weir::test {
namespace {

class StoredConsumers : public testing::Test {
 protected:
  using Steps = std::vector<wire::TrackingStep>;
  static constexpr std::uint32_t kMessages = 100;

  void create(table::Sizes sizes = kTinySizes) {
    shell.create(partition::MachineKind::stream,
                 encode(stream::Stream::Saved{{{kLoneRoute.partition, "things/0", 1 << 20}, {}}}),
                 {}, sizes);
    std::string run;
    for (std::uint32_t i = 0; i < kMessages; ++i) run += encode_string(Message{.topic = "t"});
    shell.send(shell.request(++producers, Bytes(std::move(run))));
  }

  /// The result of the first step.
  template <class T = std::monostate>
  Result<T> take(const Steps& steps) {
    std::string command(wire::kConsumerMark);
    for (const wire::TrackingStep& step : steps) command += encode_string(step);
    const auto written =
        std::get<wire::Written>(shell.send(shell.request(++producers, Bytes(std::move(command)))));
    const auto first =
        decode<wire::Stepped<T>>(Bytes(std::get<std::string>(written.receipt.result))).value();
    if (const auto* error = std::get_if<Error>(&first)) return fail(*error);
    return std::get<T>(first);
  }

  static wire::Join join(const std::string& name, std::uint64_t start = 0,
                         std::uint64_t owner = 1) {
    return {name, LeaseOwnerId(owner), Offset(start), false, "app"};
  }
  static wire::Resign resign(std::uint64_t owner = 1) { return {LeaseOwnerId(owner)}; }
  Claim visit(const std::string& name, std::uint64_t start = 0) {
    return take<Claim>({join(name, start), resign()}).value();
  }
  static std::string name_of(std::uint32_t number) { return fmt::format("c{:05}", number); }
  /// Makes this many consumers, each at its number modulo `kMessages`.
  void make_many(std::uint32_t count) {
    Steps steps;
    for (std::uint32_t number = 0; number < count; ++number) {
      steps.insert(steps.end(), {join(name_of(number), number % kMessages), resign()});
      if (steps.size() == 128 || number + 1 == count) {
        ASSERT_TRUE(take<Claim>(std::exchange(steps, {})));
      }
    }
  }
  /// Leaves no consumer at hand whose name comes before "y", and no row in the memtable.
  void crowd_out() {
    visit("y");
    visit("z");
    shell.apply(partition::Upkeep::flush);
  }

  std::vector<ConsumerInfo> list(std::uint32_t limit = 3) {
    std::vector<ConsumerInfo> all;
    for (std::optional<std::string> from = ""; from;) {
      const Bytes answer =
          shell.query(encode(wire::StreamQuery(wire::GetConsumers{*from, limit}))).value();
      const auto page = decode<wire::Paged<ConsumerInfo>>(answer).value();
      EXPECT_LE(page.first.size(), limit);
      all.insert(all.end(), page.first.begin(), page.first.end());
      from = page.second;
    }
    return all;
  }

  const Programs programs{};
  LoneShell shell{node::machine_loader(programs, {})};
  std::uint64_t producers = 0;
};

TEST_F(StoredConsumers, ThousandsKeepTheirPositionsAndStayOutOfTheSnapshot) {
  constexpr std::uint32_t kConsumers = 6000;
  create({512, 16384, 8192, 4});
  make_many(kConsumers);
  shell.restart();
  EXPECT_TRUE(shell->table().has_files());
  EXPECT_LT(shell->machine().save().size(), 4096U);
  EXPECT_LT(shell->save().size(), 128U << 10U);

  const std::vector<ConsumerInfo> all = list(250);
  ASSERT_EQ(all.size(), kConsumers);
  for (std::uint32_t number = 0; number < kConsumers; ++number) {
    const std::vector positions(kSegments, Offset(number % kMessages));
    ASSERT_EQ(all[number].name, name_of(number));
    ASSERT_EQ(all[number].application, "app");
    ASSERT_EQ(all[number].positions, positions);
    ASSERT_EQ(all[number].lag, kMessages - number % kMessages);
    if (number % 97 != 0) continue;
    const Claim claim = visit(name_of(number), kMessages);
    ASSERT_EQ(claim.positions, positions);
    ASSERT_EQ(claim.generation, all[number].generation);
  }
}

TEST_F(StoredConsumers, EntriesOfVersion1AreRefusedAtTheOldLimit) {
  shell.version = 1;
  create();
  make_many(4096);
  EXPECT_EQ(take<Claim>({join("more")}).error().code, ErrorCode::too_large);
  shell.version = partition::kEntryVersion;
  shell.apply(partition::Tick{});
  visit("more");
  EXPECT_LT(shell->machine().save().size(), 4096U);
  EXPECT_EQ(list(1000).size(), 4097U);
}

TEST_F(StoredConsumers, PositionsThatDifferComeBack) {
  create();
  ASSERT_TRUE(take<Claim>({join("a", 3, 1), join("a", 3, 2)}));
  const Claim half = take<Claim>({join("a", 3, 1)}).value();
  ASSERT_TRUE(take({wire::StorePosition{"a", half.epoch, Offset(9)}, resign(1), resign(2)}));
  crowd_out();
  std::vector positions(kSegments / 2, Offset(9));
  positions.resize(kSegments, Offset(3));
  EXPECT_EQ(list().at(0).positions, positions);
  EXPECT_EQ(visit("a").positions, positions);
}

TEST_F(StoredConsumers, OneWithATrackerStaysAtHandAndHidesItsRow) {
  create();
  visit("a");
  crowd_out();
  const Claim claim = take<Claim>({join("a", 0, 7)}).value();
  crowd_out();
  ASSERT_TRUE(take({wire::StorePosition{"a", claim.epoch, Offset(5)}}));
  const std::vector<ConsumerInfo> all = list(1);
  ASSERT_EQ(all.size(), 3U);
  EXPECT_EQ(all[0].positions.at(0), Offset(5));
  EXPECT_EQ(all[0].claims.size(), 1U);
}

TEST_F(StoredConsumers, OneCommandMayLeaveAConsumerAndComeBackToIt) {
  create();
  visit("a", 4);
  crowd_out();
  ASSERT_TRUE(take<Claim>({join("a", 0, 7)}));
  ASSERT_TRUE(take({resign(7), join("b"), resign(), join("c"), resign(), join("a"), resign()}));
  EXPECT_EQ(list().at(0).positions.at(0), Offset(4));
}

TEST_F(StoredConsumers, ADeletedOneDoesNotComeBackFromItsRow) {
  create();
  const Claim first = visit("a", 4);
  visit("b", 4);
  crowd_out();
  ASSERT_TRUE(take({wire::DeleteConsumer{"a"}, wire::DeleteConsumer{"b"}, join("b", 8), resign()}));
  crowd_out();
  EXPECT_EQ(list().at(0).name, "b");
  EXPECT_EQ(visit("b").positions.at(0), Offset(8));
  EXPECT_EQ(take({wire::DeleteConsumer{"a"}}).error().code, ErrorCode::not_found);
  EXPECT_GT(visit("a").generation, first.generation);
}

TEST_F(StoredConsumers, EachRestoreGivesThoseInTheTableANewGeneration) {
  create();
  std::uint64_t before = visit("a", 4).generation;
  for (int restore = 0; restore < 2; ++restore) {
    crowd_out();
    shell.apply(partition::Restored{kLoneRoute});
    shell.restart();
    const std::uint64_t listed = list().at(0).generation;
    EXPECT_GE(listed, before + partition::kNumbersSkippedAtRestore);
    const Claim claim = visit("a");
    EXPECT_EQ(claim.generation, listed);
    EXPECT_EQ(claim.positions.at(0), Offset(4));
    before = listed;
  }
  ASSERT_TRUE(take({wire::ResetConsumer{"a", std::nullopt, Offset(1)}}));
  EXPECT_GT(list().at(0).generation, before);
}

}  // namespace
}  // namespace weir::test
