// A node whose disk no longer has what it acknowledged.

#include <csignal>
#include <set>

#include "tests/recovery/nodes.h"

namespace weir::test {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;

/// Only nodes 1 and 2 have the latest messages, and then 2 loses them.
class Forgetting : public ThreeNodes {
 protected:
  Forgetting() {
    create_stream("s");
    publish("s", 1);
    await_settled();
  }

  /// Nodes 2 and 3 would be a majority, and must not act as one.
  void expect_nothing_lost(std::string_view complaint) {
    const std::unique_ptr<Child> forgetful = launch(2);
    cluster.start(3);
    forgetful->await(complaint);
    EXPECT_NE(cluster.run({"publish", "s", "too early", "--timeout", "3s"}).status, 0);
    cluster.start(1);
    forgetful->await("will rebuild it");
    await_settled();
    expect_all_published("s");
    // Now every quorum needs the rebuilt node.
    cluster.stop({1}, SIGKILL);
    publish("s", 1);
    expect_all_published("s");
  }
};

TEST_F(Forgetting, ABitFlippedInTheLastBatchLosesNothing) {
  cluster.stop({3}, SIGKILL);
  publish("s", 1);
  cluster.stop({1, 2}, SIGKILL);
  const auto [file, at] = find_in_log(2, payload(1));
  overwrite(file, at, "q");
  expect_nothing_lost(file.filename().string() + "' is damaged");
}

TEST_F(Forgetting, ALogThatIsCutShortLosesNothing) {
  cluster.stop({3}, SIGKILL);
  publish("s", 20);
  cluster.stop({1, 2}, SIGTERM);
  const auto [file, at] = find_in_log(2, payload(4));
  fs::resize_file(file, at - at % 4096);
  expect_nothing_lost("is cut short");
}

TEST_F(Forgetting, ALogAloneShowsThatTheRestWasDeleted) {
  cluster.stop({3}, SIGKILL);
  publish("s", 1);
  cluster.stop({1, 2}, SIGKILL);
  for (const std::string suffix : {"catalog", ".checkpoint", ".segment", ".index"}) {
    for (const fs::path& file : files_of(2, suffix)) fs::remove(file);
  }
  expect_nothing_lost("older than the log");
}

TEST_F(Forgetting, DamagedLogsOnAllNodesAreSalvagedAndRestored) {
  publish("s", 5);
  await_settled();
  cluster.stop({1, 2, 3}, SIGKILL);
  const Scratch scratch;
  Words restore{"restore", "--data", scratch / "restored"};
  for (const std::size_t node : {1U, 2U, 3U}) {
    const auto [file, at] = find_in_log(node, payload(5));
    overwrite(file, at, "q");
    cluster.ok({"salvage", cluster.data(node)});
    restore.push_back(cluster.data(node));
  }
  expect_refusal(cluster.run(restore), 1, "--allow-stale");
  cluster.ok(restore + Words{"--allow-stale"});
}

TEST_F(Forgetting, AnOlderCopyOfTheDirectoryCountsAsWiped) {
  const Scratch copy;
  cluster.stop({2}, SIGTERM);
  fs::copy(cluster.data(2), copy / "2");
  cluster.start(2);
  await_settled();
  cluster.stop({3}, SIGTERM);
  publish("s", 100);
  cluster.stop({1, 2}, SIGKILL);
  fs::remove_all(cluster.data(2));
  fs::rename(copy / "2", cluster.data(2));
  expect_nothing_lost("older copy");
}

TEST_F(Forgetting, ALogThatCannotBeReadIsDamage) {
  cluster.stop({2}, SIGKILL);
  const std::unique_ptr<Child> node =
      launch(2, Words{"/usr/bin/env", "LD_PRELOAD=" + built_program("failing-reads.so")} +
                    weir_command({}));
  node->await("Input/output error");
  node->await("will rebuild it");
  await_settled();
  cluster.stop({1}, SIGKILL);
  publish("s", 1);
  expect_all_published("s");
}

TEST_F(Forgetting, ADeletedCheckpointCostsOnlyItsReplica) {
  create_stream("other");
  await_settled();
  cluster.stop({2}, SIGTERM);
  const std::string identity = read_file(files_of(2, "identity").front());
  fs::remove(files_of(2, "group-2.checkpoint").at(0));
  cluster.start(2);
  await_log(2, "cannot use its replica of default/s/0");
  const ClusterStatus status = await_settled();
  EXPECT_EQ(status.partitions.at(0).info.epoch, Epoch(1)) << "the other stream stays";
  EXPECT_EQ(status.partitions.at(1).info.epoch, Epoch(2));
  EXPECT_EQ(read_file(files_of(2, "identity").front()), identity);
  cluster.stop({1}, SIGKILL);
  expect_all_published("s");
}

class Alone : public OneNode {
 protected:
  Alone() {
    create_stream("s");
    create_stream("other");
    publish("other", 3);
    publish("s", 40);
  }

  /// Returns how many messages are left.
  std::size_t expect_refusal_until_salvaged(const fs::path& file) {
    const std::string name = file.filename();
    const Finished verified = cluster.run({"verify", cluster.data(1)});
    EXPECT_EQ(verified.status, 1) << verified;
    EXPECT_THAT(verified.out, HasSubstr(name));
    const std::string before = read_file(file);
    const Finished refused = finish(*launch(1));
    EXPECT_EQ(refused.status, 1) << refused;
    EXPECT_THAT(refused.err, ::testing::AllOf(HasSubstr(name), HasSubstr("weir salvage")));
    EXPECT_EQ(read_file(file), before);

    EXPECT_THAT(cluster.ok({"salvage", cluster.data(1)}), HasSubstr("default/s/0 goes on"));
    EXPECT_THAT(cluster.ok({"verify", cluster.data(1)}), HasSubstr("sound"));
    cluster.start(1);
    expect_all_published("other");
    return read_partition(client, "s", 0).size();
  }
};

TEST_F(Alone, ABitFlippedInTheLastMessageIsNamed) {
  cluster.stop({1}, SIGKILL);
  const auto [file, at] = find_in_log(1, payload(39));
  overwrite(file, at, "q");
  EXPECT_EQ(expect_refusal_until_salvaged(file), 39U);
}

TEST_F(Alone, ALogThatIsCutInHalfIsNamed) {
  cluster.stop({1}, SIGTERM);
  const auto [file, at] = find_in_log(1, payload(20));
  fs::resize_file(file, at - at % 4096);
  EXPECT_EQ(expect_refusal_until_salvaged(file), 20U);
}

TEST_F(Alone, ASalvageKeepsWhatOtherPartitionsWroteAfterTheDamage) {
  publish("other", 3);
  cluster.stop({1}, SIGTERM);
  const auto [file, at] = find_in_log(1, payload(30));
  overwrite(file, at, "q");
  EXPECT_EQ(expect_refusal_until_salvaged(file), 30U);
}

TEST_F(Alone, SpoilingTheNextSectorCostsNoMessage) {
  cluster.stop({1}, SIGKILL);
  const auto [file, at] = find_in_log(1, payload(39));
  overwrite(file, at - at % 4096 + 4096, std::string(4096, '?'));
  EXPECT_EQ(expect_refusal_until_salvaged(file), 40U);
}

TEST_F(Alone, ASoundDirectoryIsNotSalvaged) {
  expect_refusal(cluster.run({"salvage", cluster.data(1)}), 1, "locked");
  cluster.stop({1}, SIGKILL);
  const std::vector<fs::path> before = files_of(1, "");
  EXPECT_THAT(cluster.ok({"salvage", cluster.data(1)}), HasSubstr("nothing to salvage"));
  EXPECT_EQ(files_of(1, ""), before);
  expect_refusal(cluster.run({"salvage", cluster.data(1) + "-missing"}), 1, "No such file");
}

TEST_F(Alone, ADamagedCatalogFileIsMadeAgain) {
  for (const std::string name : {"catalog", "base.catalog"}) {
    cluster.stop({1}, SIGKILL);
    overwrite(fs::path(cluster.data(1)) / name, 30, "???");
    EXPECT_THAT(cluster.run({"verify", cluster.data(1)}).out,
                HasSubstr("'" + name + "' is damaged"));
    cluster.start(1);
    expect_all_published("s");
    cluster.stop({1}, SIGTERM);
    EXPECT_THAT(cluster.ok({"verify", cluster.data(1)}), HasSubstr("sound"));
    cluster.start(1);
  }
}

TEST_F(Alone, ADeletedIndexIsMadeAgain) {
  create_stream("large", {"--segment-bytes", "64KiB"});
  publish("large", 700);
  checkpoint("large");
  cluster.stop({1}, SIGTERM);
  const fs::path index = std::ranges::max(files_of(1, ".index"), {},
                                          [](const fs::path& file) { return fs::file_size(file); });
  const std::string before = read_file(index);
  ASSERT_GT(before.size(), 12U) << "more than a preamble";
  fs::remove(index);
  const Scratch scratch;
  cluster.ok({"restore", cluster.data(1), "--data", scratch / "restored"});
  cluster.start(1);
  await_ready(cluster, {1});
  EXPECT_EQ(read_file(index), before);
  expect_all_published("large");
}

TEST_F(Alone, ACheckpointThatCanBeReadAgainLosesNothing) {
  cluster.stop({1}, SIGKILL);
  const fs::path file = files_of(1, "group-2.checkpoint").at(0);
  const std::string sound = read_file(file);
  overwrite(file, 30, "???");
  cluster.start(1);
  publish("other", 1);
  cluster.stop({1}, SIGTERM);
  EXPECT_THAT(files_of(1, "group-2.records"), ::testing::SizeIs(1));

  overwrite(file, 0, sound);
  cluster.start(1);
  expect_all_published("s");
}

TEST_F(Alone, ADamagedCheckpointLocksNoOtherPartitionAway) {
  cluster.stop({1}, SIGTERM);
  overwrite(files_of(1, "group-2.checkpoint").at(0), 30, "???");
  cluster.start(1);
  publish("other", 1);
  expect_all_published("other");
  expect_refusal(cluster.run({"read", "s", "--timeout", "1s"}), 1,
                 "group-2.checkpoint' is damaged");
  EXPECT_THAT(get(cluster, 1, "/health/ready").body, HasSubstr("default/s/0"));
  EXPECT_EQ(metric(cluster, 1, "weir_lost_replicas"), 1);
  EXPECT_THAT(cluster.ok({"status"}), HasSubstr("problem: node 1 cannot use its replica"));

  cluster.stop({1}, SIGTERM);
  EXPECT_THAT(cluster.ok({"salvage", cluster.data(1)}), HasSubstr("default/s/0 starts empty"));
  cluster.start(1);
  await_settled();
  EXPECT_THAT(read_partition(client, "s", 0), ::testing::IsEmpty());
  expect_all_published("other");
}

}  // namespace
}  // namespace weir::test
