#include "tests/kafka/rig.h"

namespace weir::test {
namespace {

Request joining(const Membership& who = {"crew"}) {
  return request::join(who, "log", 10'000, 20'000);
}

Membership member_in(const Value& joined, const std::string& instance = {}) {
  EXPECT_EQ(joined.status(), Status::none);
  return {"crew", joined["generation"].int32(), joined["member"].text(), instance};
}

Request assigning(const Membership& leader, const Membership& to, const std::string& share) {
  return request::sync(leader, {Value{{"member", to.member}, {"assignment", share}}});
}

Status heartbeat(KafkaCaller& caller, const Membership& member) {
  return ask(caller, request::heartbeat(member)).status();
}

Membership join_alone(KafkaCaller& caller, const std::string& instance = {}) {
  const Value joined = ask(caller, joining({"crew", -1, "", instance}));
  Membership member = member_in(joined, instance);
  EXPECT_EQ(joined["leader"], member.member);
  EXPECT_EQ(ask(caller, assigning(member, member, "all"))["assignment"], "all");
  return member;
}

Value describe_group(KafkaCaller& caller) {
  return ask(caller, {Api::describe_groups, {{"groups", "crew"}}})["groups"].at(0);
}

TEST_F(Kafka, ARebalanceSpansNodesAndItsGenerationFencesCommits) {
  run([this](Client&) {
    KafkaCaller& one = dial(1);
    KafkaCaller& two = dial(2);
    const Membership old = join_alone(one);
    EXPECT_EQ(commit(one, 1), Status::unknown_member_id);
    two.send(joining());
    EXPECT_FALSE(two.receive_frame(1s));
    EXPECT_EQ(heartbeat(one, old), Status::rebalance_in_progress);
    EXPECT_EQ(commit(one, 2, old), Status::none);
    const Value led = ask(one, joining(old));
    const Value followed = two.receive(Api::join_group, 1s).value();
    const Membership leader = member_in(led);
    const Membership follower = member_in(followed);
    EXPECT_EQ(leader.generation, old.generation + 1);
    EXPECT_EQ(led["members"].size(), 2);
    EXPECT_EQ(followed["members"].size(), 0);
    EXPECT_EQ(commit(one, 3, old), Status::illegal_generation);
    EXPECT_EQ(commit(one, 4, leader), Status::rebalance_in_progress);
    two.send(request::sync(follower));
    EXPECT_FALSE(two.receive_frame(1s));
    ask(one, assigning(leader, follower, "half"));
    EXPECT_EQ(two.receive(Api::sync_group, 1s).value()["assignment"], "half");
    EXPECT_EQ(committed(two), 2);
    const Value described = describe_group(two);
    EXPECT_EQ(described["state"], "Stable");
    EXPECT_EQ(described["members"].size(), 2);
    EXPECT_EQ(ask(one, {Api::list_groups})["groups"].size() +
                  ask(two, {Api::list_groups})["groups"].size(),
              1);
  });
}

TEST_F(Kafka, ASecondMemberWithAnInstanceIdTakesTheFirstsPlaceAndFencesIt) {
  run([this](Client&) {
    KafkaCaller& one = dial(1);
    KafkaCaller& two = dial(2);
    const Membership first = join_alone(one, "i");
    const Value joined = ask(two, joining({"crew", -1, "", "i"}));
    const Membership second = member_in(joined, "i");
    EXPECT_EQ(second.generation, first.generation);
    EXPECT_EQ(joined["skip_assignment"], true);
    EXPECT_EQ(joined["members"].at(0)["instance"], "i");
    EXPECT_EQ(ask(two, request::sync(second))["assignment"], "all");
    for (const Status status :
         {heartbeat(one, first), commit(one, 1, first), ask(one, request::sync(first)).status(),
          ask(one, joining(first)).status(), status_of_leave(ask(one, request::leave(first)))}) {
      EXPECT_EQ(status, Status::fenced_instance_id);
    }
    EXPECT_EQ(commit(two, 2, second), Status::none);
    const Value members = describe_group(one)["members"];
    ASSERT_EQ(members.size(), 1);
    EXPECT_EQ(members.at(0)["instance"], "i");
    // An older client cannot be told to skip the assignment, so it must not take itself for leader.
    const Value older = ask(one, joining({"crew", -1, "", "i"}), 5);
    EXPECT_NE(older["leader"], older["member"]);
    EXPECT_EQ(status_of_leave(ask(two, request::leave({"crew", -1, "", "i"}))), Status::none);
    EXPECT_EQ(describe_group(one)["state"], "Empty");
  });
}

TEST_F(Kafka, AStaticMemberKeepsItsPlaceThroughARebalanceUntilItsSessionEnds) {
  run([this](Client&) {
    KafkaCaller& caller = dial();
    const Membership away =
        member_in(ask(caller, request::join({"crew", -1, "", "i"}, "log", 9000, 1000)), "i");
    ask(caller, assigning(away, away, "all"));
    const Value joined = ask(caller, request::join({"crew"}, "log", 60'000, 1000));
    const Membership other = member_in(joined);
    EXPECT_EQ(joined["leader"], other.member);
    EXPECT_EQ(joined["members"].size(), 2);
    ask(caller, assigning(other, away, "all"));
    outside.sleep(10s);
    EXPECT_EQ(heartbeat(caller, away), Status::unknown_member_id);
  });
}

TEST_F(Kafka, APositionIsDeletedUnlessAMemberWantsItsTopic) {
  run([this](Client& client) {
    ASSERT_TRUE(client.create_stream({"old", {"old"}}));
    KafkaCaller& caller = dial();
    const auto forget = [&caller](const std::string& topic) {
      return ask(caller, request::delete_position("crew", {topic}));
    };
    EXPECT_EQ(forget("log").status(), Status::group_id_not_found);
    const Membership member = join_alone(caller);
    for (const char* topic : {"log", "old"})
      EXPECT_EQ(commit(caller, 5, member, topic), Status::none);
    EXPECT_EQ(forget("log").partition().status(), Status::group_subscribed_to_topic);
    EXPECT_EQ(forget("none").partition().status(), Status::unknown_topic_or_partition);
    EXPECT_EQ(forget("old").partition().status(), Status::none);
    EXPECT_EQ(committed(caller, "old"), -1);
    EXPECT_EQ(committed(caller), 5);
    ask(caller, request::leave(member));
    EXPECT_EQ(forget("log").partition().status(), Status::none);
    EXPECT_EQ(committed(dial(2)), -1);
  });
}

TEST_F(Kafka, OneRequestIsAnsweredForEachOfItsGroups) {
  run([this](Client&) {
    KafkaCaller& caller = dial(2);
    EXPECT_EQ(commit(caller, 1, {"a"}), Status::none);
    EXPECT_EQ(commit(caller, 2, {"b"}), Status::none);
    const List wanted{Value{{"group", "b"}}, Value{{"group", ""}}, Value{{"group", "a"}}};
    const Value groups = ask(caller, {Api::offset_fetch, {{"groups", wanted}}})["groups"];
    EXPECT_EQ(groups.at(0).partition()["offset"], 2);
    EXPECT_EQ(groups.at(1).status(), Status::invalid_group_id);
    EXPECT_EQ(groups.at(2).partition()["offset"], 1);
    const Value found = ask(caller, {Api::find_coordinator, {{"keys", List{"a", "b"}}}});
    EXPECT_EQ(found["coordinators"].at(1)["key"], "b");
    EXPECT_EQ(found["coordinators"].at(1)["node"], 2);
  });
}

TEST_F(Kafka, AMemberOutlastsItsNodeButNotItsSilence) {
  run([this](Client&) {
    const Membership member = join_alone(dial(1));
    crash(1);
    KafkaCaller& caller = dial(2);
    for (int beats = 0; beats < 3; ++beats, outside.sleep(6s))
      EXPECT_EQ(heartbeat(caller, member), Status::none);
    outside.sleep(6s);
    EXPECT_EQ(commit(caller, 1, member), Status::unknown_member_id);
    EXPECT_EQ(ask(caller, joining(member)).status(), Status::unknown_member_id);
    EXPECT_EQ(committed(caller), -1);
  });
}

TEST_F(Kafka, ALeaderThatNeverAssignsIsReplaced) {
  run([this](Client&) {
    KafkaCaller& caller = dial();
    const Membership idle = member_in(ask(caller, joining()));
    for (int beats = 0; beats < 3; ++beats, outside.sleep(8s))
      EXPECT_EQ(heartbeat(caller, idle), Status::none);
    EXPECT_EQ(heartbeat(caller, idle), Status::unknown_member_id);
  });
}

TEST_F(Kafka, AJoinThatDoesNotFitIsRefusedAndOnlyAnEmptyGroupIsDeleted) {
  run([this](Client&) {
    KafkaCaller& caller = dial();
    const Membership member = join_alone(caller);
    EXPECT_EQ(ask(caller, joining().with("protocols", {{"name", "other"}})).status(),
              Status::inconsistent_group_protocol);
    EXPECT_EQ(ask(caller, joining().with("session", 1)).status(), Status::invalid_session_timeout);
    EXPECT_EQ(ask(caller, joining().with("group", "")).status(), Status::invalid_group_id);
    EXPECT_EQ(commit(caller, 5, member), Status::none);
    const auto remove = [&caller] {
      return ask(caller, {Api::delete_groups, {{"groups", "crew"}}})["groups"].at(0).status();
    };
    EXPECT_EQ(remove(), Status::non_empty_group);
    EXPECT_EQ(status_of_leave(ask(caller, request::leave(member))), Status::none);
    EXPECT_EQ(committed(caller), 5);
    EXPECT_EQ(remove(), Status::none);
    EXPECT_EQ(remove(), Status::group_id_not_found);
    EXPECT_EQ(committed(caller), -1);
  });
}

TEST_F(Kafka, AQuestionTooLargeToPassOnIsRefusedAlone) {
  run([this](Client&) {
    KafkaCaller& caller = dial();
    const Membership member = join_alone(caller);
    List many;
    many.reserve(6000);
    for (int i = 0; i < 6000; ++i) many.emplace_back(std::string(200, 'g') + std::to_string(i));
    EXPECT_EQ(ask(caller, {Api::describe_groups, {{"groups", many}}})["groups"].at(0).status(),
              Status::message_too_large);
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
    const Value passed = fetch(caller, committed(caller));
    EXPECT_EQ(passed.status(), Status::offset_out_of_range);
    EXPECT_EQ(passed["earliest"], 2);
    EXPECT_EQ(list_offset(caller, kEarliest)["offset"], 2);
    EXPECT_EQ(notes_in(fetch(caller, 2)).at(0).value, "c");
  });
}

}  // namespace
}  // namespace weir::test
