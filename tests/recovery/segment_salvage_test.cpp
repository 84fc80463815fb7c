// Damage to a segment of which there is no other copy.

#include <fmt/core.h>
#include <sys/stat.h>

#include <csignal>
#include <fstream>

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

/// The stream "s", whose checkpoints name one segment. Each message is a batch of its own.
class SalvagedSegment : public Nodes {
 protected:
  static constexpr std::size_t kMessages = 100;

  explicit SalvagedSegment(std::size_t nodes = 1) : Nodes(nodes) {
    create_stream("s");
    add("s", kMessages);
    checkpoint("s", nodes == 1 ? "1" : "1,2,3");
    for (std::size_t node = 1; node <= nodes; ++node) {
      EXPECT_TRUE(eventually([&] { return files_of(node, ".segment").size() == 1; }));
    }
  }

  static std::string text(std::size_t number) { return fmt::format("text {:.<2000}", number); }

  void add(const std::string& topic, std::size_t count) {
    for (; count > 0; --count) must(client.publish({topic, text(added_[topic]++)}).get());
  }

  [[nodiscard]] fs::path segment(std::size_t node = 1) const {
    return files_of(node, ".segment").at(0);
  }
  static void spoil(const fs::path& file, std::size_t number) {
    overwrite(file, read_file(file).find(text(number).substr(0, 10)), "?");
  }

  /// Reads the whole stream, in which all other messages must be as they were.
  std::vector<std::size_t> lost_offsets() {
    const std::vector<std::string> lines = lines_of(cluster.ok({"read", "s", "--json"}));
    EXPECT_EQ(lines.size(), added_["s"]);
    std::vector<std::size_t> lost;
    for (std::size_t offset = 0; offset < lines.size(); ++offset) {
      const nlohmann::json message = nlohmann::json::parse(lines[offset]);
      EXPECT_EQ(message.at("offset"), offset);
      if (message.at("topic") == "$lost") lost.push_back(offset);
      EXPECT_EQ(message.at("payload"), message.at("topic") == "$lost" ? "" : text(offset));
    }
    return lost;
  }

  /// Returns the salvage's report.
  std::string salvage_and_start() {
    const Finished verified = cluster.run({"verify", cluster.data(1)});
    EXPECT_EQ(verified.status, 1) << verified;
    EXPECT_THAT(verified.err, AllOf(HasSubstr(".segment"), HasSubstr("weir salvage")));
    std::string report = cluster.ok({"salvage", cluster.data(1)});
    EXPECT_THAT(cluster.ok({"verify", cluster.data(1)}), HasSubstr("sound"));
    EXPECT_THAT(cluster.ok({"salvage", cluster.data(1)}), HasSubstr("nothing to salvage"));
    cluster.start(1);
    return report;
  }

 private:
  std::map<std::string, std::size_t> added_;
};

TEST_F(SalvagedSegment, ADamagedBatchCostsItsOwnMessagesAndBackupsWorkAgain) {
  add("s", 5);
  cluster.ok({"read", "s", "--consumer", "early", "--count", "1"});
  const auto generation = [this] {
    return nlohmann::json::parse(cluster.ok({"consumer", "info", "s", "early", "--json"}))
        .at("partitions")
        .at(0)
        .at("generation");
  };
  const nlohmann::json before = generation();
  cluster.stop({1}, SIGKILL);
  const fs::path file = segment();
  spoil(file, 40);
  cluster.start(1);
  await_log(1, "weir salvage");
  EXPECT_NE(cluster.run({"read", "s"}).status, 0);
  cluster.stop({1}, SIGKILL);

  const std::string loss = "in default/s/0, the message at offset 40 is lost";
  EXPECT_THAT(salvage_and_start(), AllOf(HasSubstr(file.filename().string()), HasSubstr(loss),
                                         HasSubstr("default/s/0 goes on")));
  EXPECT_THAT(read_file(file.string() + ".lost"), HasSubstr(loss));
  EXPECT_EQ(generation(), before) << "or handlers' effects would happen again";
  add("s", 5);
  EXPECT_THAT(lost_offsets(), ElementsAre(40));
  EXPECT_EQ(lines_of(cluster.ok({"read", "s", "--consumer", "c"})).size(), kMessages + 10);

  const Scratch scratch;
  cluster.ok({"backup", scratch / "backup"});
  cluster.stop({1}, SIGKILL);
  fs::remove_all(cluster.data(1));
  cluster.ok({"restore", scratch / "backup", "--data", cluster.data(1)});
  cluster.start(1);
  EXPECT_THAT(lost_offsets(), ElementsAre(40));
}

TEST_F(SalvagedSegment, AFileWhoseBatchesAreSoundIsMadeAgainByteForByte) {
  cluster.stop({1}, SIGKILL);
  const std::string sound = read_file(segment());
  overwrite(segment(), 0, "?");
  EXPECT_THAT(salvage_and_start(),
              AllOf(HasSubstr("has lost no message"), Not(HasSubstr("goes on"))));
  EXPECT_TRUE(read_file(segment()) == sound);
  EXPECT_THAT(lost_offsets(), IsEmpty());
}

TEST_F(SalvagedSegment, TheLastBlockIsTakenFromTheCheckpoint) {
  const fs::path checkpoint =
      segment().string().substr(0, segment().string().rfind('-')) + ".checkpoint";
  const std::string before = read_file(checkpoint);
  // A checkpoint soon follows sideloaded bytes.
  must(client.publish({"s", std::string(500'000, 'x')}).get());
  ASSERT_TRUE(eventually([&] { return read_file(checkpoint) != before; }));
  cluster.stop({1}, SIGKILL);
  const std::string sound = read_file(segment());
  overwrite(segment(), sound.size() - 1, "?");
  EXPECT_THAT(salvage_and_start(), HasSubstr("has lost no message"));
  EXPECT_TRUE(read_file(segment()) == sound);
}

TEST_F(SalvagedSegment, AMissingFileKeepsItsOffsetsAndItsIndexCanBeMadeAgainLater) {
  cluster.stop({1}, SIGKILL);
  fs::remove(segment());
  EXPECT_THAT(salvage_and_start(), HasSubstr("the 100 messages at offsets 0 to 99"));
  EXPECT_TRUE(fs::remove(segment().string() + ".lost"));

  add("s", kMessages);
  checkpoint("s");
  ASSERT_TRUE(eventually([&] { return files_of(1, ".index").size() == 1; }));
  cluster.stop({1}, SIGKILL);
  fs::remove(files_of(1, ".index").at(0));
  cluster.start(1);
  await_log(1, "is repaired from its segment");
  EXPECT_EQ(lost_offsets().size(), kMessages);
}

TEST_F(SalvagedSegment, AQueueDeliversTheRestAndAStandInForEachLostMessage) {
  cluster.ok({"queue", "create", "q", "--bind", "q"});
  add("q", 10);
  checkpoint("q");
  ASSERT_TRUE(eventually([&] { return files_of(1, ".segment").size() == 2; }));
  cluster.stop({1}, SIGKILL);
  for (const fs::path& file : files_of(1, ".segment")) spoil(file, 3);
  EXPECT_THAT(salvage_and_start(), HasSubstr("in default/q/0, the message at offset 3 is lost"));
  const std::vector<std::string> taken =
      lines_of(cluster.ok({"take", "q", "--count", "10", "--json"}));
  ASSERT_EQ(taken.size(), 10U);
  for (std::size_t i = 0; i < taken.size(); ++i) {
    EXPECT_THAT(taken[i], HasSubstr(i == 3 ? "$lost" : text(i)));
  }
}

TEST_F(SalvagedSegment, NothingIsGivenUpUntilAHandoffHasBeenAborted) {
  cluster.stop({1}, SIGKILL);
  spoil(segment(), 40);
  const fs::path file = segment();
  const std::string damaged = read_file(file);
  cluster.start(1);
  EXPECT_NE(cluster.run({"handoff", "s", "0", "--to", "1", "--timeout", "1s"}).status, 0);
  cluster.stop({1}, SIGKILL);
  EXPECT_THAT(cluster.ok({"salvage", cluster.data(1)}), HasSubstr("is being handed off"));
  EXPECT_TRUE(read_file(file) == damaged);
  cluster.start(1);
  cluster.ok({"handoff", "s", "0", "--abort"});
  cluster.stop({1}, SIGKILL);
  EXPECT_THAT(cluster.ok({"salvage", cluster.data(1)}), HasSubstr("at offset 40"));
  cluster.start(1);
  EXPECT_THAT(lost_offsets(), ElementsAre(40));
}

TEST_F(SalvagedSegment, ASalvageThatCrashesAtAnyStepCanBeRunAgain) {
  add("s", 1);
  cluster.stop({1}, SIGKILL);
  spoil(segment(), 40);
  spoil(segment(), 41);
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
    EXPECT_THAT(read_file(segment().string() + ".lost"),
                HasSubstr("the 2 messages at offsets 40 to 41"));
    cluster.start(1);
    EXPECT_THAT(lost_offsets(), ElementsAre(40, 41));
    cluster.stop({1}, SIGKILL);
  }
}

class SalvagedSegmentOnThreeNodes : public SalvagedSegment {
 protected:
  SalvagedSegmentOnThreeNodes() : SalvagedSegment(3) {}
};

TEST_F(SalvagedSegmentOnThreeNodes, NoMessageIsGivenUpThatAnotherReplicaMayHave) {
  cluster.stop({1}, SIGKILL);
  const std::string sound = read_file(segment());
  spoil(segment(), 40);
  const std::string damaged = read_file(segment());
  EXPECT_THAT(cluster.ok({"salvage", cluster.data(1)}),
              HasSubstr("default/s/0 is left to the other nodes"));
  EXPECT_TRUE(read_file(segment()) == damaged);
  cluster.start(1);
  EXPECT_TRUE(eventually([&] { return read_file(segment()) == sound; }));
  EXPECT_THAT(lost_offsets(), IsEmpty());
}

// A hole in a sparse file stays one until it is written.
TEST_F(SalvagedSegmentOnThreeNodes, ARepairWritesOnlyTheBlocksThatDiffer) {
  const std::string zeros(64 << 10, '\0');
  must(client.publish({"s", zeros}).get());
  add("s", 10);
  checkpoint("s", "1,2,3");
  ASSERT_TRUE(eventually([&] { return files_of(1, ".segment").size() == 1; }));
  cluster.stop({1}, SIGKILL);
  const std::string sound = read_file(segment());
  const std::size_t hole = sound.find(zeros);
  spoil(segment(), 40);
  fs::resize_file(segment(), hole);
  fs::resize_file(segment(), hole + zeros.size());
  std::ofstream(segment(), std::ios::app) << sound.substr(hole + zeros.size());
  const auto bytes_on_disk = [this] {
    struct stat status{};
    EXPECT_EQ(::stat(segment().c_str(), &status), 0);
    return static_cast<std::size_t>(status.st_blocks) * 512;
  };
  ASSERT_LT(bytes_on_disk(), sound.size() - zeros.size() / 2);
  cluster.start(1);
  await_log(1, "is repaired from node");
  EXPECT_TRUE(read_file(segment()) == sound);
  EXPECT_LT(bytes_on_disk(), sound.size() - zeros.size() / 2);
}

TEST_F(SalvagedSegmentOnThreeNodes, AFileThatIsDamagedOnAllIsSalvagedAndRestored) {
  cluster.stop({1, 2, 3}, SIGKILL);
  const Scratch scratch;
  Words restore{"restore", "--data", scratch / "restored", "--allow-stale"};
  for (const std::size_t node : {1U, 2U, 3U}) {
    spoil(segment(node), 40);
    EXPECT_THAT(cluster.ok({"salvage", cluster.data(node), "--no-other-copy"}),
                HasSubstr("at offset 40"));
    restore.push_back(cluster.data(node));
  }
  cluster.ok(restore);
  Child heir(weir_command(
      {"serve", "--data", scratch / "restored", "--listen", cluster.port(1).address()}));
  heir.await("is ready");
  EXPECT_THAT(lost_offsets(), ElementsAre(40));
}

TEST_F(SalvagedSegmentOnThreeNodes, ARestorePrefersTheSoundCopiesToASalvagedOne) {
  await_settled();
  cluster.stop({1, 2, 3}, SIGKILL);
  spoil(segment(), 40);
  EXPECT_THAT(cluster.ok({"salvage", cluster.data(1), "--no-other-copy"}), HasSubstr("offset 40"));
  const Scratch scratch;
  cluster.ok({"restore", cluster.data(1), cluster.data(2), cluster.data(3), "--data",
              scratch / "restored"});
  Child heir(weir_command(
      {"serve", "--data", scratch / "restored", "--listen", cluster.port(1).address()}));
  heir.await("is ready");
  EXPECT_THAT(lost_offsets(), IsEmpty());
}

}  // namespace
}  // namespace weir::test
