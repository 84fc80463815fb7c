#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include <csignal>

#include "tests/process/cluster.h"
#include "tests/programs/reducers.h"

namespace weir::test {
namespace {

using nlohmann::json;
using ::testing::HasSubstr;

TEST(States, ADepositIsAppliedOnceThroughAHandoffAndARestart) {
  Cluster cluster(3);
  cluster.ok({"state", "create", "accounts", "--program", "balances"});
  const Words deposit{"execute", "accounts",     "--json",
                      "--id",    "deposit-1042", R"({"account":"a","delta":10})"};
  json receipt = json::parse(cluster.ok(deposit));
  EXPECT_EQ(receipt, json({{"status", "applied"},
                           {"partition", 0},
                           {"sequence", 1},
                           {"epoch", 1},
                           {"replayed", false},
                           {"result", 10}}));

  EXPECT_THAT(cluster.ok({"handoff", "accounts", "0", "--to", "2"}), HasSubstr("at epoch 2"));
  cluster.stop({2}, SIGKILL);
  cluster.start(2);
  receipt["replayed"] = true;
  EXPECT_EQ(json::parse(cluster.ok(deposit)), receipt);

  const Finished overdraft =
      cluster.run({"execute", "accounts", "--json", R"({"account":"a","delta":-11})"});
  EXPECT_EQ(overdraft.status, 1) << overdraft;
  EXPECT_EQ(json::parse(overdraft.out)["status"], "rejected");
  const Finished conflict =
      cluster.run({"execute", "accounts", "--id", "deposit-1042", R"({"account":"a","delta":7})"});
  EXPECT_EQ(conflict.status, 1) << conflict;
  EXPECT_EQ(conflict.out, "");
  EXPECT_EQ(cluster.ok({"query", "accounts", R"({"account":"a"})"}), "10\n");
}

TEST(States, KeysOfSeveralPartitionsArePutSwappedAndDeleted) {
  const Cluster cluster;
  cluster.ok({"state", "create", "settings", "--program", "kv", "--partitions", "4"});
  const auto execute = [&](const json& command) {
    return cluster.run({"execute", "settings", command.dump()}).status;
  };
  const auto value_of = [&](const char* key) {
    return json::parse(cluster.ok({"query", "settings", json({{"key", key}}).dump()}));
  };
  for (const char* key : {"a", "b", "c", "d", "é"}) {
    EXPECT_EQ(execute({{"op", "put"}, {"key", key}, {"value", key}}), 0);
    EXPECT_EQ(execute({{"op", "cas"}, {"key", key}, {"expect", "other"}, {"value", 1}}), 1);
    EXPECT_EQ(value_of(key), key);
    EXPECT_EQ(execute({{"op", "cas"}, {"key", key}, {"expect", key}, {"value", 2}}), 0);
    EXPECT_EQ(value_of(key), 2);
  }
  EXPECT_EQ(execute({{"op", "delete"}, {"key", "a"}}), 0);
  EXPECT_TRUE(value_of("a").is_null());
  EXPECT_EQ(cluster.run({"execute", "settings", "{not json"}).status, 1);
}

TEST(States, AreListedDescribedAndDeleted) {
  const Cluster cluster;
  expect_refusal(cluster.run({"state", "create", "s", "--program", "ledger"}), 1, "ledger");
  const json created =
      json::parse(cluster.ok({"state", "create", "s", "--program", "kv", "--json"}));
  EXPECT_EQ(created["program"], "kv");
  EXPECT_EQ(json::parse(cluster.ok({"state", "info", "s", "--json"})), created);
  EXPECT_EQ(json::parse(cluster.ok({"state", "list", "--json"}))["states"], json::array({created}));
  expect_refusal(cluster.run({"state", "upgrade", "s", "--version", "2"}), 1, "2");
  expect_refusal(cluster.run({"state", "upgrade", "s"}), 2, "--version or --retire");
  cluster.ok({"state", "delete", "s"});
  EXPECT_EQ(cluster.run({"query", "s", R"({"key":"k"})"}).status, 1);
}

TEST(States, AnUpgradeMigratesAndServesOldClientsUntilTheyAreRetired) {
  const ReservedPort port;
  Child server({built_program("counter-server"), "--listen", port.address()});
  server.await("is ready");
  const auto state = [&](const Words& arguments) {
    Child command(
        weir_command(Words{"state"} + arguments + Words{"--json", "--server", port.address()}));
    EXPECT_EQ(command.wait(), 0) << command.err();
    return json::parse(command.out());
  };
  Client client = connect({.servers = {port.address()}});
  StateClient<CounterV1> units(client, "c");
  StateClient<CounterV2> hundredths(client, "c");
  state({"create", "c", "--program", "counter", "--version", "1"});
  units.execute(std::nullopt, {"a", 3});

  const json upgraded = state({"upgrade", "c", "--version", "2"});
  EXPECT_EQ(upgraded["version"], 2);
  EXPECT_EQ(upgraded["previous_version"], 1);
  EXPECT_EQ(must(hundredths.query("a")), 300);
  units.execute(std::nullopt, {"a", 1});
  EXPECT_EQ(must(units.query("a")), 4);

  EXPECT_EQ(state({"upgrade", "c", "--retire"})["previous_version"], nullptr);
  EXPECT_TRUE(eventually([&] {
    const Result<std::int64_t> answer = units.query("a");
    return !answer && answer.error().code == ErrorCode::incompatible;
  }));
  EXPECT_EQ(must(hundredths.query("a")), 400);
}

TEST(States, AClientWithAnotherFingerprintIsRefusedWithBothNamed) {
  const Cluster cluster;
  Client client = connect(cluster.client_options());
  const Fingerprint theirs = must(client.create_state({.name = "s", .program = "kv"})).fingerprint;
  Fingerprint ours = theirs;
  ours.schema = "another";
  const Execution execution =
      client.execute({.state = "s", .body = R"({"op":"get","key":"k"})", .fingerprint = ours})
          .get();
  const auto* refused = std::get_if<Refused>(&execution);
  ASSERT_NE(refused, nullptr);
  EXPECT_EQ(refused->error.code, ErrorCode::incompatible);
  EXPECT_THAT(refused->error.message, HasSubstr(to_string(ours)));
  EXPECT_THAT(refused->error.message, HasSubstr(to_string(theirs)));
}

}  // namespace
}  // namespace weir::test
