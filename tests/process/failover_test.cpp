#include <fmt/core.h>
#include <gmock/gmock.h>

#include <chrono>
#include <csignal>
#include <set>
#include <thread>

#include "tests/process/cluster.h"
#include "tests/process/publisher.h"

namespace weir::test {
namespace {

using ::testing::HasSubstr;

TEST(Failover, AcknowledgedMessagesSurviveKillsAndHandoffsOnceAndInOrder) {
  Cluster cluster(3);
  cluster.ok({"stream", "create", "numbers", "--bind", "n", "--partitions", "2", "--segment-bytes",
              "64KiB"});
  Publisher publisher(cluster.client_options());
  const auto kill_all_and_restart = [&] {
    cluster.stop({1, 2, 3}, SIGKILL);
    for (const std::size_t node : {1, 2, 3}) cluster.start(node);
  };
  publisher.await_progress();

  for (const std::size_t node : {1, 2, 3}) {
    EXPECT_EQ(cluster.stop({node}, SIGKILL), 128 + SIGKILL);
    publisher.await_progress();
    cluster.start(node);
    publisher.await_progress();
  }
  EXPECT_THAT(cluster.ok({"handoff", "numbers", "0", "--to", "2"}), HasSubstr("at epoch 2"));
  publisher.await_progress();
  kill_all_and_restart();
  publisher.await_progress();
  EXPECT_THAT(cluster.ok({"handoff", "numbers", "0", "--to", "1,2,3"}), HasSubstr("at epoch 3"));
  // Node 2 was the only owner, so now the others must have everything.
  cluster.stop({2}, SIGKILL);
  publisher.await_progress();
  cluster.start(2);
  const std::vector<Copy> copies = publisher.finish();
  kill_all_and_restart();

  Client reader = connect(cluster.client_options());
  expect_stored(reader, copies);
  std::set<Epoch> epochs;
  for (const Copy& copy : copies) epochs.insert(std::get<Stored>(copy.outcome).epoch);
  EXPECT_EQ(epochs.size(), 3U);
}

TEST(Failover, PublishingLinesCarriesOnThroughTheLossOfEachNode) {
  Cluster cluster(3);
  cluster.ok({"stream", "create", "numbers", "--bind", "n"});
  const auto publisher = cluster.spawn({"publish", "n", "--lines", "--timeout", "90s"});
  std::string sent;
  for (const std::size_t node : {1, 2, 3}) {
    std::string lines;
    for (int i = 0; i < 2000; ++i) lines += fmt::format("{}.{}\n", node, i);
    publisher->send(lines);
    sent += lines;
    cluster.stop({node}, SIGKILL);
    publisher->await(fmt::format("offset {} ", (node * 2000) - 1));
    cluster.start(node);
  }
  const Finished finished = finish(*publisher);
  ASSERT_EQ(finished.status, 0) << finished;
  EXPECT_EQ(lines_of(finished.out).size(), 6000U);
  EXPECT_TRUE(cluster.ok({"read", "numbers"}) == sent);
}

TEST(Failover, AnIdlePartitionReplacesALeaderThatHangsThoughNobodyWrites) {
  Cluster cluster(3);
  cluster.ok({"stream", "create", "numbers", "--bind", "n"});
  cluster.ok({"publish", "n", "one"});
  Client client = connect(cluster.client_options());
  const auto leader = [&client] {
    const Result<ClusterStatus> status = client.status();
    return status ? status->partitions.at(0).leader.value_or(NodeId()) : NodeId();
  };
  // Long enough for quiescence to begin.
  std::this_thread::sleep_for(std::chrono::seconds(1));
  NodeId first;
  ASSERT_TRUE(eventually([&] { return (first = leader()) != NodeId(); }));

  // Its connections stay open, so only its silence tells.
  cluster.process(first.value).signal(SIGSTOP);
  EXPECT_TRUE(eventually([&] {
    const NodeId next = leader();
    return next != NodeId() && next != first;
  }));
  cluster.process(first.value).signal(SIGCONT);
  cluster.ok({"publish", "n", "two"});
  EXPECT_EQ(cluster.ok({"read", "numbers"}), "one\ntwo\n");
}

TEST(Failover, NothingIsAcknowledgedWithoutAQuorum) {
  Cluster cluster(3);
  cluster.ok({"stream", "create", "numbers", "--bind", "n"});
  cluster.stop({2, 3}, SIGKILL);
  const Finished alone = cluster.run({"publish", "n", "one", "--id", "a", "--timeout", "2s"});
  EXPECT_EQ(alone.status, 1) << alone;
  EXPECT_EQ(alone.out, "");
  EXPECT_THAT(cluster.ok({"status"}), HasSubstr("unreachable"));

  // The id settles whatever became of the first try.
  cluster.start(2);
  cluster.ok({"publish", "n", "one", "--id", "a"});
  EXPECT_EQ(cluster.ok({"read", "numbers"}), "one\n");
}

}  // namespace
}  // namespace weir::test
