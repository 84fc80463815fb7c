// What earlier builds have written, in tests/fixtures. tools/make-fixture says what is in each.

#include <fmt/core.h>

#include <csignal>
#include <set>

#include "core/storage/formats.h"
#include "tests/process/messaging.h"

namespace weir::test {
namespace {

namespace fs = std::filesystem;

/// A format's tag, and a version.
using Versions = std::set<std::pair<std::string, std::uint32_t>>;

Words fixtures() {
  Words all;
  for (const auto& entry : fs::directory_iterator(source_file("tests/fixtures"))) {
    if (entry.is_directory()) all.push_back(entry.path());
  }
  if (all.empty()) throw std::runtime_error("there is no fixture");
  return all;
}

void add_versions(const std::string& fixture, Versions& versions) {
  for (const char* folder : {"/node", "/backup"}) {
    for (const auto& file : fs::directory_iterator(fixture + folder)) {
      // In a log it follows the first batch's header.
      const std::string bytes = read_file(file);
      const std::string preamble = bytes.substr(bytes.find("weir"), storage::kPreambleBytes);
      ASSERT_EQ(preamble.size(), storage::kPreambleBytes) << file;
      versions.emplace(preamble.substr(4, 4), load<std::uint32_t>(&preamble[8]));
    }
  }
  versions.emplace("plan", nlohmann::json::parse(read_file(fixture + "/plan.json")).at("version"));
}

/// A node with no data of its own.
class Fixtures : public ::testing::Test {
 protected:
  void replace_data(const Callback& fill) {
    cluster.stop({1}, SIGKILL);
    fs::remove_all(cluster.data(1));
    fill();
    cluster.ok({"verify", cluster.data(1)});
    cluster.start(1);
  }

  [[nodiscard]] std::string as_root(const Words& arguments) const {
    const Finished finished =
        finish(*cluster.spawn(arguments, {"WEIR_USER=root", "WEIR_PASSWORD=fixture"}));
    EXPECT_EQ(finished.status, 0) << finished;
    return finished.out;
  }

  void expect_whole() const {
    expect_refusal(cluster.run({"read", "orders"}), 1, "this cluster has users");
    EXPECT_THAT(as_root({"user", "list"}), ::testing::HasSubstr("publish:default:orders/#"));
    ClientOptions options = cluster.client_options();
    options.user = "root";
    options.password = "fixture";
    Client client = connect(options);
    expect_stream(client);
    EXPECT_EQ(must(client.queue_counts("jobs")),
              (QueueCounts{.ready = 1, .acknowledged = 2, .dead_lettered = 2}));
    EXPECT_EQ(as_root({"take", "jobs"}), "waiting\n");
    EXPECT_EQ(as_root({"read", "morgue"}), "checkpointed bad\nlogged bad\n");
    options.namespace_name = "money";
    Client teller = connect(options);
    EXPECT_EQ(must(teller.query({"bank", R"({"account":"a"})"}).get()), "20");
    EXPECT_EQ(must(teller.command_receipt("bank", "a", "checkpointed")).value().result, "10");
    EXPECT_EQ(must(teller.command_receipt("bank", "a", "logged")).value().result, "20");
  }

  static void expect_stream(Client& client) {
    const Copy added =
        only_copy(client.publish({.topic = "returns/eu", .payload = "new", .key = "k"}).get());
    const std::vector<StoredMessage> stored = read_partition(client, "orders", added.partition);
    ASSERT_EQ(stored.size(), 83U);
    auto next = stored.begin();
    for (const std::string phase : {"checkpointed", "logged"}) {
      for (int number = 1; number <= 40; ++number) {
        EXPECT_EQ(next++->message.payload, fmt::format("{} {}", phase, number));
      }
      Message once{"orders/us", phase + " once", "k", phase, {{"colour", "red"}}, added.partition};
      EXPECT_EQ(next->message, once);
      once.partition.reset();
      const auto again = std::get<Stored>(only_copy(client.publish(once).get()).outcome);
      EXPECT_TRUE(again.replayed);
      EXPECT_EQ(again.offset, next++->offset);
    }
    Words consumers;
    for (const ConsumerInfo& consumer : must(client.consumers("orders"))) {
      if (consumer.partition != added.partition) continue;
      consumers.push_back(consumer.name);
      EXPECT_EQ(consumer.positions, std::vector(kSegments, Offset(3)));
    }
    EXPECT_EQ(consumers, (Words{"checkpointed", "logged"}));
  }

  void expect_opened(const std::string& fixture) {
    SCOPED_TRACE(fixture);
    replace_data([&] { fs::copy(fixture + "/node", cluster.data(1)); });
    expect_whole();
    for (const char* folder : {"/backup", "/node"}) {
      replace_data([&] { cluster.ok({"restore", fixture + folder, "--data", cluster.data(1)}); });
      expect_whole();
    }
    Child replay({built_program("weir-sim"), "replay", "--plan", fixture + "/plan.json"});
    EXPECT_EQ(replay.wait(), 0) << replay.out() << replay.err();
  }

  Cluster cluster;
};

TEST_F(Fixtures, EveryDirectoryBackupAndPlanOpensWhole) {
  for (const std::string& fixture : fixtures()) expect_opened(fixture);
}

TEST_F(Fixtures, EveryVersionUpToThoseThatThisBuildWritesHasOne) {
  const Scratch scratch;
  Child maker({source_file("tools/make-fixture"), scratch / "fresh"},
              {"PATH=/usr/bin:/bin", "WEIR_BIN=" + built_program("")});
  ASSERT_EQ(maker.wait(), 0) << maker.err();
  expect_opened(scratch / "fresh");

  Versions written;
  add_versions(scratch / "fresh", written);
  Versions kept;
  for (const std::string& fixture : fixtures()) add_versions(fixture, kept);
  EXPECT_GE(written.size(), 9U);
  for (const auto& [tag, newest] : written) {
    for (std::uint32_t version = 1; version <= newest; ++version) {
      EXPECT_TRUE(kept.contains({tag, version}))
          << "no fixture has version " << version << " of '" << tag
          << "'; add one with tools/make-fixture tests/fixtures/NEXT_NUMBER";
    }
  }
}

}  // namespace
}  // namespace weir::test
