// Large batches, whose messages go to their segments without passing through the log.

#include <fmt/core.h>

#include <csignal>

#include "tests/process/messaging.h"
#include "tests/process/monitored.h"

namespace weir::test {
namespace {

constexpr std::size_t kLargeBytes = 300'000;

Message large(std::size_t number) {
  return {.topic = "t",
          .payload = fmt::format("{:0{}}", number, kLargeBytes),
          .id = std::to_string(number)};
}

class LargeBatches : public Messaging {
 protected:
  LargeBatches() : Messaging(3, kMonitored) {
    cluster.ok({"stream", "create", "s", "--bind", "t"});
  }

  void publish(std::size_t first, std::size_t end) {
    std::vector<Future<Result<Acknowledgement>>> sent;
    for (std::size_t number = first; number < end; ++number)
      sent.push_back(client.publish(large(number)));
    for (auto& each : sent) only_copy(each.get());
  }

  void expect_after_a_kill(std::size_t count) {
    cluster.stop({1, 2, 3}, SIGKILL);
    for (const std::size_t node : {1, 2, 3}) cluster.ok({"verify", cluster.data(node)});
    for (const std::size_t node : {1, 2, 3}) cluster.start(node);
    const std::vector<StoredMessage> stored = read_partition(client, "s", 0);
    ASSERT_EQ(stored.size(), count);
    for (std::size_t number = 0; number < count; ++number)
      ASSERT_TRUE(stored[number].message.payload == large(number).payload) << number;
  }

  double total(const std::string& name) {
    return metric(cluster, 1, name) + metric(cluster, 2, name) + metric(cluster, 3, name);
  }
};

TEST_F(LargeBatches, AreSideloadedOnAMajorityAndOutliveAKill) {
  publish(0, 40);
  EXPECT_GT(total("weir_sideloaded_bytes_total"), 2 * 0.9 * 40 * kLargeBytes);
  expect_after_a_kill(40);
}

TEST_F(LargeBatches, ARepeatIsWithdrawnAndLeavesNoTrace) {
  publish(0, 4);
  publish(2, 8);
  EXPECT_GT(total("weir_sideloaded_withdrawn_bytes_total"), 0);
  expect_after_a_kill(8);
}

}  // namespace
}  // namespace weir::test
