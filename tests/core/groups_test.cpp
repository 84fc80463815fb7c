// Kafka's groups, at hand and in the table.

#include "core/machines/groups/groups.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "core/node/replicas.h"
#include "core/partition/sections.h"
#include "tests/core/lone_shell.h"

namespace weir::test {
namespace {

class StoredGroups : public testing::Test {
 protected:
  using Status = wire::GroupStatus;

  void create(table::Sizes sizes = kTinySizes) {
    shell.create(partition::MachineKind::groups, encode(groups::Groups::Saved{}), {}, sizes);
  }

  static wire::Participant who(const std::string& group, const std::string& user = "app") {
    return {group, user, {}};
  }
  static wire::GroupStep commit(const wire::Participant& by, std::int64_t offset,
                                std::int32_t partition = 0) {
    return {by, wire::CommitOffsets{{{"s", partition, {}, offset, {}}}}};
  }
  static std::string name_of(int number) { return fmt::format("g{:06}", number); }

  /// The status of the last step.
  Status take(const std::vector<wire::GroupStep>& steps) {
    std::string command(wire::kConsumerMark);
    for (const wire::GroupStep& step : steps) command += encode_string(step);
    const auto written =
        std::get<wire::Written>(shell.send(shell.request(++producers, Bytes(std::move(command)))));
    const Bytes verdicts(std::get<std::string>(written.receipt.result));
    wire::GroupVerdict verdict;
    for (Decoder decoder(verdicts); !decoder.at_end();) decoder(verdict);
    return verdict.status;
  }
  /// Commits for this many groups, each at its number, and stops at a refusal.
  Status make_many(int count) {
    std::vector<wire::GroupStep> steps;
    for (int number = 0; number < count; ++number) {
      steps.push_back(commit(who(name_of(number)), number));
      if (steps.size() < 1000 && number + 1 < count) continue;
      if (const Status status = take(std::exchange(steps, {})); status != Status::done)
        return status;
    }
    return Status::done;
  }
  /// Leaves only the groups "y" and "z" at hand, and no row in the memtable.
  void crowd_out() {
    take({commit(who("y"), 0), commit(who("z"), 0)});
    shell.apply(partition::Upkeep::flush);
  }

  template <class Answer>
  Answer ask(const wire::GroupQuery& query) {
    return decode<Answer>(shell.query(encode(query)).value()).value();
  }
  std::vector<std::int64_t> offsets(const std::string& group) {
    const auto positions =
        ask<std::optional<std::vector<wire::GroupPosition>>>(wire::GetPositions{who(group)});
    std::vector<std::int64_t> all;
    for (const wire::GroupPosition& each : positions.value()) all.push_back(each.offset);
    return all;
  }
  std::vector<std::string> names() {
    std::vector<std::string> all;
    for (std::optional<std::string> from = ""; from;) {
      const auto page = ask<wire::Paged<wire::GroupReport>>(wire::GetGroupPage{*from});
      for (const wire::GroupReport& report : page.first) all.push_back(report.name);
      from = page.second;
    }
    return all;
  }
  bool has_row(const std::string& group) {
    std::optional<bool> found;
    shell->table().read(
        [&](table::Reader& reader) {
          const table::Lookup row =
              reader.find(partition::key_in(partition::Section::machine, group));
          if (row.known) found = row.value.has_value();
        },
        [](const Error& why) { ADD_FAILURE() << why.message; });
    shell.await([&found] { return found.has_value(); });
    return found.value();
  }

  const Programs programs{};
  LoneShell shell{node::machine_loader(programs, {})};
  std::uint64_t producers = 0;
};

TEST_F(StoredGroups, TheHundredThousandAndFirstIsNotRefused) {
  constexpr int kMany = 100'001;
  create({});
  ASSERT_EQ(make_many(kMany), Status::done);
  shell.restart();
  EXPECT_LT(shell->machine().save().size(), 128U << 10U);
  for (const int number : {0, kMany / 2, kMany - 1})
    EXPECT_THAT(offsets(name_of(number)), testing::ElementsAre(number));
  const std::vector<std::string> all = names();
  ASSERT_EQ(all.size(), std::size_t{kMany});
  EXPECT_EQ(std::ranges::adjacent_find(all, std::greater_equal<>()), all.end());
}

TEST_F(StoredGroups, EntriesOfVersion1AreRefusedAtTheOldLimit) {
  shell.version = 1;
  create({});
  EXPECT_EQ(make_many(70'000), Status::no_room);
  shell.version = partition::kEntryVersion;
  shell.apply(partition::Tick{});
  EXPECT_EQ(take({commit(who("more"), 1)}), Status::done);
  EXPECT_THAT(offsets(name_of(1)), testing::ElementsAre(1));
}

TEST_F(StoredGroups, OneInTheTableKeepsItsPositionsAndItsUser) {
  create();
  take({commit(who("a"), 5)});
  crowd_out();
  ASSERT_TRUE(has_row("a"));
  EXPECT_EQ(ask<std::vector<wire::GroupReport>>(wire::GetGroups{{"a", "b"}}).size(), 1U);
  EXPECT_EQ(take({commit(who("a", "stranger"), 9)}), Status::other_user);
  crowd_out();
  EXPECT_EQ(take({commit(who("a"), 6, 1)}), Status::done);
  EXPECT_THAT(offsets("a"), testing::ElementsAre(5, 6));
}

TEST_F(StoredGroups, ADeletedOneDoesNotComeBackFromItsRow) {
  create();
  take({commit(who("a"), 5)});
  crowd_out();
  EXPECT_EQ(take({{who("a"), wire::DeleteGroup{}}, {who("a"), wire::DeleteGroup{}}}),
            Status::unknown_group);
  EXPECT_THAT(names(), testing::ElementsAre("y", "z"));
}

TEST_F(StoredGroups, OneInTheTableExpiresAndASweepDeletesItsRow) {
  using std::chrono::days;
  create();
  ASSERT_EQ(make_many(20), Status::done);
  shell.apply(partition::Tick{}, days(3));
  take({commit(who("later"), 5)});
  crowd_out();
  EXPECT_FALSE(shell->machine().has_chore());
  const auto sweep = [this] {
    for (int chore = 0; chore < 100 && shell->machine().has_chore(); ++chore) {
      shell.restart();
      shell.apply(partition::Upkeep::chore);
    }
    EXPECT_FALSE(shell->machine().has_chore());
  };

  shell.apply(partition::Tick{}, days(4));
  EXPECT_THAT(offsets(name_of(0)), testing::IsEmpty());
  EXPECT_THAT(names(), testing::ElementsAre("later", "y", "z"));
  EXPECT_TRUE(has_row(name_of(19)));
  sweep();
  EXPECT_FALSE(has_row(name_of(19)));
  EXPECT_THAT(offsets("later"), testing::ElementsAre(5));

  shell.apply(partition::Tick{}, days(3));
  sweep();
  EXPECT_FALSE(has_row("later"));
  EXPECT_EQ(shell->machine().next_due(), std::nullopt);
}

}  // namespace
}  // namespace weir::test
