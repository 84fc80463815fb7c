// Metadata, and making, changing and deleting topics.

#include "tests/kafka/rig.h"

namespace weir::test {
namespace {

TEST_F(Kafka, AHandoffLooksLikeAChangeOfLeader) {
  log.replicas = 1;
  run([this](Client& client) {
    const auto leader = [this] {
      return ask(dial(), {Api::metadata}).partition()["leader"].int32();
    };
    EXPECT_EQ(ask(dial(), {Api::metadata})["brokers"].size(), 3);
    const int before = leader();
    const int after = before % 3 + 1;
    KafkaCaller& caller = dial(before);
    EXPECT_EQ(produce(caller, pack({{"a"}}))["offset"], 0);
    ASSERT_TRUE(
        client.await_handoff(client.begin_handoff("log", 0, {NodeId(after)}).value()).get());
    outside.sleep(1s);
    EXPECT_EQ(produce(caller, pack({{"b"}})).status(), Status::not_leader_or_follower);
    EXPECT_EQ(fetch(caller, 0).status(), Status::not_leader_or_follower);
    EXPECT_EQ(leader(), after);
    EXPECT_EQ(produce(dial(after), pack({{"b"}}))["offset"], 1);
  });
}

TEST_F(Kafka, MetadataLeavesADeadNodeOutAndTheOthersListTheGroups) {
  run([this](Client& client) {
    ASSERT_TRUE(client.create_stream({"single", {"single"}, 3, 1}));
    EXPECT_EQ(commit(dial(), 1), Status::none);
    crash(1);
    outside.sleep(10s);
    std::size_t groups = 0;
    for (const int node : {2, 3}) {
      KafkaCaller& caller = dial(node);
      for (const Api api : {Api::metadata, Api::describe_cluster}) {
        const Value brokers = ask(caller, {api})["brokers"];
        ASSERT_EQ(brokers.size(), 2);
        EXPECT_EQ(brokers.at(0)["id"], 2);
      }
      const Value shared = describe_topic(caller)["partitions"].at(0);
      EXPECT_GT(shared["leader"].number(), 1);
      EXPECT_EQ(shared["offline"], List{1});
      const Value singles = describe_topic(caller, "single")["partitions"];
      for (const Value& each : singles.items()) {
        const bool dead = each["replicas"].at(0).number() == 1;
        EXPECT_EQ(each["leader"], dead ? Value(-1) : each["replicas"].at(0));
        EXPECT_EQ(each.status(), dead ? Status::leader_not_available : Status::none);
      }
      groups += ask(caller, {Api::list_groups})["groups"].size();
    }
    EXPECT_EQ(groups, 1);
  });
}

TEST_F(Kafka, ANodeWithoutAMajoritySaysThatNoLeaderIsAvailableAndStillNamesTheOthers) {
  run([this](Client&) {
    crash(1);
    crash(3);
    outside.sleep(10s);
    const Value metadata = ask(dial(2), request::metadata("log"));
    EXPECT_EQ(metadata["brokers"].size(), 3);
    EXPECT_EQ(metadata.partition().status(), Status::leader_not_available);
    EXPECT_EQ(metadata.partition()["offline"].size(), 2);
  });
}

TEST_F(Kafka, ATopicWithAReplicationFactorOfTwoOutlastsANode) {
  run([this](Client&) {
    EXPECT_EQ(ask(dial(), request::create_topic("pair", 3, 2)).topic()["replicas"], 3);
    crash(1);
    outside.sleep(10s);
    KafkaCaller& caller = dial(2);
    for (std::int32_t index = 0; index < 3; ++index) {
      EXPECT_EQ(ask(caller, request::produce({"pair", index}, pack({{"a"}}))).partition()["offset"],
                0);
      EXPECT_EQ(notes_in(ask(caller, request::fetch({"pair", index}, 0), 12).partition()).size(),
                1);
    }
  });
}

TEST_F(Kafka, ATopicIsCreatedAsAStreamOrRefusedWithItsCause) {
  run([this](Client& client) {
    using request::create_topic;
    KafkaCaller& caller = dial();
    const auto outcome = [&caller](const Request& request) {
      return ask(caller, request).topic().status();
    };
    EXPECT_EQ(outcome(create_topic("a/b")), Status::invalid_topic);
    EXPECT_EQ(outcome(create_topic("a.b", 0)), Status::invalid_partitions);
    EXPECT_EQ(outcome(create_topic("a.b", 1, 4)), Status::invalid_replication_factor);
    EXPECT_EQ(outcome(create_topic("log")), Status::topic_already_exists);
    EXPECT_EQ(outcome(create_topic("a.b").with("validate_only", true)), Status::none);
    EXPECT_EQ(outcome(create_topic("a.b", 2, 2,
                                   {{"retention.ms", "5000"}, {"retention.bytes", "1000000"}})),
              Status::none);
    const StreamOptions made = client.stream("a.b").value().options;
    EXPECT_THAT(made.bindings, ElementsAre("a/b"));
    EXPECT_EQ(made.retention, 5s);
    EXPECT_EQ(made.max_bytes, 2'000'000);
    for (const Status status : {Status::none, Status::unknown_topic_or_partition})
      EXPECT_EQ(outcome(request::delete_topic("a.b")), status);
    const Request by_id{Api::delete_topics, {{"topics", {{"id", describe_topic(caller)["id"]}}}}};
    for (const Status status : {Status::none, Status::unknown_topic_id})
      EXPECT_EQ(outcome(by_id), status);
    EXPECT_EQ(client.create_stream({"$kafka", {"a"}}).error().code, ErrorCode::invalid_argument);
  });
}

TEST_F(Kafka, ATopicIsMadeOnFirstUseIfTheClientAsksForThat) {
  run([this](Client& client) {
    KafkaCaller& caller = dial();
    EXPECT_EQ(describe_topic(caller, "a.b").status(), Status::unknown_topic_or_partition);
    const Value made = ask(caller, request::metadata("a.b").with("create", true)).topic();
    EXPECT_EQ(made.status(), Status::none);
    EXPECT_EQ(made["partitions"].size(), 1);
    EXPECT_EQ(produce(caller, pack({{"a"}}), "a.b")["offset"], 0);
    EXPECT_THAT(client.stream("a.b").value().options.bindings, ElementsAre("a/b"));
    // A version without the flag always asks.
    EXPECT_EQ(ask(caller, request::metadata("old"), 3).topic().status(), Status::none);
    EXPECT_EQ(ask(caller, request::metadata("a/b"), 3).topic().status(), Status::invalid_topic);
  });
}

TEST_F(Kafka, NoTopicIsMadeOnUseIfTheNodeIsToldNotTo) {
  config.creates_topics = false;
  run([this](Client& client) {
    EXPECT_EQ(ask(dial(), request::metadata("new").with("create", true)).topic().status(),
              Status::unknown_topic_or_partition);
    EXPECT_FALSE(client.stream("new"));
  });
}

TEST_F(Kafka, PartitionsAreAddedButNeverTakenAway) {
  run([this](Client&) {
    KafkaCaller& caller = dial();
    const Request three = request::create_partitions("log", 3);
    const auto outcome = [&caller](const Request& request) {
      return ask(caller, request).topic().status();
    };
    produce(caller, pack({{"a"}}));
    EXPECT_EQ(outcome(three.with("validate_only", true)), Status::none);
    EXPECT_EQ(describe_topic(caller)["partitions"].size(), 1);
    EXPECT_EQ(outcome(three), Status::none);
    EXPECT_EQ(describe_topic(caller)["partitions"].size(), 3);
    EXPECT_EQ(ask(caller, request::produce({"log", 2}, pack({{"b"}}))).partition()["offset"], 0);
    EXPECT_EQ(notes_in(fetch(caller, 0)).size(), 1);
    for (const std::int32_t count : {2, 3, 1 << 20})
      EXPECT_EQ(outcome(request::create_partitions("log", count)), Status::invalid_partitions);
    EXPECT_EQ(outcome(request::create_partitions("none", 2)), Status::unknown_topic_or_partition);
  });
}

TEST_F(Kafka, TransactionsAreRefused) {
  run([this](Client&) {
    KafkaCaller& caller = dial();
    constexpr Status kRefused = Status::transactional_id_authorization_failed;
    EXPECT_EQ(ask(caller, request::find_coordinator("t").with("kind", 1), 3).status(), kRefused);
    EXPECT_EQ(ask(caller, {Api::init_producer_id, {{"transaction", "t"}}}).status(), kRefused);
    const Request sent = request::produce({"log"}, pack({{"a"}})).with("transaction", "t");
    EXPECT_EQ(ask(caller, sent).partition().status(), kRefused);
  });
}

}  // namespace
}  // namespace weir::test
