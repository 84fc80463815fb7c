#include <csignal>

#include "tests/process/messaging.h"

namespace weir::test {
namespace {

using nlohmann::json;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::UnorderedElementsAre;

class Commands : public Messaging {
 protected:
  Commands() { cluster.ok({"stream", "create", "orders", "--bind", "orders/#"}); }
};

TEST_F(Commands, EachHasHelpWithExamples) {
  // Each help lists the commands below it.
  std::vector<Words> commands{{}};
  for (std::size_t i = 0; i < commands.size(); ++i) {
    const std::string help = cluster.ok(commands[i] + Words{"--help"});
    EXPECT_THAT(help, HasSubstr("Examples:"));
    bool listing = false;
    for (const std::string& line : lines_of(help)) {
      if (!line.starts_with("  ")) {
        listing = line == "Subcommands:";
      } else if (listing) {
        commands.push_back(commands[i] + Words{line.substr(2, line.find(' ', 2) - 2)});
      }
    }
  }
  EXPECT_THAT(commands, ::testing::Contains(Words{"queue", "purge"}));
  EXPECT_THAT(cluster.ok({"--version"}), ::testing::MatchesRegex("weir [0-9.]+\n"));
}

TEST_F(Commands, BenchStoresWhatItCounts) {
  const json result = ask({"bench", "orders/x", "--size", "20", "--clients", "3", "--in-flight",
                           "4", "--messages", "1000"});
  EXPECT_EQ(result["messages"], 1000);
  EXPECT_GT(result["per_second"], 0);
  EXPECT_GT(result["p50_ms"], 0);
  EXPECT_GE(result["p99_ms"], result["p50_ms"]);
  EXPECT_EQ(lines_of(cluster.ok({"read", "orders", "--json"})).size(), 1000U);
}

TEST_F(Commands, BenchSaysWhenNothingIsStoredOrSomethingIsRefused) {
  EXPECT_THAT(cluster.run({"bench", "unbound", "--messages", "10"}).err,
              HasSubstr("nothing was stored"));
  const auto refused = cluster.run({"bench", "orders/x", "--size", "9MiB", "--in-flight", "1"});
  EXPECT_EQ(refused.status, 1);
  EXPECT_THAT(refused.err, HasSubstr("max-message-bytes"));
  EXPECT_EQ(cluster.run({"bench", "orders/x", "--size", "1GiB"}).status, 2);
}

TEST_F(Commands, StreamsAreCreatedListedDescribedAndDeleted) {
  const json created =
      ask({"stream", "create", "--bind", "a/+", "audit", "--bind", "b,c", "--partitions", "3",
           "--receipt-window", "90s", "--receipt-capacity", "500"});
  EXPECT_EQ(created["name"], "audit");
  EXPECT_EQ(created["bindings"], json({"a/+", "b,c"}));
  EXPECT_EQ(created["replicas"], 1);
  EXPECT_EQ(created["receipt_window"], "90s");
  EXPECT_EQ(created["receipt_capacity"], 500);
  EXPECT_EQ(created["partitions"].size(), 3U);
  EXPECT_EQ(ask({"stream", "info", "audit"}), created);
  json listed = created;
  for (json& partition : listed["partitions"]) {
    EXPECT_EQ(partition.erase("earliest") + partition.erase("next"), 2U);
  }
  EXPECT_EQ(ask({"stream", "list"})["streams"].at(0), listed);
  EXPECT_THAT(cluster.ok({"stream", "list"}), HasSubstr("orders/#"));

  cluster.ok({"stream", "delete", "audit"});
  EXPECT_EQ(ask({"stream", "list"})["streams"].size(), 1U);
  const Finished gone = cluster.run({"stream", "info", "audit"});
  EXPECT_EQ(gone.status, 1);
  EXPECT_THAT(gone.err, HasSubstr("audit"));
}

TEST_F(Commands, AMessageIsReadBackWithAllItsFields) {
  EXPECT_EQ(
      ask({"publish", "orders/时间", "hello", "--key", "k", "--header", "a=1=2", "--header", "a="}),
      json::parse(R"({"destinations": [
              {"name": "orders", "partition": 0, "offset": 0, "epoch": 1, "replayed": false}]})"));
  json message = ask({"read", "orders"});
  EXPECT_THAT(message["timestamp"].get<std::string>(), ::testing::MatchesRegex("[-0-9]+T.*Z"));
  message.erase("timestamp");
  EXPECT_EQ(message, json::parse(R"({
    "topic": "orders/时间", "payload": "hello", "key": "k", "id": null, "partition": 0, "offset": 0,
    "headers": [{"name": "a", "value": "1=2"}, {"name": "a", "value": ""}]})"));
}

TEST_F(Commands, BinaryEmptyAndAbsentPayloadsStayDistinct) {
  const Scratch scratch;
  write_file(scratch / "payload", std::string_view("\xff\0\n\xfe", 4));
  cluster.ok({"publish", "orders", "--file", scratch / "payload"});
  cluster.ok({"publish", "orders", ""});
  cluster.ok({"publish", "orders"});
  const std::vector<json> messages = objects(cluster.ok({"read", "orders", "--json"}));
  EXPECT_EQ(messages.at(0).at("payload_base64"), "/wAK/g==");
  EXPECT_FALSE(messages.at(0).contains("payload"));
  EXPECT_EQ(messages.at(1).at("payload"), "");
  EXPECT_EQ(messages.at(2).at("payload"), nullptr);
}

TEST_F(Commands, ARepeatedIdIsStoredOnce) {
  const Words publish{"publish", "orders", "--lines", "--id", "job", "--json"};
  cluster.ok(publish, "a\n\n");
  const std::vector<json> again = objects(cluster.ok(publish, "a\n\nc"));
  ASSERT_EQ(again.size(), 3U);
  EXPECT_EQ(again[1]["destinations"][0]["replayed"], true);
  EXPECT_EQ(again[2]["destinations"][0]["replayed"], false);
  EXPECT_EQ(cluster.ok({"read", "orders"}), "a\n\nc\n");
}

TEST_F(Commands, LinesAreAcknowledgedWhileTheInputIsIdle) {
  const auto publisher = cluster.spawn({"publish", "orders", "--lines", "--json"});
  publisher->send("one\ntw");
  publisher->await("\"offset\":0");
  publisher->send("o\n");
  publisher->await("\"offset\":1");
  EXPECT_EQ(publisher->wait(), 0);
  EXPECT_EQ(cluster.ok({"read", "orders"}), "one\ntwo\n");
}

TEST_F(Commands, AFailedLineEndsThePublisherWhileTheInputIsIdle) {
  const auto publisher = cluster.spawn({"publish", "orders/+", "--lines"});
  publisher->send("one\n");
  ASSERT_TRUE(eventually([&] { return !publisher->running(); }));
  EXPECT_EQ(publisher->wait(), 1);
  EXPECT_THAT(publisher->err(), HasSubstr("line 1"));
}

TEST_F(Commands, APublishThatMatchesNothingWarns) {
  const Finished finished = cluster.run({"publish", "elsewhere", "x", "--json"});
  EXPECT_EQ(finished.status, 0);
  EXPECT_EQ(finished.out, "{\"destinations\":[]}\n");
  EXPECT_THAT(finished.err, HasSubstr("no stream or queue is bound to the topic 'elsewhere'"));
}

TEST_F(Commands, ReadStartsAndStopsWhereItIsTold) {
  cluster.ok({"publish", "orders", "--lines"}, "a\nb\n");
  cluster.ok({"publish", "orders", "--lines"}, "c\nd\n");
  EXPECT_EQ(cluster.ok({"read", "orders", "--from", "1", "--count", "2"}), "b\nc\n");
  EXPECT_EQ(cluster.ok({"read", "orders", "--from", "end"}), "");
  EXPECT_EQ(cluster.ok({"read", "orders", "--from", "2001-01-01"}), "a\nb\nc\nd\n");
  const json third = ask({"read", "orders", "--from", "2", "--count", "1"});
  EXPECT_THAT(cluster.ok({"read", "orders", "--from", third["timestamp"]}),
              ::testing::EndsWith("c\nd\n"));
  EXPECT_EQ(cluster.ok({"read", "orders", "--from", "2200-01-01T00:00:00+02:00"}), "");
  EXPECT_THAT(cluster.run({"read", "orders", "--from", "9"}).err, HasSubstr("past the end"));
  EXPECT_EQ(cluster.run({"read", "orders", "--partition", "1"}).status, 1);
}

TEST_F(Commands, FollowingCoversEveryPartition) {
  cluster.ok({"stream", "create", "wide", "--bind", "w", "--partitions", "4"});
  cluster.ok({"publish", "w", "old"});
  const auto reader = cluster.spawn({"read", "wide", "--follow", "--count", "5"});
  reader->await("old");
  for (const std::uint32_t partition : {3, 0, 2, 1}) {
    const std::string payload = std::to_string(partition);
    only_copy(client.publish({.topic = "w", .payload = payload, .partition = partition}).get());
    reader->await(payload);
  }
  EXPECT_EQ(reader->wait(), 0);
  EXPECT_THAT(lines_of(reader->out()), ElementsAre("old", "3", "0", "2", "1"));
}

TEST_F(Commands, NamespacesKeepTheirOwnStreams) {
  const Words elsewhere{"WEIR_NAMESPACE=other"};
  ASSERT_EQ(cluster.spawn({"stream", "create", "orders", "--bind", "#"}, elsewhere)->wait(), 0);
  ASSERT_EQ(cluster.spawn({"publish", "orders", "theirs"}, elsewhere)->wait(), 0);
  EXPECT_EQ(cluster.ok({"read", "orders"}), "");
  EXPECT_EQ(cluster.ok({"read", "orders", "--namespace", "other"}), "theirs\n");
  const auto overridden = cluster.spawn({"read", "orders", "--namespace", "default"}, elsewhere);
  EXPECT_EQ(overridden->wait(), 0);
  EXPECT_EQ(overridden->out(), "");
}

TEST_F(Commands, TheServerFlagOverridesTheEnvironment) {
  const ReservedPort nobody;
  const Finished finished =
      cluster.run({"status", "--server", nobody.address(), "--timeout", "300ms"});
  EXPECT_EQ(finished.status, 1);
  EXPECT_THAT(finished.err, HasSubstr(nobody.address()));
  cluster.ok({"status", "--server", nobody.address() + "," + cluster.port(1).address()});
}

TEST_F(Commands, ServeStopsCleanlyOnEitherSignalAndKeepsItsMessages) {
  for (const int signal : {SIGTERM, SIGINT}) {
    cluster.ok({"publish", "orders", "kept"});
    EXPECT_EQ(cluster.stop({1}, signal), 0);
    cluster.start(1);
  }
  EXPECT_EQ(cluster.ok({"read", "orders"}), "kept\nkept\n");
}

TEST(Serve, KeepsItsDataInWeirDataAndLogsToStandardError) {
  const ReservedPort port;
  Child node(weir_command({"serve", "--listen", port.address()}));
  node.await("is ready on " + port.address());
  EXPECT_FALSE(std::filesystem::is_empty(node.home() / "weir-data"));
  EXPECT_EQ(node.out(), "");
}

TEST(ThreeNodes, StatusFollowsAHandoff) {
  const Cluster cluster(3);
  cluster.ok({"stream", "create", "orders", "--bind", "#"});
  cluster.ok({"publish", "a", "before"});
  const json moved = json::parse(cluster.ok({"handoff", "orders", "0", "--to", "1,3", "--json"}));
  EXPECT_EQ(moved["epoch"], 2);
  EXPECT_THAT(moved["replicas"].get<std::vector<int>>(), UnorderedElementsAre(1, 3));

  // Node 2 no longer holds the partition, and will do as the server all the same.
  const std::string server = cluster.port(2).address();
  EXPECT_THAT(cluster.ok({"publish", "a", "after", "--server", server}),
              HasSubstr("orders/0 offset 1 epoch 2"));
  const json status = json::parse(cluster.ok({"status", "--json", "--server", server}));
  ASSERT_EQ(status["nodes"].size(), 3U);
  json node = status["nodes"][1];
  EXPECT_EQ(node.erase("replicas"), 1U);
  EXPECT_EQ(node, json({{"id", 2},
                        {"address", server},
                        {"reachable", true},
                        {"zone", ""},
                        {"state", "active"}}));
  const json& partition = status["partitions"].at(0);
  EXPECT_EQ(partition["name"], "orders");
  EXPECT_EQ(partition["epoch"], 2);
  EXPECT_THAT(partition["leader"].get<int>(), ::testing::AnyOf(1, 3));
  EXPECT_TRUE(partition["members"].at(1)["lag"].is_number());
}

TEST(ThreeNodes, AHandoffToADeadNodeCanBeAborted) {
  Cluster cluster(3);
  cluster.ok({"stream", "create", "orders", "--bind", "#"});
  cluster.ok({"publish", "a", "before"});
  cluster.stop({3}, SIGKILL);
  const auto mover = cluster.spawn({"handoff", "orders", "0", "--to", "3"});
  ASSERT_TRUE(eventually([&] {
    return cluster.ok({"stream", "info", "orders"}).find("moving to 3") != std::string::npos;
  }));

  EXPECT_THAT(cluster.ok({"handoff", "orders", "0", "--abort"}), HasSubstr("at epoch 1"));
  EXPECT_EQ(mover->wait(), 1);
  EXPECT_THAT(mover->err(), HasSubstr("abort"));
  EXPECT_THAT(cluster.ok({"publish", "a", "after"}), HasSubstr("offset 1 epoch 1"));
}

}  // namespace
}  // namespace weir::test
