#include <csignal>
#include <set>

#include "tests/process/messaging.h"

namespace weir::test {
namespace {

using namespace std::chrono_literals;
using nlohmann::json;
using ::testing::HasSubstr;

using Queues = Messaging;

TEST_F(Queues, AreCreatedListedDescribedUpdatedAndDeleted) {
  const json created =
      ask({"queue", "create", "jobs", "--bind", "a/+", "--bind", "b", "--ack-timeout", "90s",
           "--max-deliveries", "5", "--max-messages", "100", "--when-full", "drop-oldest"});
  EXPECT_EQ(created, json::parse(R"({
    "name": "jobs", "bindings": ["a/+", "b"], "ack_timeout": "90s", "max_deliveries": 5,
    "max_messages": 100, "when_full": "drop-oldest", "replicas": 1, "receipt_window": null,
    "receipt_capacity": null, "ordered": false, "segment_bytes": 16777216,
    "counts": {"ready": 0, "leased": 0, "delayed": 0, "parked": 0, "acknowledged": 0,
               "dead_lettered": 0, "dropped": 0, "purged": 0},
    "partitions": [{"partition": 0, "epoch": 1, "replicas": [1], "lost": [], "handoff": null}]})"));
  EXPECT_EQ(ask({"queue", "list"})["queues"], json::array({created}));
  EXPECT_EQ(ask({"stream", "list"})["streams"].size(), 0U);
  EXPECT_EQ(ask({"status"})["partitions"].at(0)["name"], "jobs");

  EXPECT_EQ(ask({"queue", "update", "jobs", "--max-messages", "none", "--bind", "c"}),
            json::parse(R"({"name": "jobs", "behind": []})"));
  cluster.ok({"publish", "c", "x"});
  json expected = created;
  expected["max_messages"] = nullptr;
  expected["bindings"] = {"c"};
  expected["counts"]["ready"] = 1;
  EXPECT_EQ(ask({"queue", "info", "jobs"}), expected);
  EXPECT_THAT(cluster.ok({"queue", "info", "jobs"}), ::testing::ContainsRegex("READY.*\n1  "));

  cluster.ok({"queue", "delete", "jobs"});
  expect_refusal(cluster.run({"queue", "info", "jobs"}), 1, "jobs");
}

TEST_F(Queues, PeekLeasesNothingAndPurgeSparesWhatAWorkerHas) {
  create_queue("jobs");
  publish_lines("jobs", numbered_lines(20));
  EXPECT_EQ(cluster.ok({"queue", "peek", "jobs"}), numbered_lines(10));
  EXPECT_EQ(ask({"queue", "peek", "jobs", "--count", "1"})["deliveries"], 0);

  Worker worker = must(client.worker({.queue = "jobs"}));
  const Delivery held = must(worker.take().get()).at(0);
  EXPECT_EQ(held.deliveries, 1U);
  EXPECT_EQ(cluster.ok({"queue", "peek", "jobs", "--count", "2"}), "1\n2\n");
  EXPECT_EQ(ask({"queue", "purge", "jobs"}), json({{"name", "jobs"}, {"purged", 19}}));
  EXPECT_EQ(cluster.ok({"queue", "peek", "jobs"}), "");
  EXPECT_TRUE(worker.ack(held).get());
  await_counts("jobs", {.acknowledged = 1, .purged = 19});
}

TEST_F(Queues, AFullOneRefusesAtOnceWhileOtherDestinationsStore) {
  create_queue("jobs", {"--max-messages", "2"});
  cluster.ok({"stream", "create", "log", "--bind", "jobs"});
  publish_lines("jobs", "a\nb\n");
  const Words third{"publish", "jobs", "c", "--id", "c", "--timeout", "1h"};
  const Finished refused = cluster.run(third);
  expect_refusal(refused, 1, "jobs/0 refused the message");
  EXPECT_THAT(refused.err, HasSubstr("full"));
  EXPECT_THAT(refused.err, HasSubstr("log/0 stored the message"));

  EXPECT_EQ(cluster.ok({"take", "jobs"}), "a\n");
  cluster.ok(third);
  EXPECT_EQ(cluster.ok({"queue", "peek", "jobs"}), "b\nc\n");
  EXPECT_EQ(cluster.ok({"read", "log"}), "a\nb\nc\n");
}

TEST_F(Queues, OneBatchIsCutExactlyAtTheLimit) {
  create_queue("jobs", {"--max-messages", "7"});
  EXPECT_EQ(cluster.run({"publish", "jobs", "--lines"}, numbered_lines(50)).status, 1);
  EXPECT_EQ(cluster.ok({"queue", "peek", "jobs"}), numbered_lines(7));
}

TEST_F(Queues, AFullOneCanDropItsOldestInstead) {
  create_queue("jobs", {"--max-messages", "3", "--when-full", "drop-oldest"});
  publish_lines("jobs", numbered_lines(10));
  EXPECT_EQ(cluster.ok({"take", "jobs", "--count", "3"}), "7\n8\n9\n");
  await_counts("jobs", {.acknowledged = 3, .dropped = 7});
}

TEST_F(Queues, ATimedOutDeliveryIsSupersededByTheNext) {
  create_queue("jobs", {"--ack-timeout", "200ms"});
  cluster.ok({"publish", "jobs", "slow"});
  Worker slow = must(client.worker({.queue = "jobs"}));
  const Delivery first = must(slow.take().get()).at(0);
  EXPECT_EQ(ask({"take", "jobs"})["deliveries"], 2);
  EXPECT_EQ(slow.ack(first).get().error().code, ErrorCode::superseded);
  EXPECT_EQ(slow.extend(first).get().error().code, ErrorCode::superseded);
}

TEST_F(Queues, ALateAcknowledgementCountsUntilTheNextDelivery) {
  create_queue("jobs", {"--ack-timeout", "200ms"});
  cluster.ok({"publish", "jobs", "slow"});
  Worker slow = must(client.worker({.queue = "jobs"}));
  const Delivery delivery = must(slow.take().get()).at(0);
  await_counts("jobs", {.ready = 1});
  EXPECT_TRUE(slow.ack(delivery).get());
  await_counts("jobs", {.acknowledged = 1});
}

TEST_F(Queues, ADeliveryOfADeletedQueueSettlesNothingInItsNamesake) {
  std::vector<Delivery> taken;
  for (const char* payload : {"old", "new"}) {
    must(client.create_queue({.name = "q", .bindings = {"t"}}));
    must(client.publish({.topic = "t", .payload = payload}).get());
    Worker worker = must(client.worker({.queue = "q"}));
    taken.push_back(must(worker.take().get()).at(0));
    EXPECT_EQ(worker.extend(taken.front()).get().has_value(), taken.size() == 1);
    cluster.ok({"queue", "delete", "q"});
  }
}

TEST_F(Queues, ADelayedMessageLetsLaterOnesPassAndThenReturns) {
  create_queue("jobs");
  publish_lines("jobs", "late\nsoon\nnow\n");
  Worker worker = must(client.worker({.queue = "jobs", .prefetch = 2}));
  const std::vector<Delivery> held = must(worker.take(5).get());
  ASSERT_EQ(held.size(), 2U);
  EXPECT_TRUE(worker.nack(held[0], 1h).get());
  EXPECT_TRUE(worker.nack(held[1], 200ms).get());
  await_counts("jobs", {.ready = 2, .delayed = 1});
  EXPECT_EQ(cluster.ok({"take", "jobs", "--follow", "--wait", "0"}), "soon\nnow\n");
}

TEST_F(Queues, ADeadLetterIsParkedUntilSomethingIsBoundToItsTopic) {
  create_queue("jobs", {"--max-deliveries", "2"});
  cluster.ok({"stream", "create", "all", "--bind", "#"});
  cluster.ok({"publish", "jobs", "poison", "--key", "k", "--header", "h=v"});
  EXPECT_EQ(cluster.run({"take", "jobs", "--count", "2", "--exec", "false"}).status, 1);
  await_counts("jobs", {.parked = 1});
  cluster.stop({1}, SIGKILL);
  cluster.start(1);
  await_counts("jobs", {.parked = 1});
  EXPECT_EQ(cluster.ok({"read", "all"}), "poison\n");

  cluster.ok({"bind", "all", "$dead/+"});
  await_counts("jobs", {.dead_lettered = 1});
  const json letter = ask({"read", "all", "--from", "1"});
  EXPECT_EQ(letter["topic"], "$dead/jobs");
  EXPECT_EQ(letter["payload"], "poison");
  EXPECT_EQ(letter["key"], "k");
  EXPECT_EQ(letter["headers"], json::parse(R"([{"name": "h", "value": "v"},
      {"name": "weir-topic", "value": "jobs"}, {"name": "weir-deliveries", "value": "2"}])"));
}

TEST_F(Queues, ADeadLetterThatDiesAgainHasItsHeadersReplaced) {
  create_queue("a", {"--max-deliveries", "1", "--bind", "$dead/b"});
  create_queue("b", {"--max-deliveries", "2", "--bind", "$dead/a"});
  cluster.ok({"publish", "a", "poison", "--header", "weir-topic=stale", "--header", "h=v"});
  for (const std::string queue : {"a", "b", "b", "a", "b", "b"}) {
    EXPECT_EQ(cluster.run({"take", queue, "--exec", "false"}).status, 1);
  }
  const json letter = ask({"take", "a"});
  EXPECT_EQ(letter["topic"], "$dead/b");
  EXPECT_EQ(letter["headers"], json::parse(R"([{"name": "h", "value": "v"},
      {"name": "weir-topic", "value": "a"}, {"name": "weir-deliveries", "value": "2"}])"));
}

TEST_F(Queues, ADrainedBacklogGivesItsDiskBackAndStaysGone) {
  constexpr std::size_t kBacklog = 50'000;
  create_queue("jobs", {"--segment-bytes", "64KiB"});
  publish_lines("jobs", numbered_lines(kBacklog));
  ASSERT_TRUE(eventually([&] { return segment_bytes_in(cluster.data(1)) > 256 << 10; }));
  EXPECT_TRUE(cluster.ok({"take", "jobs", "--count", std::to_string(kBacklog)}) ==
              numbered_lines(kBacklog));
  EXPECT_TRUE(eventually([&] { return segment_bytes_in(cluster.data(1)) < 256 << 10; }));
  cluster.stop({1}, SIGKILL);
  cluster.start(1);
  await_counts("jobs", {.acknowledged = kBacklog});
  EXPECT_EQ(ask({"publish", "jobs", "next"})["destinations"][0]["offset"], kBacklog);
}

class ReplicatedQueues : public MessagingOnThreeNodes {
 protected:
  /// Holds three deliveries through `fault`, which must neither end them nor let them out twice.
  void expect_leases_to_survive(const std::function<void()>& fault) {
    create_queue("jobs", {"--ack-timeout", "1h"});
    publish_lines("jobs", numbered_lines(5));
    Worker worker = must(client.worker({.queue = "jobs", .prefetch = 3}));
    const std::vector<Delivery> held = must(worker.take(3).get());
    ASSERT_EQ(held.size(), 3U);
    EXPECT_TRUE(worker.ack(held[0]).get());

    fault();
    EXPECT_TRUE(worker.extend(held[1]).get());
    EXPECT_EQ(cluster.ok({"take", "jobs", "--follow", "--wait", "0"}), "3\n4\n");
    EXPECT_TRUE(worker.ack(held[1]).get());
    EXPECT_TRUE(worker.close());
    const json again = ask({"take", "jobs"});
    EXPECT_EQ(again["payload"], "2");
    EXPECT_EQ(again["deliveries"], 2);
    await_counts("jobs", {.acknowledged = 5});
  }
};

TEST_F(ReplicatedQueues, LeasesSurviveTheDeathOfTheLeader) {
  expect_leases_to_survive([&] { cluster.stop({leader_of("jobs")}, SIGKILL); });
}

TEST_F(ReplicatedQueues, LeasesSurviveAHandoff) {
  expect_leases_to_survive([&] {
    const std::string other = std::to_string((leader_of("jobs") % 3) + 1);
    EXPECT_THAT(cluster.ok({"handoff", "jobs", "0", "--to", other}), HasSubstr("at epoch 2"));
  });
}

TEST_F(ReplicatedQueues, WorkersFinishEveryJobThroughKillsAndHandoffs) {
  constexpr std::size_t kPerStep = 1000;
  create_queue("jobs");
  const Words take{"take", "jobs", "--follow", "--prefetch", "20", "--json"};
  const std::array workers{cluster.spawn(take), cluster.spawn(take)};
  const auto producer = cluster.spawn({"publish", "jobs", "--lines"});
  std::size_t sent = 0;
  const auto keep_busy = [&] {
    producer->send(numbered_lines(kPerStep, sent));
    ASSERT_TRUE(eventually([&] { return must(client.queue_counts("jobs")).acknowledged > sent; }));
    sent += kPerStep;
  };
  keep_busy();
  const std::size_t leader = leader_of("jobs");
  cluster.stop({leader}, SIGKILL);
  keep_busy();
  cluster.start(leader);
  for (const char* nodes : {"2", "1,2,3"}) {
    keep_busy();
    cluster.ok({"handoff", "jobs", "0", "--to", nodes});
  }
  EXPECT_EQ(producer->wait(), 0);
  await_counts("jobs", {.acknowledged = sent});

  std::set<std::string> payloads;
  std::set<std::pair<int, int>> deliveries;
  for (const auto& worker : workers) {
    worker->signal(SIGTERM);
    EXPECT_EQ(worker->wait(), 0) << worker->err();
    for (const json& job : objects(worker->out())) {
      payloads.insert(job["payload"]);
      EXPECT_TRUE(deliveries.emplace(job["offset"], job["deliveries"]).second) << job;
    }
  }
  EXPECT_EQ(payloads.size(), sent);
}

TEST_F(ReplicatedQueues, DeadLettersArriveOnceThoughNodesDieAsTheyMove) {
  constexpr std::size_t kLetters = 5000;
  create_queue("jobs", {"--max-deliveries", "1"});
  publish_lines("jobs", numbered_lines(kLetters));
  cluster.ok({"take", "jobs", "--no-ack", "--count", std::to_string(kLetters)});
  await_counts("jobs", {.parked = kLetters});
  const std::size_t leader = leader_of("jobs");
  ASSERT_TRUE(client.create_stream({.name = "dead", .bindings = {"$dead/jobs"}}));
  must(client.fetch({.stream = "dead", .wait = 60s}).get());
  cluster.stop({leader}, SIGKILL);
  cluster.start(leader);
  cluster.stop({1, 2, 3}, SIGKILL);
  for (const std::size_t node : {1, 2, 3}) cluster.start(node);

  await_counts("jobs", {.dead_lettered = kLetters});
  const Words letters = lines_of(cluster.ok({"read", "dead"}));
  EXPECT_EQ(letters.size(), kLetters);
  EXPECT_EQ(std::set(letters.begin(), letters.end()).size(), kLetters);
}

TEST_F(ReplicatedQueues, WithoutAQuorumInfoStillShowsTheSettings) {
  create_queue("jobs");
  cluster.ok({"stream", "create", "log", "--bind", "t"});
  cluster.stop({2, 3}, SIGKILL);
  const Finished queue = cluster.run({"queue", "info", "jobs", "--json", "--timeout", "1s"});
  EXPECT_THAT(queue.out, HasSubstr(R"("counts":null)")) << queue;
  EXPECT_THAT(queue.err, HasSubstr("counts of 'jobs' are unknown"));
  const Finished stream = cluster.run({"stream", "info", "log", "--json", "--timeout", "1s"});
  EXPECT_THAT(stream.out, HasSubstr(R"("next":null)")) << stream;
}

TEST_F(ReplicatedQueues, AHandoffToADeadNodeCanBeAborted) {
  create_queue("jobs");
  cluster.ok({"publish", "jobs", "kept"});
  cluster.stop({3}, SIGKILL);
  must(client.begin_handoff("jobs", 0, {NodeId(3)}));
  EXPECT_THAT(cluster.ok({"handoff", "jobs", "0", "--abort"}), HasSubstr("at epoch 1"));
  EXPECT_EQ(cluster.ok({"take", "jobs"}), "kept\n");
}

}  // namespace
}  // namespace weir::test
