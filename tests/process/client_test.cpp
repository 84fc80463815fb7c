#include <fmt/core.h>
#include <gtest/gtest.h>

#include <csignal>
#include <future>
#include <map>

#include "tests/process/cluster.h"

namespace weir::test {
namespace {

constexpr int kThreads = 6;
constexpr int kEach = 2000;

/// Pipelines most of its messages and waits for some, and gives the offset of each.
std::vector<Offset> publish_as(Client& client, int thread) {
  std::vector<Offset> offsets;
  std::vector<Future<Result<Acknowledgement>>> window;
  for (int i = 1; i <= kEach; ++i) {
    window.push_back(client.publish({.topic = "t", .payload = fmt::format("{}.{}", thread, i)}));
    if (i % 50 != 0) continue;
    for (auto& pending : std::exchange(window, {})) {
      offsets.push_back(std::get<Stored>(only_copy(pending.get()).outcome).offset);
    }
    EXPECT_GT(must(client.offsets("s", 0)).next.value, offsets.back().value);
  }
  return offsets;
}

TEST(SharedClient, KeepsEachThreadsOrder) {
  const Cluster cluster;
  Client client = connect(cluster.client_options());
  must(client.create_stream({.name = "s", .bindings = {"t"}}));

  std::map<int, std::future<std::vector<Offset>>> threads;
  for (int thread = 0; thread < kThreads; ++thread) {
    threads[thread] = std::async(std::launch::async, publish_as, std::ref(client), thread);
  }
  for (auto& [thread, outcome] : threads) outcome.wait();

  const std::vector<StoredMessage> stored = read_partition(client, "s", 0);
  ASSERT_EQ(stored.size(), std::size_t{kThreads} * kEach);
  for (auto& [thread, outcome] : threads) {
    const std::vector<Offset> offsets = outcome.get();
    EXPECT_TRUE(std::is_sorted(offsets.begin(), offsets.end()));
    for (int i = 1; i <= kEach; ++i) {
      ASSERT_EQ(stored.at(offsets.at(i - 1).value).message.payload,
                fmt::format("{}.{}", thread, i));
    }
  }
}

TEST(SharedClient, DestroyingItEndsThePublishesInFlight) {
  Cluster cluster;
  std::optional<Client> client = connect(cluster.client_options());
  must(client->create_stream({.name = "s", .bindings = {"t"}}));
  only_copy(client->publish({.topic = "t", .payload = "first"}).get());
  cluster.stop({1}, SIGKILL);

  auto pending = client->publish({.topic = "t", .payload = "second"});
  client.reset();
  ASSERT_TRUE(pending.ready());
  const Result<Acknowledgement> result = pending.get();
  EXPECT_FALSE(result && result->stored());
}

}  // namespace
}  // namespace weir::test
