#include "tests/kafka/rig.h"

namespace weir::test {
namespace {

using Member = JoinGroup::Response;

JoinGroup joining(const std::string& member = {}) {
  return {"crew", 10'000, 20'000, member, "consumer", {{"range", "m"}}};
}

Status heartbeat(KafkaCaller& caller, const Member& member) {
  return ask(caller, Heartbeat{"crew", member.generation, member.member}).status;
}

Member join_alone(KafkaCaller& caller) {
  Member member = ask(caller, joining());
  EXPECT_EQ(member.leader, member.member);
  EXPECT_EQ(
      ask(caller, SyncGroup{"crew", member.generation, member.member, {{member.member, "all"}}})
          .assignment.view(),
      "all");
  return member;
}

TEST_F(Kafka, ARebalanceSpansNodesAndItsGenerationFencesCommits) {
  run([this](Client&) {
    KafkaCaller& one = dial(1);
    KafkaCaller& two = dial(2);
    const Member old = join_alone(one);
    EXPECT_EQ(commit(one, 1), Status::unknown_member_id);
    two.send(joining());
    EXPECT_FALSE(two.receive_frame(1s));
    EXPECT_EQ(heartbeat(one, old), Status::rebalance_in_progress);
    EXPECT_EQ(commit(one, 2, old), Status::none);
    const Member leader = ask(one, joining(old.member));
    const Member follower = two.receive<JoinGroup>(1s).value();
    EXPECT_EQ(leader.generation, old.generation + 1);
    EXPECT_EQ(leader.members.size(), 2);
    EXPECT_THAT(follower.members, IsEmpty());
    EXPECT_EQ(commit(one, 3, old), Status::illegal_generation);
    EXPECT_EQ(commit(one, 4, leader), Status::rebalance_in_progress);
    two.send(SyncGroup{"crew", follower.generation, follower.member});
    EXPECT_FALSE(two.receive_frame(1s));
    ask(one, SyncGroup{"crew", leader.generation, leader.member, {{follower.member, "half"}}});
    EXPECT_EQ(two.receive<SyncGroup>(1s).value().assignment.view(), "half");
    EXPECT_EQ(committed(two), 2);
    const DescribeGroups::Answer described = ask(two, DescribeGroups{{"crew"}}).groups.at(0);
    EXPECT_EQ(described.state, "Stable");
    EXPECT_EQ(described.members.size(), 2);
    EXPECT_EQ(ask(one, ListGroups{}).groups.size() + ask(two, ListGroups{}).groups.size(), 1);
  });
}

TEST_F(Kafka, AMemberOutlastsItsNodeButNotItsSilence) {
  run([this](Client&) {
    const Member member = join_alone(dial(1));
    crash(1);
    KafkaCaller& caller = dial(2);
    for (int beats = 0; beats < 3; ++beats, outside.sleep(6s))
      EXPECT_EQ(heartbeat(caller, member), Status::none);
    outside.sleep(6s);
    EXPECT_EQ(commit(caller, 1, member), Status::unknown_member_id);
    EXPECT_EQ(ask(caller, joining(member.member)).status, Status::unknown_member_id);
    EXPECT_EQ(committed(caller), -1);
  });
}

TEST_F(Kafka, ALeaderThatNeverAssignsIsReplaced) {
  run([this](Client&) {
    KafkaCaller& caller = dial();
    const Member idle = ask(caller, joining());
    for (int beats = 0; beats < 3; ++beats, outside.sleep(8s))
      EXPECT_EQ(heartbeat(caller, idle), Status::none);
    EXPECT_EQ(heartbeat(caller, idle), Status::unknown_member_id);
  });
}

TEST_F(Kafka, AJoinThatDoesNotFitIsRefusedAndOnlyAnEmptyGroupIsDeleted) {
  run([this](Client&) {
    KafkaCaller& caller = dial();
    const Member member = join_alone(caller);
    EXPECT_EQ(ask(caller, JoinGroup{"crew", 10'000, -1, "", "consumer", {{"other", ""}}}).status,
              Status::inconsistent_group_protocol);
    EXPECT_EQ(ask(caller, JoinGroup{"crew", 1, -1, "", "consumer", {{"range", ""}}}).status,
              Status::invalid_session_timeout);
    EXPECT_EQ(ask(caller, JoinGroup{"", 10'000, -1, "", "consumer", {{"range", ""}}}).status,
              Status::invalid_group_id);
    EXPECT_EQ(commit(caller, 5, member), Status::none);
    const auto remove = [&caller] {
      return ask(caller, DeleteGroups{{"crew"}}).groups.at(0).status;
    };
    EXPECT_EQ(remove(), Status::non_empty_group);
    EXPECT_EQ(ask(caller, LeaveGroup{"crew", member.member}).status, Status::none);
    EXPECT_EQ(committed(caller), 5);
    EXPECT_EQ(remove(), Status::none);
    EXPECT_EQ(remove(), Status::group_id_not_found);
    EXPECT_EQ(committed(caller), -1);
  });
}

TEST_F(Kafka, AQuestionTooLargeToPassOnIsRefusedAlone) {
  run([this](Client&) {
    KafkaCaller& caller = dial();
    const Member member = join_alone(caller);
    DescribeGroups many;
    for (int i = 0; i < 6000; ++i) many.groups.push_back(std::string(200, 'g') + std::to_string(i));
    EXPECT_EQ(ask(caller, many).groups.at(0).status, Status::message_too_large);
    EXPECT_EQ(heartbeat(caller, member), Status::none);
  });
}

TEST_F(Kafka, ATopicThatIsMadeAgainHasNoPositions) {
  run([this](Client& client) {
    KafkaCaller& caller = dial();
    EXPECT_EQ(commit(caller, 5), Status::none);
    ASSERT_TRUE(client.delete_stream("log"));
    ASSERT_TRUE(client.create_stream(log));
    EXPECT_EQ(committed(caller), -1);
  });
}

TEST_F(Kafka, AGroupThatRetentionHasPassedIsOutOfRangeAndFindsTheEarliest) {
  log.retention = 10s;
  run([this](Client&) {
    KafkaCaller& caller = dial();
    produce(caller, pack({{"a"}, {"b"}}));
    EXPECT_EQ(commit(caller, 1), Status::none);
    outside.sleep(15s);
    produce(caller, pack({{"c"}}));
    const Fetch::Answer passed = fetch(caller, committed(caller));
    EXPECT_EQ(passed.status, Status::offset_out_of_range);
    EXPECT_EQ(passed.earliest, 2);
    EXPECT_EQ(list_offset(caller, ListOffsets::kEarliest).offset, 2);
    EXPECT_EQ(sim::unpack(fetch(caller, 2).records).at(0).value, "c");
  });
}

}  // namespace
}  // namespace weir::test
