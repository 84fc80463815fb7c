// A replica whose state is not the others'.

#include <csignal>

#include "core/node/disk/data_directory.h"
#include "tests/recovery/nodes.h"

namespace weir::test {
namespace {

using ::testing::HasSubstr;

class Differing : public Nodes {
 protected:
  explicit Differing(std::size_t count = 3) : Nodes(count) {
    for (std::size_t node = 1; node <= count; ++node) restart(node, /*edited=*/false);
    EXPECT_TRUE(eventually(
        [this] { return client.create_state({.name = "bank", .program = "tally"}).has_value(); }));
  }

  void start(std::size_t node, bool edited) {
    cluster.start_with(
        {"/usr/bin/env", edited ? "TALLY_EDITED=1" : "TALLY=1", built_program("tally-server")},
        node);
  }
  void restart(std::size_t node, bool edited) {
    cluster.stop({node}, SIGTERM);
    start(node, edited);
  }
  std::string add(const std::string& amount) {
    return std::get<Receipt>(client.execute({.state = "bank", .body = amount}).get()).result;
  }
  std::string balance() { return must(client.query({.state = "bank", .body = "?"}).get()); }

  /// As bad memory would have before the batch was written: the log's checksums all hold.
  void change_in_log(std::size_t node, const std::string& from, const std::string& to) {
    const auto identity = must(storage::unseal<node::Identity>(
        {}, storage::kIdentityFormat, Bytes(read_file(files_of(node, "identity").front()))));
    const auto [file, at] = find_in_log(node, from);
    const LogFileNumber number = storage::parse_log_name(file.filename().string()).value();
    const auto scanned =
        must(storage::scan_log_file(Bytes(read_file(file)), identity.salt, number));
    for (const auto& batch : scanned.batches) {
      std::string body(batch.body.view());
      if (body.find(from) == std::string::npos) continue;
      body.replace(body.find(from), to.size(), to);
      const storage::BatchPlace place{identity.salt, scanned.birth, number, batch.offset};
      overwrite(file, batch.offset, storage::seal_batch(body, place, scanned.extent).view());
    }
  }
};

TEST_F(Differing, AReplicaWithAChangedCommandIsRebuilt) {
  add("0000000010");
  await_settled();
  const std::size_t node = leader_of("bank");
  cluster.stop({node}, SIGTERM);
  change_in_log(node, "0000000010", "0000000090");
  start(node, /*edited=*/false);
  await_log(node, "cannot use its replica of default/bank/0");
  EXPECT_EQ(await_settled().partitions.at(0).info.epoch, Epoch(2));
  cluster.ok({"handoff", "bank", "0", "--to", std::to_string(node)});
  EXPECT_EQ(balance(), "10");
}

TEST_F(Differing, ALeaderThatGoesWrongNeverAnswersAndIsOutvoted) {
  const std::size_t node = leader_of("bank");
  restart(node, /*edited=*/true);
  ASSERT_TRUE(eventually([&] { return leader_of("bank") == node; }));
  EXPECT_EQ(add("10"), "10");
  await_log(node, "differs from the majority");
  await_settled();
  EXPECT_EQ(balance(), "10");
}

TEST_F(Differing, AReplicaThatSlipsFindsItOutWhileTheThirdIsAway) {
  await_settled();
  cluster.stop({1}, SIGTERM);
  cluster.start_with({"/usr/bin/env", "TALLY_SLIPS=1", built_program("tally-server")}, 1);
  await_settled();
  cluster.stop({3}, SIGTERM);
  Future<Execution> deposit = client.execute({.state = "bank", .body = "10"});
  await_log(1, "differs from itself");
  start(3, /*edited=*/false);
  EXPECT_EQ(std::get<Receipt>(deposit.get()).result, "10");
  await_settled();
  EXPECT_EQ(balance(), "10");
}

TEST_F(Differing, AnEditedProgramKeepsItsNodeFromBeingReady) {
  for (int deposit = 0; deposit < 5; ++deposit) add("100");
  await_settled();
  restart(1, /*edited=*/true);
  const HttpReply ready = get(cluster, 1, "/health/ready");
  EXPECT_EQ(ready.status, 503);
  EXPECT_THAT(ready.body, ::testing::AllOf(HasSubstr("default/bank/0"), HasSubstr("tally")));
  EXPECT_EQ(balance(), "500");
  EXPECT_FALSE(must(client.status()).settled);

  restart(1, /*edited=*/false);
  EXPECT_EQ(await_settled().partitions.at(0).info.epoch, Epoch(1)) << "nothing was thrown away";
}

TEST_F(Differing, ASetAsideReplicaThatCannotBeRebuiltLetsGoOfTheLog) {
  await_settled();
  create_stream("bulk", {"--replicas", "1"});
  cluster.ok({"handoff", "bulk", "0", "--to", "1"});
  cluster.stop({1}, SIGTERM);
  cluster.start_with({"/usr/bin/env", "TALLY_SLIPS=1", built_program("tally-server")}, 1);
  await_settled();
  cluster.stop({3}, SIGTERM);
  Future<Execution> deposit = client.execute({.state = "bank", .body = "10"});
  await_log(1, "differs from itself");

  const std::filesystem::path pinned = files_of(1, "log-").back();
  const Message bulk{.topic = "bulk", .payload = std::string(900'000, 'x')};
  for (int megabytes = 0; megabytes < 400 && std::filesystem::exists(pinned); ++megabytes) {
    must(client.publish(bulk).get());
  }
  EXPECT_FALSE(std::filesystem::exists(pinned));

  // Node 2 alone is no majority, so this takes the records that node 1 has spilled.
  restart(1, /*edited=*/false);
  EXPECT_TRUE(
      eventually([this] { return client.query({.state = "bank", .body = "?"}).get() == "10"; }));
}

class DifferingAlone : public Differing {
 protected:
  DifferingAlone() : Differing(1) {}
};

TEST_F(DifferingAlone, AnEditedProgramChangesNoBalance) {
  add("100");
  restart(1, /*edited=*/true);
  expect_refusal(cluster.run({"query", "bank", "?", "--timeout", "1s"}), 1, "other results");
  restart(1, /*edited=*/false);
  EXPECT_EQ(balance(), "100");
}

}  // namespace
}  // namespace weir::test
