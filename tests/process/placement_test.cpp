#include <csignal>
#include <map>

#include "tests/process/messaging.h"

namespace weir::test {
namespace {

using Placement = MessagingOnThreeNodes;

TEST_F(Placement, AnUpdateChangesTheNumberOfReplicasOfEachKind) {
  create_queue("q", {"--replicas", "1"});
  cluster.ok({"stream", "create", "s", "--bind", "q", "--replicas", "1"});
  cluster.ok({"state", "create", "k", "--program", "kv"});
  cluster.ok({"publish", "q", "kept"});
  for (const auto& [kind, name] : {std::pair{"queue", "q"}, {"stream", "s"}, {"state", "k"}}) {
    cluster.ok({kind, "update", name, "--replicas", "2"});
  }
  EXPECT_TRUE(eventually([&] {
    return std::ranges::all_of(must(client.status()).partitions, [](const PartitionStatus& status) {
      return status.info.replicas.size() == 2 && !status.info.handoff;
    });
  }));
  EXPECT_EQ(cluster.ok({"take", "q"}), "kept\n");
  EXPECT_EQ(cluster.ok({"read", "s"}), "kept\n");
}

TEST_F(Placement, ReplicasGoToDifferentZones) {
  const std::map<std::size_t, std::string> zones{{1, "east"}, {2, "east"}, {3, "west"}};
  cluster.stop({1, 2, 3}, SIGTERM);
  for (const auto& [node, zone] : zones) cluster.start(node, {"--zone", zone});
  ASSERT_TRUE(eventually([&] {
    const Result<ClusterStatus> status = client.status();
    return status && std::ranges::all_of(status->nodes, [&](const NodeStatus& node) {
             return node.reachable && node.zone == zones.at(node.id.value);
           });
  }));
  const nlohmann::json stream =
      ask({"stream", "create", "s", "--bind", "t", "--partitions", "6", "--replicas", "2"});
  ASSERT_EQ(stream["partitions"].size(), 6U);
  for (const nlohmann::json& partition : stream["partitions"]) {
    EXPECT_NE(zones.at(partition["replicas"][0]), zones.at(partition["replicas"][1])) << partition;
  }
}

using Reserve = Messaging;

TEST_F(Reserve, BelowItWritesAreRefusedWhileReadingDrainingAndDeletingGoOn) {
  cluster.ok({"stream", "create", "log", "--bind", "jobs"});
  create_queue("jobs");
  publish_lines("jobs", "a\nb\n");
  cluster.stop({1}, SIGTERM);
  cluster.start(1, {"--reserve", "8000TiB"});
  ASSERT_TRUE(eventually([&] { return cluster.log(1).find("reserve") != std::string::npos; }));
  EXPECT_EQ(cluster.ok({"read", "log"}), "a\nb\n");
  expect_refusal(cluster.run({"publish", "jobs", "refused", "--timeout", "1s"}), 1, "disk");
  EXPECT_EQ(cluster.ok({"take", "jobs"}), "a\n");
  EXPECT_EQ(ask({"queue", "purge", "jobs"})["purged"], 1);
  cluster.ok({"queue", "delete", "jobs"});

  cluster.stop({1}, SIGTERM);
  cluster.start(1);
  cluster.ok({"publish", "jobs", "c"});
  EXPECT_EQ(cluster.ok({"read", "log"}), "a\nb\nc\n");
}

}  // namespace
}  // namespace weir::test
