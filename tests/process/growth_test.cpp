// `weir stream update --partitions` and `weir stream trim`.

#include <csignal>

#include "tests/process/messaging.h"

namespace weir::test {
namespace {

using ::testing::UnorderedElementsAreArray;

class Growth : public Messaging {
 protected:
  static constexpr std::size_t kKeys = 12;

  explicit Growth(std::size_t nodes = 1) : Messaging(nodes) {
    cluster.ok({"stream", "create", "s", "--bind", "s"});
  }

  void grow(const std::string& partitions) const {
    cluster.ok({"stream", "update", "s", "--partitions", partitions});
  }
  [[nodiscard]] std::string trim(const Words& flags) const {
    return cluster.ok(Words{"stream", "trim", "s"} + flags);
  }
  [[nodiscard]] Words stored(const Words& flags = {}) const {
    return lines_of(cluster.ok(Words{"read", "s"} + flags));
  }

  /// Publishes a message for each key, whose payload is also its id. Gives the payloads.
  Words publish_keyed(const std::string& prefix) const {
    Words payloads;
    for (std::size_t key = 0; key < kKeys; ++key) {
      const std::string& id = payloads.emplace_back(prefix + std::to_string(key));
      cluster.ok({"publish", "s", id, "--key", std::to_string(key), "--id", id});
    }
    return payloads;
  }

  void expect_to_follow_growth(const Words& flags) {
    publish_lines("s", "first\n");
    const auto follower =
        cluster.spawn(Words{"read", "s", "--follow", "--count", std::to_string(kKeys + 1)} + flags);
    follower->await("first\n");
    grow("3");
    const Words later = publish_keyed("later");
    ASSERT_FALSE(stored({"--partition", "2"}).empty());
    const Finished finished = finish(*follower);
    EXPECT_EQ(finished.status, 0) << finished;
    EXPECT_THAT(lines_of(finished.out), UnorderedElementsAreArray(Words{"first"} + later));
  }
};

class GrowthOnThreeNodes : public Growth {
 protected:
  GrowthOnThreeNodes() : Growth(3) {}
};

TEST_F(Growth, OldMessagesStayAndNewOnesSpread) {
  const Words old = publish_keyed("old");
  grow("3");
  EXPECT_EQ(stored({"--partition", "0"}), old);
  const Words later = publish_keyed("later");
  EXPECT_FALSE(stored({"--partition", "1"}).empty());
  EXPECT_FALSE(stored({"--partition", "2"}).empty());
  EXPECT_THAT(stored(), UnorderedElementsAreArray(old + later));
}

TEST_F(Growth, NoPartitionIsRemoved) {
  grow("3");
  grow("3");
  expect_refusal(cluster.run({"stream", "update", "s", "--partitions", "2"}), 1,
                 "none can be removed");
}

TEST_F(GrowthOnThreeNodes, AnIdIsStoredOnceHoweverOftenTheStreamHasGrown) {
  const Words first = publish_keyed("first");
  grow("2");
  publish_keyed("first");
  const Words second = publish_keyed("second");
  grow("5");
  cluster.stop({1}, SIGKILL);
  publish_keyed("first");
  publish_keyed("second");
  EXPECT_THAT(stored(), UnorderedElementsAreArray(first + second));
}

TEST_F(Growth, SoIsOneWithoutAKey) {
  const Words publish{"publish", "s", "--lines", "--id", "batch"};
  cluster.ok(publish, numbered_lines(50));
  grow("4");
  cluster.ok(publish, numbered_lines(100));
  EXPECT_THAT(stored(), UnorderedElementsAreArray(lines_of(numbered_lines(100))));
}

TEST_F(Growth, AFollowerPicksUpAddedPartitions) { expect_to_follow_growth({}); }

TEST_F(Growth, SoDoesAFollowerThatIsAConsumer) { expect_to_follow_growth({"--consumer", "c"}); }

TEST_F(Growth, AConsumerThatWasAwayMissesNothingInAddedPartitions) {
  const Words consumer{"--consumer", "c", "--from", "end"};
  EXPECT_EQ(stored(consumer), Words());
  grow("3");
  const Words later = publish_keyed("later");
  EXPECT_THAT(stored(consumer), UnorderedElementsAreArray(later));
}

using Trimming = Growth;

TEST_F(Trimming, ItKeepsFromAnOffsetOnAndOutlastsAKill) {
  publish_lines("s", numbered_lines(5));
  EXPECT_EQ(trim({"--before", "3"}), "s/0 now begins at offset 3\n");
  EXPECT_EQ(trim({"--before", "1"}), "s/0 now begins at offset 3\n");
  cluster.stop({1}, SIGKILL);
  cluster.start(1);
  EXPECT_EQ(stored(), (Words{"3", "4"}));
  expect_refusal(cluster.run({"stream", "trim", "s", "--before", "6"}), 1, "offset 6");
}

TEST_F(Trimming, ItKeepsFromATimeOn) {
  publish_lines("s", numbered_lines(2));
  EXPECT_EQ(trim({"--before", "2001-01-01T00:00:00Z"}), "s/0 now begins at offset 0\n");
  EXPECT_EQ(trim({"--before", "2200-01-01T00:00:00Z"}), "s/0 now begins at offset 2\n");
  EXPECT_EQ(stored(), Words());
}

TEST_F(Trimming, ItTakesOnePartitionOrAll) {
  grow("2");
  publish_keyed("old");
  const Words kept = stored({"--partition", "0"});
  expect_refusal(cluster.run({"stream", "trim", "s", "--before", "1"}), 1,
                 "name one with --partition");
  EXPECT_EQ(ask({"stream", "trim", "s", "--before", "end", "--partition", "1"}),
            (nlohmann::json{{"name", "s"}, {"partition", 1}, {"earliest", kKeys - kept.size()}}));
  EXPECT_EQ(stored(), kept);
  EXPECT_EQ(lines_of(trim({"--before", "end"})).size(), 2U);
  EXPECT_EQ(stored(), Words());
}

TEST_F(Trimming, ATrimmedMessageIsNotStoredAgainUnderItsId) {
  const Words all = publish_keyed("old");
  EXPECT_EQ(trim({"--before", "5"}), "s/0 now begins at offset 5\n");
  publish_keyed("old");
  EXPECT_EQ(stored(), Words(all.begin() + 5, all.end()));
  EXPECT_EQ(trim({"--before", "end"}), "s/0 now begins at offset 12\n");
  publish_keyed("old");
  EXPECT_EQ(stored(), Words());
}

}  // namespace
}  // namespace weir::test
