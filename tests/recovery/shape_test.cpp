// Where replicas are, and how nodes find one another, as a cluster grows and its nodes fail.

#include <csignal>

#include "tests/recovery/nodes.h"

namespace weir::test {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::Not;

/// One node, with data, that two more have joined.
class Grown : public Nodes {
 protected:
  Grown() : Nodes(1) {
    create_stream("s");
    create_stream("single", {"--replicas", "1"});
    publish("s", 3);
    cluster.join();
    cluster.join();
    EXPECT_TRUE(eventually([this] { return await_settled().nodes.size() == 3; }));
  }
};

TEST_F(Grown, DefaultReplicasGrowWithTheCluster) {
  const ClusterStatus status = await_settled();
  EXPECT_EQ(status.partitions.at(0).info.replicas.size(), 3U);
  EXPECT_EQ(status.partitions.at(1).info.replicas.size(), 1U) << "its number was chosen";
  EXPECT_THAT(status.warnings, ::testing::IsEmpty());
  EXPECT_EQ(must(client.stream("s")).options.replicas, 3U);
  cluster.stop({1}, SIGKILL);
  expect_all_published("s");
}

TEST_F(Grown, TheFounderRejoinsOnAnEmptyDirectory) {
  cluster.ok({"stream", "delete", "single"});
  const std::uint64_t id = await_settled().cluster_id;
  cluster.stop({1}, SIGKILL);
  std::filesystem::remove_all(cluster.data(1));
  cluster.start(1);
  await_log(1, "will rebuild it");
  await_settled();
  Client newcomer = connect({.servers = {cluster.port(1).address()}});
  EXPECT_EQ(must(newcomer.status()).cluster_id, id);
  cluster.stop({2}, SIGKILL);
  expect_all_published("s");
}

TEST_F(Grown, AFounderThatHasStoredSomethingElseStops) {
  cluster.stop({1, 2, 3}, SIGTERM);
  std::filesystem::remove_all(cluster.data(1));
  cluster.start(1);
  create_stream("astray");
  cluster.start(2);
  const Finished ended = cluster.await_end(1);
  EXPECT_EQ(ended.status, 1);
  EXPECT_THAT(ended.err, HasSubstr("holds a cluster of its own"));
}

class FourNodes : public Nodes {
 protected:
  FourNodes() : Nodes(4, {"--replace-after", "8s"}) {}
};

TEST_F(FourNodes, NewPartitionsGoToLiveNodes) {
  await_settled();
  cluster.stop({4}, SIGKILL);
  const StreamInfo made = must(client.create_stream({"s", {"s"}, 8}));
  for (const PartitionInfo& partition : made.partitions) {
    EXPECT_THAT(partition.replicas, Not(Contains(NodeId(4))));
  }
}

TEST_F(FourNodes, ANodeThatStaysDownIsReplaced) {
  await_settled();
  create_stream("s", {"--partitions", "4"});
  await_settled();
  cluster.stop({1}, SIGKILL);
  const ClusterStatus down = must(client.status());
  EXPECT_FALSE(down.settled);
  EXPECT_THAT(down.problems, Contains(HasSubstr("node 1 is down")));
  EXPECT_TRUE(
      eventually([this] { return metric(cluster, 2, "weir_underreplicated_partitions") > 0; }));

  const ClusterStatus replaced = await_settled();
  EXPECT_EQ(replaced.nodes.front().replicas, 0U);
  for (const PartitionStatus& partition : replaced.partitions) {
    EXPECT_EQ(partition.info.replicas.size(), 3U);
  }
  await_metric(cluster, 2, "weir_underreplicated_partitions", 0);
}

TEST_F(FourNodes, ANodeThatStaysFullIsReplaced) {
  await_settled();
  create_stream("s", {"--partitions", "4"});
  cluster.stop({1}, SIGTERM);
  cluster.start(1, {"--reserve", "1000000GiB"});
  EXPECT_TRUE(eventually([this] {
    const Result<ClusterStatus> status = client.status();
    return status && status->nodes.front().replicas == 0;
  }));
}

TEST_F(ThreeNodes, OneFullDiskStopsNoWrite) {
  create_stream("s", {"--partitions", "1"});
  const std::size_t node = leader_of("s");
  cluster.stop({node}, SIGTERM);
  cluster.start(node, {"--reserve", "1000000GiB"});
  await_log(node, "below its reserve");
  publish("s", 200);
  EXPECT_THAT(must(client.status()).problems, Contains(HasSubstr("less free disk")));

  cluster.stop({node}, SIGTERM);
  cluster.start(node);
  await_settled();
  expect_all_published("s");
}

TEST_F(ThreeNodes, AFounderMayComeBackOnAnotherPort) {
  create_stream("s");
  await_settled();
  cluster.stop({3}, SIGTERM);
  const ReservedPort port;
  const Child moved(weir_command({"serve", "--data", cluster.data(3), "--node", "3", "--listen",
                                  port.address(), "--peers",
                                  "1=" + cluster.port(1).address() +
                                      ",2=" + cluster.port(2).address() + ",3=" + port.address()}));
  EXPECT_EQ(await_settled().nodes.back().address, port.address());
  cluster.stop({1}, SIGKILL);
  publish("s", 1);
  expect_all_published("s");
}

TEST_F(ThreeNodes, ANodeThatHasMissedAStreamAcknowledgesNothingWithoutIt) {
  await_settled();
  cluster.process(3).signal(SIGSTOP);
  for (const std::size_t node : {1, 2}) await_log(node, "does not answer");
  cluster.ok({"stream", "create", "s", "--bind", "s", "--server", cluster.port(1).address()});
  for (const std::size_t node : {1, 2}) cluster.process(node).signal(SIGSTOP);
  cluster.process(3).signal(SIGCONT);
  const Finished finished = cluster.run(
      {"publish", "s", "lost", "--server", cluster.port(3).address(), "--timeout", "2s"});
  for (const std::size_t node : {1, 2}) cluster.process(node).signal(SIGCONT);
  EXPECT_NE(finished.status, 0) << finished;
}

}  // namespace
}  // namespace weir::test
