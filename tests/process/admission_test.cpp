// Which nodes get into a cluster that has users.

#include <fmt/core.h>

#include <csignal>
#include <filesystem>

#include "tests/process/guarded.h"

namespace weir::test {
namespace {

namespace fs = std::filesystem;

bool has_catalog(const std::string& directory) { return fs::exists(directory + "/catalog"); }

void spoil(const std::string& path) {
  std::string bytes = read_file(path);
  bytes.at(bytes.size() / 2) ^= 1;
  write_file(path, bytes);
}

class Admission : public Guarded {
 protected:
  explicit Admission(std::size_t size = 1) : Guarded(size) {}

  /// With so many nodes, all of which answer and have the replicas that they should.
  void await_whole(std::size_t nodes) {
    ASSERT_TRUE(eventually([&] {
      const Result<ClusterStatus> status = root->status();
      return status && status->settled && status->nodes.size() == nodes &&
             std::ranges::all_of(status->nodes, [](const NodeStatus& node) {
               return node.reachable && node.state == NodeState::active;
             });
    }));
  }

  /// Waits for the refusal that says what to do, and does that.
  void admit(std::size_t node) {
    const std::string address = cluster.port(node).address();
    cluster.process(node).await(fmt::format("`weir node add {} {}`", node, address));
    EXPECT_FALSE(has_catalog(cluster.data(node)));
    const Finished added = as_root({"node", "add", std::to_string(node), address});
    ASSERT_EQ(added.status, 0) << added;
    cluster.process(node).await("is part of cluster");
  }
};

TEST_F(Admission, ANodeGetsNothingUntilAnAdministratorAdmitsIt) {
  const std::size_t node = cluster.join();
  cluster.process(1).await("that are not admitted");
  expect_refusal(cluster.run({"node", "add", "2", cluster.port(node).address()}), 1, "user");
  EXPECT_EQ(must(root->status()).nodes.size(), 1U);
  admit(node);
  await_whole(2);
}

TEST_F(Admission, ANodeMayBeStartedWhileItsAdministratorWaits) {
  const ReservedPort port;
  const Scratch directory;
  const auto adding = spawn_as_root({"node", "add", "2", port.address(), "--timeout", "100s"});
  ASSERT_TRUE(eventually([&] { return must(root->status()).nodes.size() == 2; }));
  const Child node(weir_command({"serve", "--data", directory / "n", "--node", "2", "--listen",
                                 port.address(), "--join", cluster.port(1).address()}));
  EXPECT_EQ(adding->wait(), 0) << adding->err();
  await_whole(2);
}

TEST_F(Admission, AnAdmittedNodeComesBackAtAnotherAddress) {
  const std::size_t node = cluster.join();
  admit(node);
  await_whole(2);
  cluster.stop({node}, SIGKILL);
  const ReservedPort port;
  const Child moved(weir_command({"serve", "--data", cluster.data(node), "--node", "2", "--listen",
                                  port.address(), "--join", cluster.port(1).address()}));
  cluster.process(1).await("linked to node 2 at " + port.address());
  await_whole(2);
}

TEST(NewNode, TakesNoCatalogFromAStrangerWhoDialsIt) {
  const ReservedPort port;
  const ReservedPort silent;
  const Scratch directory;
  Child node(weir_command({"serve", "--data", directory / "n", "--node", "2", "--listen",
                           port.address(), "--join", silent.address()}));
  node.await("is ready");
  Cluster stranger;
  stranger.ok({"node", "add", "2", port.address(), "--no-wait"});
  stranger.process(1).await("trusts only the nodes that answer at its --join or --peers");
  EXPECT_FALSE(has_catalog(directory / "n"));
}

TEST(FirstUser, IsNotAddedBehindTheBackOfANode) {
  Cluster cluster(3);
  cluster.ok({"stream", "create", "log", "--bind", "t"});
  cluster.stop({3}, SIGKILL);
  const Words add{"user", "add", "root", "--admin", "--no-password"};
  EXPECT_EQ(cluster.run(add + Words{"--timeout", "2s"}).status, 1);
  cluster.ok({"stream", "list"});
  cluster.start(3);
  cluster.ok(add);
  expect_refusal(cluster.run({"stream", "list"}), 1, "user");
}

class AdmissionOfThree : public Admission {
 protected:
  AdmissionOfThree() : Admission(3) { await_whole(3); }
};

TEST_F(AdmissionOfThree, AnEmptyNodeAtADeadOnesAddressIsAStrangerUntilItIsAdmitted) {
  cluster.stop({3}, SIGKILL);
  fs::remove_all(cluster.data(3));
  cluster.start(3);
  for (const std::size_t node : {1, 2}) cluster.process(node).await("not admitted this node 3");
  admit(3);
  await_whole(3);
}

TEST_F(AdmissionOfThree, ANodeNeedsNoAdministratorAfterDamageToAnyOneFile) {
  for (const char* file : {"key", "key-copy", "identity", "catalog"}) {
    SCOPED_TRACE(file);
    cluster.stop({3}, SIGTERM);
    spoil(cluster.data(3) + "/" + file);
    cluster.start(3);
    cluster.process(3).await("linked to node 1");
    await_whole(3);
    EXPECT_TRUE(eventually([&] { return has_catalog(cluster.data(3)); }));
  }
  cluster.stop({3}, SIGTERM);
  fs::remove(cluster.data(3) + "/key");
  cluster.start(3);
  cluster.process(3).await("linked to node 1");
}

TEST_F(AdmissionOfThree, ARemovedNodeLearnsOfItsRemovalAndOfNothingElse) {
  cluster.stop({3}, SIGKILL);
  ASSERT_TRUE(root->remove_node(NodeId(3)));
  ASSERT_TRUE(eventually([&] { return must(root->status()).nodes.size() == 2; }));
  const std::string before = read_file(cluster.data(3) + "/catalog");
  const Finished former = cluster.run(cluster.serve_arguments(3, cluster.data(3)));
  EXPECT_EQ(former.status, 0);
  EXPECT_THAT(former.err, ::testing::HasSubstr("node 3 has been removed"));
  EXPECT_EQ(read_file(cluster.data(3) + "/catalog"), before);
}

TEST_F(AdmissionOfThree, ANodeFindsItsWayBackThoughAllThatItKnewHaveBeenReplaced) {
  ASSERT_TRUE(root->publish({.topic = "t", .payload = "kept"}).get());
  cluster.stop({3}, SIGTERM);
  admit(cluster.join());
  admit(cluster.join());
  for (const std::size_t node : {1, 2}) {
    ASSERT_TRUE(root->remove_node(NodeId(node)));
    EXPECT_EQ(cluster.await_end(node).status, 0);
  }
  cluster.start(3);
  cluster.process(3).await("linked to node 4");
  await_whole(3);
  EXPECT_EQ(read_partition(*root, "log", 0).at(0).message.payload, "kept");
}

TEST(RemovedNode, GetsNowhereWithItsCertificate) {
  const Authority authority;
  Cluster cluster(3, {}, &authority);
  cluster.ok({"stream", "create", "log", "--bind", "t"});
  cluster.ok({"node", "remove", "2"});
  EXPECT_EQ(cluster.await_end(2).status, 0);
  const Words certificate = tls_flags(authority.files("node-2"));
  const auto expect_refused = [&](const Words& command) {
    Child client(weir_command(command + certificate +
                              Words{"--user", "node-2", "--server", cluster.port(1).address()}));
    expect_refusal(finish(client), 1, "node-2");
  };
  expect_refused({"read", "log"});
  cluster.ok({"user", "add", "root", "--admin", "--no-password"});
  expect_refused({"read", "log"});
  expect_refused({"user", "add", "intruder", "--admin", "--no-password"});

  const Scratch directory;
  const Finished peer = cluster.run(cluster.serve_arguments(2, directory / "n"));
  EXPECT_THAT(peer.err, ::testing::HasSubstr("node 2 has been removed"));
  EXPECT_FALSE(has_catalog(directory / "n"));
}

TEST(Certificate, AdmitsANodeThatWasNotRemoved) {
  const Authority authority;
  Cluster cluster(1, {}, &authority);
  cluster.ok({"user", "add", "root", "--admin", "--no-password"});
  cluster.process(cluster.join()).await("is part of cluster");
}

}  // namespace
}  // namespace weir::test
