#include <gmock/gmock.h>

#include <csignal>
#include <fstream>

#include "tests/process/cluster.h"
#include "tests/process/publisher.h"

namespace weir::test {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;

/// The first by name of the files whose names hold `part`, and that have something to damage.
fs::path oldest_file(const std::string& directory, std::string_view part) {
  fs::path oldest;
  for (const auto& entry : fs::directory_iterator(directory)) {
    if (entry.path().filename().string().find(part) == std::string::npos) continue;
    if (entry.file_size() > 4096 && (oldest.empty() || entry.path() < oldest)) oldest = entry;
  }
  if (oldest.empty()) throw std::runtime_error("no file to damage in " + directory);
  return oldest;
}

void flip_bit(const fs::path& path, std::size_t at) {
  std::fstream file(path, std::ios::binary | std::ios::in | std::ios::out);
  const int byte = file.seekg(static_cast<std::streamoff>(at)).get();
  file.seekp(static_cast<std::streamoff>(at)).put(static_cast<char>(byte ^ 1));
  if (!file.flush()) throw std::runtime_error("cannot damage " + path.string());
}

/// Three nodes under load. Each test ends by reading back all that was acknowledged.
class Membership : public ::testing::Test {
 protected:
  Membership() {
    cluster.ok({"stream", "create", "numbers", "--bind", "n", "--partitions", "2",
                "--segment-bytes", "8KiB"});
    publisher.emplace(cluster.client_options());
    publisher->await_progress();
  }

  void TearDown() override { expect_stored(client, publisher->finish()); }

  void await_settled() {
    ASSERT_TRUE(eventually([&] {
      const Result<ClusterStatus> status = client.status();
      return status && status->settled &&
             std::ranges::all_of(status->nodes, &NodeStatus::reachable);
    })) << cluster.ok({"status"});
  }

  /// With another node dead, every quorum needs this one.
  void expect_rebuilt(std::size_t node) {
    await_settled();
    const std::size_t other = (node % 3) + 1;
    cluster.stop({other}, SIGKILL);
    publisher->await_progress();
    cluster.start(other);
  }

  std::size_t leader() {
    std::optional<NodeId> found;
    EXPECT_TRUE(eventually(
        [&] { return (found = must(client.status()).partitions.at(0).leader).has_value(); }));
    return found.value().value;
  }

  void expect_segment_repaired(bool on_leader) {
    // Until the first segment is closed, so that the damage is in nothing that a log could redo.
    for (int i = 0; i < 5; ++i) publisher->await_progress();
    const std::size_t node = on_leader ? leader() : (leader() % 3) + 1;
    const fs::path segment = oldest_file(cluster.data(node), ".segment");
    const std::string sound = read_file(segment);
    flip_bit(segment, 2048);
    for (const StoredMessage& stored : read_partition(client, "numbers", 0)) {
      ASSERT_EQ(stored.message.payload,
                std::to_string(stored.offset.value * Publisher::kPartitions));
    }
    // A rebuilt replica has other files, so the damaged one may be gone instead.
    ASSERT_TRUE(
        eventually([&] { return !fs::exists(segment) || read_file(segment).starts_with(sound); }));
    await_settled();
    cluster.stop({node}, SIGTERM);
    EXPECT_THAT(cluster.ok({"verify", cluster.data(node)}), HasSubstr("sound"));
    cluster.start(node);
  }

  /// Damages a stopped node, which `verify` must notice, and must not once the node has run again.
  void expect_repaired_after_restart(std::string_view part, std::size_t at) {
    for (int i = 0; i < 5; ++i) publisher->await_progress();
    cluster.stop({2}, SIGTERM);
    cluster.ok({"verify", cluster.data(2)});
    const fs::path file = oldest_file(cluster.data(2), part);
    const std::string sound = read_file(file);
    flip_bit(file, at);
    const Finished before = cluster.run({"verify", cluster.data(2)});
    EXPECT_EQ(before.status, 1) << before;
    EXPECT_THAT(before.out, HasSubstr(file.filename().string()));

    cluster.start(2);
    const std::string damaged = sound.substr(0, at) + static_cast<char>(sound[at] ^ 1);
    ASSERT_TRUE(eventually([&] { return !read_file(file).starts_with(damaged); }));
    expect_rebuilt(2);
    cluster.stop({2}, SIGTERM);
    cluster.ok({"verify", cluster.data(2)});
    cluster.start(2);
  }

  Cluster cluster{3, {"--scrub-interval", "1s"}};
  Client client = connect(cluster.client_options());
  std::optional<Publisher> publisher;
};

TEST_F(Membership, ThreeNodesBecomeFiveAndTheFirstThreeAreRemoved) {
  for (const char* id : {"4", "5"}) {
    const std::size_t node = cluster.join();
    EXPECT_THAT(cluster.ok({"node", "add", id, cluster.port(node).address()}), HasSubstr("active"));
  }
  await_settled();
  for (const NodeStatus& node : must(client.status()).nodes) EXPECT_GT(node.replicas, 0U);

  EXPECT_THAT(cluster.ok({"node", "drain", "1"}), HasSubstr("drained"));
  for (const std::size_t node : {1, 2, 3}) {
    EXPECT_THAT(cluster.ok({"node", "remove", std::to_string(node)}), HasSubstr("removed"));
    const Finished removed = cluster.await_end(node);
    EXPECT_EQ(removed.status, 0) << removed;
    EXPECT_THAT(removed.err, HasSubstr("removed"));
    publisher->await_progress();
  }
  ASSERT_TRUE(eventually([&] { return must(client.status()).at_rest; }));
  EXPECT_EQ(must(client.status()).nodes.size(), 2U);
  EXPECT_FALSE(must(client.status()).settled) << "neither node may be taken away";
  cluster.stop({4, 5}, SIGKILL);
  for (const std::size_t node : {4, 5}) cluster.start(node);
  publisher->await_progress();
}

TEST_F(Membership, EachNodeInTurnLosesItsDirectoryAndIsRebuilt) {
  for (const std::size_t node : {1, 2, 3}) {
    await_settled();
    cluster.stop({node}, SIGKILL);
    fs::remove_all(cluster.data(node));
    publisher->await_progress();
    cluster.start(node);
    ASSERT_TRUE(eventually([&] {
      return std::ranges::any_of(
          fs::directory_iterator(cluster.data(node)),
          [](const fs::path& file) { return file.extension() == ".segment"; });
    }));
    expect_rebuilt(node);
  }
}

TEST_F(Membership, ABitFlippedUnderALeaderIsRepairedAndNeverServed) {
  expect_segment_repaired(/*on_leader=*/true);
}

TEST_F(Membership, ABitFlippedUnderAFollowerIsRepaired) {
  expect_segment_repaired(/*on_leader=*/false);
}

TEST_F(Membership, ADamagedSegmentOfACheckpointFailsVerifyUntilItIsRepaired) {
  // The new replicas start from a snapshot, so the log no longer holds these messages.
  publisher->await_progress();
  for (const char* partition : {"0", "1"})
    cluster.ok({"handoff", "numbers", partition, "--to", "1,2,3"});
  await_settled();
  expect_repaired_after_restart(".segment", 2048);
}

TEST_F(Membership, ADamagedLogFailsVerifyUntilTheNodeIsRebuilt) {
  // In the header of the first batch, far from the tail that a crash may tear.
  expect_repaired_after_restart("log-", 8);
}

TEST(Verify, RefusesAMissingDirectoryAndARunningNode) {
  const Cluster cluster;
  const Scratch scratch;
  expect_refusal(cluster.run({"verify", scratch / "missing"}), 1, "No such file");
  EXPECT_FALSE(fs::exists(scratch / "missing"));
  expect_refusal(cluster.run({"verify", cluster.data(1)}), 1, "locked");
}

}  // namespace
}  // namespace weir::test
