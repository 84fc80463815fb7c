// What users see of a partition's table: lasting ids, large states and their keys.

#include <fmt/core.h>

#include <csignal>

#include "tests/process/messaging.h"
#include "tests/process/monitored.h"
#include "tests/programs/reducers.h"

namespace weir::test {
namespace {

using nlohmann::json;
using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

std::vector<std::filesystem::path> table_files_in(const std::string& directory) {
  std::vector<std::filesystem::path> files;
  for (const auto& entry : std::filesystem::directory_iterator(directory)) {
    if (entry.path().extension() == ".table") files.push_back(entry.path());
  }
  return files;
}

class Tables : public Messaging {
 protected:
  explicit Tables(std::size_t nodes = 1) : Messaging(nodes, kMonitored) {}

  /// Gives each key this value in the `kv` state "s", with the key as the command's id.
  void put(const Words& keys, const std::string& value = "v") {
    std::vector<Future<Execution>> sent;
    for (const std::string& key : keys) {
      const json command{{"op", "put"}, {"key", key}, {"value", value}};
      sent.push_back(client.execute({"s", command.dump(), key, key}));
    }
    for (Future<Execution>& each : sent) ASSERT_TRUE(std::get<Receipt>(each.get()).applied);
  }

  /// In rising order.
  static Words numbered_keys(std::size_t count) {
    Words keys;
    for (std::size_t number = 0; number < count; ++number)
      keys.push_back(fmt::format("k{:05}", number));
    return keys;
  }
};

class TablesOnThreeNodes : public Tables {
 protected:
  TablesOnThreeNodes() : Tables(3) {}
};

TEST_F(TablesOnThreeNodes, EveryIdOfALongInputIsReplayedAfterAKillAndAfterAHandoff) {
  constexpr std::size_t kLines = 110'000;
  cluster.ok({"stream", "create", "log", "--bind", "t", "--replicas", "1"});
  cluster.ok({"handoff", "log", "0", "--to", "1"});
  const auto publish = [&] {
    return lines_of(cluster.ok({"publish", "t", "--lines", "--id", "the-import-of-monday-night"},
                               numbered_lines(kLines)));
  };
  const Words first = publish();
  ASSERT_EQ(first.size(), kLines);
  ASSERT_THAT(first.back(), ::testing::StartsWith("log/0 offset 109999 "));
  ASSERT_TRUE(eventually([&] { return !table_files_in(cluster.data(1)).empty(); }));
  const auto expect_replayed = [&] {
    const Words again = publish();
    ASSERT_EQ(again.size(), kLines);
    for (std::size_t line = 0; line < kLines; ++line)
      ASSERT_EQ(again[line], first[line] + " (replayed)");
    EXPECT_EQ(must(client.offsets("log", 0)).next, Offset(kLines));
  };

  cluster.stop({1}, SIGKILL);
  cluster.start(1);
  expect_replayed();
  cluster.ok({"handoff", "log", "0", "--to", "2"});
  EXPECT_FALSE(table_files_in(cluster.data(2)).empty());
  expect_replayed();
  EXPECT_GT(metric(cluster, 2, "weir_table_read_pages_total"), 0);
  expect_refusal(cluster.run({"publish", "t", "other", "--id", "the-import-of-monday-night:1"}), 1,
                 "was used with other data");
}

TEST_F(Tables, EveryKindOfDestinationBeginsWithoutReceiptLimitsAndUpdateChangesEach) {
  for (const Words& create :
       {Words{"stream", "create", "a", "--bind", "a"}, Words{"queue", "create", "b", "--bind", "b"},
        Words{"state", "create", "c", "--program", "kv"}}) {
    SCOPED_TRACE(create[0]);
    const Words info{create[0], "info", create[2]};
    const auto limits_after = [&](const Words& command) {
      cluster.ok(command);
      const json shown = ask(info);
      return json::array({shown.at("receipt_window"), shown.at("receipt_capacity")}).dump();
    };
    const Words update{create[0], "update", create[2]};
    EXPECT_EQ(limits_after(create), "[null,null]");
    EXPECT_THAT(cluster.ok(info), ContainsRegex("receipt window +none\nreceipt capacity +none\n"));
    EXPECT_EQ(limits_after(update + Words{"--receipt-window", "1h"}), R"(["1h",null])");
    EXPECT_EQ(limits_after(update + Words{"--receipt-capacity", "7"}), R"(["1h",7])");
    EXPECT_THAT(cluster.ok(info), ContainsRegex("receipt window +1h\nreceipt capacity +7\n"));
    EXPECT_EQ(limits_after(update + Words{"--receipt-window", "none"}), "[null,7]");
    EXPECT_EQ(limits_after(update + Words{"--receipt-capacity", "none"}), "[null,null]");
    expect_refusal(cluster.run(update + Words{"--receipt-window", "1ms"}), 1, "100 ms");
    expect_refusal(cluster.run(update + Words{"--receipt-capacity", "many"}), 2, "many");
  }
}

TEST_F(Tables, AnUpdatedCapacityAndWindowTakeEffect) {
  cluster.ok({"stream", "create", "log", "--bind", "t"});
  cluster.ok({"stream", "update", "log", "--receipt-capacity", "1"});
  const Words first{"publish", "t", "x", "--id", "first"};
  const Words second{"publish", "t", "x", "--id", "second"};
  cluster.ok(first);
  expect_refusal(cluster.run(second + Words{"--timeout", "1s"}), 1, "receipt capacity");
  cluster.ok({"stream", "update", "log", "--receipt-capacity", "none"});
  EXPECT_THAT(cluster.ok(second), HasSubstr("offset 1 "));

  EXPECT_THAT(cluster.ok(first), HasSubstr("(replayed)"));
  cluster.ok({"stream", "update", "log", "--receipt-window", "1s"});
  EXPECT_TRUE(eventually([&] { return cluster.run(first).out == "log/0 offset 2 epoch 1\n"; }));
}

TEST_F(Tables, KeysComeInOneOrderOverAllPartitions) {
  cluster.ok({"state", "create", "s", "--program", "kv", "--partitions", "5"});
  EXPECT_EQ(cluster.ok({"state", "keys", "s"}), "");
  // More than the command's page.
  Words keys = numbered_keys(12'000);
  put(keys);
  cluster.ok({"execute", "s", R"({"op":"delete","key":"k00011"})"});
  std::erase(keys, "k00011");
  EXPECT_EQ(lines_of(cluster.ok({"state", "keys", "s"})), keys);
  const Words teens(keys.begin() + 10, keys.begin() + 19);
  EXPECT_EQ(lines_of(cluster.ok({"state", "keys", "s", "--prefix", "k0001"})), teens);
  EXPECT_EQ(cluster.ok({"state", "keys", "s", "--prefix", "l"}), "");

  for (const std::uint32_t limit : {1, 7, 100}) {
    Words listed;
    for (std::optional<std::string> from = "k00500"; from;) {
      const KeyPage page = must(client.state_keys("s", {"k00", *from, limit}));
      ASSERT_LE(page.keys.size(), limit);
      listed.insert(listed.end(), page.keys.begin(), page.keys.end());
      from = page.next;
    }
    EXPECT_EQ(listed, Words(keys.begin() + 499, keys.begin() + 999)) << limit;
  }
  EXPECT_THAT(must(StateClient<CounterV1>(client, "s").keys({.prefix = "k11999"})).keys,
              ElementsAre("k11999"));
}

TEST_F(Tables, AKeyCannotForgeALineOrDriveATerminal) {
  cluster.ok({"state", "create", "s", "--program", "kv"});
  const Words keys{"a\nb", "c\x1b[2J", "d\xc2\x9b", "é£"};
  put(keys);
  EXPECT_THAT(lines_of(cluster.ok({"state", "keys", "s"})),
              ElementsAre(R"(a\x0ab)", R"(c\x1b[2J)", R"(d\xc2\x9b)", "é£"));
  Words exact;
  for (const json& line : objects(cluster.ok({"state", "keys", "s", "--json"}))) {
    exact.push_back(line.at("key").get<std::string>());
  }
  EXPECT_EQ(exact, keys);
}

TEST_F(Tables, KeysAreRefusedForOtherDestinationsAndWithoutTheRightToQuery) {
  cluster.ok({"state", "create", "s", "--program", "kv"});
  cluster.ok({"stream", "create", "log", "--bind", "t"});
  put({"secret"});
  expect_refusal(cluster.run({"state", "keys", "absent"}), 1, "absent");
  expect_refusal(cluster.run({"state", "keys", "log"}), 1, "log");
  for (const std::uint32_t limit : {0, 10'001}) {
    const Result<KeyPage> page = client.state_keys("s", {.limit = limit});
    ASSERT_FALSE(page);
    EXPECT_THAT(page.error().message, HasSubstr("from 1 to 10000"));
  }

  const auto as = [this](const std::string& user, const Words& arguments) {
    return finish(
        *cluster.spawn(arguments, {"WEIR_USER=" + user, "WEIR_PASSWORD=p", "WEIR_NEW_PASSWORD=p"}));
  };
  cluster.ok({"user", "add", "root", "--admin"}, "p");
  ASSERT_EQ(as("root", {"user", "add", "reader", "--allow", "consume::s"}).status, 0);
  ASSERT_EQ(
      as("root", {"user", "add", "writer", "--allow", "publish", "--allow", "consume::t"}).status,
      0);
  EXPECT_EQ(as("reader", {"state", "keys", "s"}).out, "secret\n");
  expect_refusal(as("writer", {"state", "keys", "s"}), 1, "consume on all of 's'");
}

TEST_F(Tables, AStateInFilesIsMeasuredVerifiedBackedUpAndRestored) {
  cluster.ok({"state", "create", "s", "--program", "kv"});
  const Words keys = numbered_keys(200);
  const std::string value(64 << 10, 'v');
  put(keys, value);
  EXPECT_TRUE(eventually([&] { return metric(cluster, 1, "weir_table_merged_bytes_total") > 0; }));
  const auto measured = metrics(cluster, 1);
  EXPECT_GT(
      measured.at("weir_table_flushed_bytes_total") + measured.at("weir_table_unflushed_bytes"),
      200 << 16);
  EXPECT_LT(measured.at("weir_table_unflushed_bytes"), 4 << 20);
  EXPECT_GT(measured.at("weir_table_cache_bytes"), 0);

  const Scratch scratch;
  cluster.ok({"backup", scratch / "backup"});
  ASSERT_FALSE(table_files_in(scratch / "backup").empty());
  cluster.stop({1}, SIGKILL);
  cluster.ok({"verify", cluster.data(1)});
  std::filesystem::remove_all(cluster.data(1));
  cluster.ok({"restore", scratch / "backup", "--data", cluster.data(1)});
  cluster.ok({"verify", cluster.data(1)});

  const std::filesystem::path file = table_files_in(cluster.data(1)).at(0);
  const std::string intact = read_file(file);
  std::string damaged = intact;
  damaged[damaged.size() / 2] ^= 1;
  write_file(file, damaged);
  const Finished verdict = cluster.run({"verify", cluster.data(1)});
  EXPECT_EQ(verdict.status, 1) << verdict;
  EXPECT_THAT(verdict.out + verdict.err, HasSubstr(file.filename().string()));
  write_file(file, intact);

  cluster.start(1);
  Client heir = connect(cluster.client_options());
  EXPECT_EQ(lines_of(cluster.ok({"state", "keys", "s"})), keys);
  for (const std::string& key : keys) {
    ASSERT_TRUE(must(heir.query({"s", json{{"key", key}}.dump()}).get()) == '"' + value + '"')
        << key;
    ASSERT_TRUE(must(heir.command_receipt("s", key, key))) << key;
  }
}

}  // namespace
}  // namespace weir::test
