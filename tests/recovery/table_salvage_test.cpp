// Damage to a table file of which there is no other copy.

#include <fmt/core.h>

#include <csignal>
#include <thread>

#include "tests/process/crashes.h"
#include "tests/recovery/nodes.h"

namespace weir::test {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

/// The `kv` state "s", whose checkpoints name one table file. Each state has a block of its own.
class SalvagedTable : public Nodes {
 protected:
  static constexpr std::size_t kKeys = 300;

  explicit SalvagedTable(std::size_t nodes = 1) : Nodes(nodes) {
    create_stream("other");
    publish("other", 3);
    cluster.ok({"state", "create", "s", "--program", "kv"});
    put_all("old");
    checkpoint("s", nodes == 1 ? "1" : "1,2,3");
    for (std::size_t node = 1; node <= nodes; ++node) {
      EXPECT_TRUE(eventually([&] { return files_of(node, ".table").size() == 1; }));
    }
  }

  static std::string key(std::size_t number) { return fmt::format("k{:03}", number); }
  static std::string value(std::size_t number, std::string_view age = "old") {
    return fmt::format("{} value of {:.<8000}", age, key(number));
  }
  static std::string put_command(const std::string& name, const std::string& state) {
    return nlohmann::json{{"op", "put"}, {"key", name}, {"value", state}}.dump();
  }

  void put_all(std::string_view age) {
    std::vector<Future<Execution>> sent;
    for (std::size_t number = 0; number < kKeys; ++number) {
      sent.push_back(client.execute({"s", put_command(key(number), value(number, age)), key(number),
                                     fmt::format("{}-{}", age, key(number))}));
    }
    for (Future<Execution>& each : sent) ASSERT_TRUE(std::get<Receipt>(each.get()).applied);
  }

  [[nodiscard]] fs::path table(std::size_t node = 1) const {
    return files_of(node, ".table").at(0);
  }
  static void spoil(const fs::path& file, std::string_view text) {
    overwrite(file, read_file(file).find(text), "?");
  }

  /// The numbers of the keys that lack their first value.
  std::vector<std::size_t> changed_keys() const {
    Client reader = connect(cluster.client_options());
    std::vector<std::size_t> changed;
    for (std::size_t number = 0; number < kKeys; ++number) {
      const std::string query = nlohmann::json{{"key", key(number)}}.dump();
      if (must(reader.query({"s", query}).get()) != '"' + value(number) + '"') {
        changed.push_back(number);
      }
    }
    return changed;
  }

  /// Returns the salvage's report.
  std::string salvage_and_start() {
    expect_refusal_to_verify();
    std::string report = cluster.ok({"salvage", cluster.data(1)});
    EXPECT_THAT(cluster.ok({"verify", cluster.data(1)}), HasSubstr("sound"));
    EXPECT_THAT(cluster.ok({"salvage", cluster.data(1)}), HasSubstr("nothing to salvage"));
    cluster.start(1);
    expect_all_published("other");
    return report;
  }

  void expect_refusal_to_verify() const {
    const Finished verified = cluster.run({"verify", cluster.data(1)});
    EXPECT_EQ(verified.status, 1) << verified;
    EXPECT_THAT(verified.err, AllOf(HasSubstr(".table"), HasSubstr("weir salvage")));
  }

  /// Puts a restored backup in the node's place.
  void back_up_and_restore() {
    const Scratch scratch;
    cluster.ok({"backup", scratch / "backup"});
    cluster.stop({1}, SIGKILL);
    fs::remove_all(cluster.data(1));
    cluster.ok({"restore", scratch / "backup", "--data", cluster.data(1)});
    cluster.start(1);
  }
};

TEST_F(SalvagedTable, ADamagedBlockCostsItsOwnRowsAndTheLaterEntriesStillApply) {
  cluster.ok({"execute", "s", put_command(key(7), "later")});
  // The node logs the state's digest at a tick.
  std::this_thread::sleep_for(std::chrono::milliseconds(500));
  cluster.stop({1}, SIGTERM);
  const fs::path file = table();
  spoil(file, value(100));

  const std::string loss = "in default/s/0, keys from 'k099' to 'k101' may be lost";
  EXPECT_THAT(salvage_and_start(),
              AllOf(HasSubstr(file.filename().string()), HasSubstr(loss), Not(HasSubstr("ids")),
                    HasSubstr("default/s/0 goes on"), Not(HasSubstr("default/other/0"))));
  EXPECT_THAT(read_file(file.string() + ".lost"), HasSubstr(loss));
  EXPECT_THAT(changed_keys(), ElementsAre(7, 100));
  EXPECT_TRUE(must(client.command_receipt("s", key(100), "old-k100")));
  back_up_and_restore();
  EXPECT_THAT(changed_keys(), ElementsAre(7, 100));
  EXPECT_EQ(cluster.ok({"query", "s", R"({"key":"k007"})"}), "\"later\"\n");
}

TEST_F(SalvagedTable, AFileWhoseBlocksAreSoundIsMadeAgainByteForByte) {
  cluster.stop({1}, SIGKILL);
  const fs::path file = table();
  const std::string sound = read_file(file);
  // The index is the keys, with nothing between them.
  const std::size_t in_index = sound.find("mk100mk101");
  ASSERT_NE(in_index, std::string::npos);
  const auto flipped = [&sound](std::size_t at) {
    std::string bytes = sound;
    bytes[at] ^= 1;
    return bytes;
  };
  for (const std::string& damaged :
       {flipped(0), flipped(in_index), flipped(sound.size() - 1), sound.substr(0, in_index)}) {
    write_file(file, damaged);
    EXPECT_THAT(cluster.ok({"salvage", cluster.data(1)}), HasSubstr("has lost no row"));
    EXPECT_TRUE(read_file(file) == sound);
  }
  cluster.start(1);
  EXPECT_THAT(changed_keys(), IsEmpty());
}

TEST_F(SalvagedTable, TheBlocksAfterAHoleAreFoundWithoutTheIndex) {
  cluster.stop({1}, SIGKILL);
  const std::string sound = read_file(table());
  // From within one block over the next one's length, and the end of the file.
  overwrite(table(), sound.find(value(50)), std::string(10'000, '\0'));
  fs::resize_file(table(), sound.find(value(250)));
  const std::string report = salvage_and_start();
  EXPECT_THAT(report, AllOf(HasSubstr("from 'k049' to 'k052'"), HasSubstr("from 'k249' to")));
  const std::vector<std::size_t> changed = changed_keys();
  ASSERT_GE(changed.size(), 3U);
  EXPECT_THAT(std::vector(changed.begin(), changed.begin() + 3), ElementsAre(50, 51, 250));
  EXPECT_LT(changed.back(), kKeys - 1) << "the last keys were in the memtable";
}

TEST_F(SalvagedTable, AMissingFileCostsItsIdsAndKeysAndThePartitionGoesOn) {
  cluster.stop({1}, SIGKILL);
  fs::remove(table());
  EXPECT_THAT(salvage_and_start(), AllOf(HasSubstr("ids from 'old-k000' to the last"),
                                         HasSubstr("keys from the first to 'k2")));
  const std::vector<std::size_t> changed = changed_keys();
  ASSERT_GT(changed.size(), 200U);
  EXPECT_LT(changed.back(), kKeys - 1);
  // The forgotten ids take effect again.
  put_all("old");
  back_up_and_restore();
  EXPECT_THAT(changed_keys(), IsEmpty());
}

TEST_F(SalvagedTable, APartitionThatIsStuckInAMergeGoesOnWithEveryAcknowledgedWrite) {
  cluster.stop({1}, SIGKILL);
  const fs::path file = table();
  spoil(file, value(100));
  cluster.start(1);
  const std::string large(100'000, 'z');
  const auto put_large = [&](std::size_t number) {
    return cluster.run(
        {"execute", "s", put_command(fmt::format("z{}", number), large), "--timeout", "3s"});
  };
  std::size_t acknowledged = 0;
  while (put_large(acknowledged).status == 0) ASSERT_LT(++acknowledged, 200U);
  EXPECT_THAT(put_large(acknowledged).err,
              AllOf(HasSubstr(file.filename().string()), HasSubstr("weir salvage")));
  await_log(1, "weir salvage");
  publish("other", 1);

  cluster.stop({1}, SIGKILL);
  EXPECT_THAT(salvage_and_start(), HasSubstr("from 'k099' to 'k101'"));
  EXPECT_EQ(put_large(acknowledged).status, 0);
  EXPECT_TRUE(eventually([&] { return metric(cluster, 1, "weir_table_merged_bytes_total") > 0; }));
  back_up_and_restore();
  EXPECT_THAT(changed_keys(), ElementsAre(100));
  EXPECT_EQ(lines_of(cluster.ok({"state", "keys", "s", "--prefix", "z"})).size(), acknowledged + 1);
}

TEST_F(SalvagedTable, AStreamKeepsItsMessagesAndMostOfItsIds) {
  constexpr std::size_t kLines = 20'000;
  create_stream("log");
  const std::string id(100, 'i');
  const Words import{"publish", "log", "--lines", "--id", id};
  cluster.ok(import, numbered_lines(kLines));
  checkpoint("log");
  ASSERT_TRUE(eventually([&] { return files_of(1, ".table").size() > 1; }));
  cluster.stop({1}, SIGKILL);
  for (const fs::path& file : files_of(1, ".table")) {
    if (read_file(file).find(id + ":5000") != std::string::npos) spoil(file, id + ":5000");
  }
  EXPECT_THAT(salvage_and_start(),
              AllOf(HasSubstr("in default/log/0, ids from '" + id), Not(HasSubstr("keys"))));
  EXPECT_EQ(must(client.offsets("log", 0)).next, Offset(kLines));
  cluster.ok(import, numbered_lines(kLines));
  const std::uint64_t repeated = must(client.offsets("log", 0)).next.value - kLines;
  EXPECT_GT(repeated, 0U);
  EXPECT_LE(repeated, 4096 / id.size()) << "one block";
}

TEST_F(SalvagedTable, ASalvageThatCrashesAtAnyStepCanBeRunAgain) {
  cluster.ok({"execute", "s", put_command(key(7), "later")});
  cluster.stop({1}, SIGKILL);
  const fs::path file = table();
  spoil(file, value(100));
  Crashes crashes;
  Child salvage(crashes.recording(cluster.data(1)) + Words{"salvage", cluster.data(1)});
  ASSERT_EQ(salvage.wait(), 0) << salvage.err();
  const std::vector<Crashes::Crash> all = crashes.all();
  EXPECT_GE(all.size(), 10U);
  for (const Crashes::Crash& crash : all) {
    SCOPED_TRACE(crash.name);
    fs::remove_all(cluster.data(1));
    fs::copy(crash.directories.front(), cluster.data(1));
    cluster.ok({"salvage", cluster.data(1)});
    cluster.ok({"verify", cluster.data(1)});
    EXPECT_THAT(read_file(file.string() + ".lost"), HasSubstr("from 'k099' to 'k101'"));
    cluster.start(1);
    EXPECT_THAT(changed_keys(), ElementsAre(7, 100));
    cluster.stop({1}, SIGKILL);
  }
}

class SalvagedTableOnThreeNodes : public SalvagedTable {
 protected:
  SalvagedTableOnThreeNodes() : SalvagedTable(3) {}
};

TEST_F(SalvagedTableOnThreeNodes, NoRowIsDroppedThatAnotherReplicaMayHave) {
  cluster.stop({1}, SIGKILL);
  const fs::path file = table();
  const std::string sound = read_file(file);
  spoil(file, value(100));
  const std::string damaged = read_file(file);
  EXPECT_THAT(cluster.ok({"salvage", cluster.data(1)}),
              HasSubstr("default/s/0 is left to the other nodes"));
  EXPECT_TRUE(read_file(file) == damaged);
  cluster.start(1);
  EXPECT_TRUE(eventually([&] { return read_file(file) == sound; }));
  EXPECT_THAT(changed_keys(), IsEmpty());
}

TEST_F(SalvagedTableOnThreeNodes, AFileThatIsDamagedOnAllIsSalvagedAndRestored) {
  cluster.stop({1, 2, 3}, SIGKILL);
  const Scratch scratch;
  Words restore{"restore", "--data", scratch / "restored", "--allow-stale"};
  for (const std::size_t node : {1U, 2U, 3U}) {
    spoil(table(node), value(100));
    EXPECT_THAT(cluster.ok({"salvage", cluster.data(node), "--no-other-copy"}),
                HasSubstr("from 'k099' to 'k101'"));
    restore.push_back(cluster.data(node));
  }
  cluster.ok(restore);
  Child heir(weir_command(
      {"serve", "--data", scratch / "restored", "--listen", cluster.port(1).address()}));
  heir.await("is ready");
  EXPECT_THAT(changed_keys(), ElementsAre(100));
}

}  // namespace
}  // namespace weir::test
