#include <fmt/core.h>
#include <gmock/gmock.h>

#include <atomic>
#include <csignal>
#include <deque>
#include <future>
#include <map>
#include <thread>

#include "tests/process/cluster.h"

namespace weir::test {
namespace {

using ::testing::HasSubstr;

constexpr std::uint32_t kPartitions = 2;

/// Publishes 0, 1, 2 and so on to the partitions in turn, always with many in flight.
class Publisher {
 public:
  explicit Publisher(ClientOptions options) : client_(connect(std::move(options))) {}
  ~Publisher() { stop_ = true; }

  /// Waits until messages that have not yet been sent are acknowledged.
  void await_progress() {
    const std::size_t goal = acknowledged_ + (3 * kInFlight);
    if (!eventually([&] { return acknowledged_ >= goal || stop_; })) {
      throw std::runtime_error("publishing is stuck");
    }
    if (stop_) outcome_.get();
  }

  /// Where each message was said to be stored.
  std::vector<Copy> finish() {
    stop_ = true;
    return outcome_.get();
  }

 private:
  static constexpr std::size_t kInFlight = 200;

  std::vector<Copy> publish() try {
    std::vector<Copy> copies;
    std::deque<Future<Result<Acknowledgement>>> window;
    for (std::uint32_t number = 0; !stop_ || !window.empty();) {
      if (!stop_ && window.size() < kInFlight) {
        window.push_back(client_.publish(
            {.topic = "n", .payload = std::to_string(number), .partition = number % kPartitions}));
        // Unpaced, it would write gigabytes while a slow machine restarts a node.
        if (++number % 20 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
        continue;
      }
      copies.push_back(only_copy(window.front().get()));
      window.pop_front();
      ++acknowledged_;
    }
    return copies;
  } catch (const std::exception&) {
    stop_ = true;
    throw;
  }

  Client client_;
  std::atomic<bool> stop_ = false;
  std::atomic<std::size_t> acknowledged_ = 0;
  std::future<std::vector<Copy>> outcome_ =
      std::async(std::launch::async, [this] { return publish(); });
};

TEST(Failover, AcknowledgedMessagesSurviveKillsAndHandoffsOnceAndInOrder) {
  Cluster cluster(3);
  cluster.ok({"stream", "create", "numbers", "--bind", "n", "--partitions", "2", "--segment-bytes",
              "64KiB"});
  Publisher publisher(cluster.client_options());
  const auto kill_all_and_restart = [&] {
    cluster.stop({1, 2, 3}, SIGKILL);
    for (const std::size_t node : {1, 2, 3}) cluster.start(node);
  };
  publisher.await_progress();

  for (const std::size_t node : {1, 2, 3}) {
    EXPECT_EQ(cluster.stop({node}, SIGKILL), 128 + SIGKILL);
    publisher.await_progress();
    cluster.start(node);
    publisher.await_progress();
  }
  EXPECT_THAT(cluster.ok({"handoff", "numbers", "0", "--to", "2"}), HasSubstr("at epoch 2"));
  publisher.await_progress();
  kill_all_and_restart();
  publisher.await_progress();
  EXPECT_THAT(cluster.ok({"handoff", "numbers", "0", "--to", "1,2,3"}), HasSubstr("at epoch 3"));
  // Node 2 was the only owner, so now the others must have everything.
  cluster.stop({2}, SIGKILL);
  publisher.await_progress();
  cluster.start(2);
  const std::vector<Copy> copies = publisher.finish();
  kill_all_and_restart();

  Client reader = connect(cluster.client_options());
  std::vector<std::vector<StoredMessage>> partitions;
  for (std::uint32_t partition = 0; partition < kPartitions; ++partition) {
    partitions.push_back(read_partition(reader, "numbers", partition));
  }
  ASSERT_EQ(partitions[0].size() + partitions[1].size(), copies.size());
  std::map<std::uint64_t, std::size_t> written_in_epoch;
  for (std::size_t number = 0; number < copies.size(); ++number) {
    const auto& stored = std::get<Stored>(copies[number].outcome);
    const StoredMessage& found = partitions[number % kPartitions].at(number / kPartitions);
    ASSERT_EQ(found.message.payload, std::to_string(number));
    ASSERT_EQ(copies[number].partition, number % kPartitions);
    ASSERT_EQ(stored.offset.value, found.offset.value) << "message " << number;
    ++written_in_epoch[stored.epoch.value];
  }
  EXPECT_EQ(written_in_epoch.size(), 3U);
}

TEST(Failover, PublishingLinesCarriesOnThroughTheLossOfEachNode) {
  Cluster cluster(3);
  cluster.ok({"stream", "create", "numbers", "--bind", "n"});
  const auto publisher = cluster.spawn({"publish", "n", "--lines", "--timeout", "90s"});
  std::string sent;
  for (const std::size_t node : {1, 2, 3}) {
    std::string lines;
    for (int i = 0; i < 2000; ++i) lines += fmt::format("{}.{}\n", node, i);
    publisher->send(lines);
    sent += lines;
    cluster.stop({node}, SIGKILL);
    publisher->await(fmt::format("offset {} ", (node * 2000) - 1));
    cluster.start(node);
  }
  const Finished finished = finish(*publisher);
  ASSERT_EQ(finished.status, 0) << finished;
  EXPECT_EQ(lines_of(finished.out).size(), 6000U);
  EXPECT_TRUE(cluster.ok({"read", "numbers"}) == sent);
}

TEST(Failover, NothingIsAcknowledgedWithoutAQuorum) {
  Cluster cluster(3);
  cluster.ok({"stream", "create", "numbers", "--bind", "n"});
  cluster.stop({2, 3}, SIGKILL);
  const Finished alone = cluster.run({"publish", "n", "one", "--id", "a", "--timeout", "2s"});
  EXPECT_EQ(alone.status, 1) << alone;
  EXPECT_EQ(alone.out, "");
  EXPECT_THAT(cluster.ok({"status"}), HasSubstr("unreachable"));

  // The id settles whatever became of the first try.
  cluster.start(2);
  cluster.ok({"publish", "n", "one", "--id", "a"});
  EXPECT_EQ(cluster.ok({"read", "numbers"}), "one\n");
}

}  // namespace
}  // namespace weir::test
