#pragma once

#include <gtest/gtest.h>

#include <atomic>
#include <deque>
#include <future>
#include <thread>

#include "tests/process/cluster.h"

namespace weir::test {

/// Publishes 0, 1, 2 and so on to the partitions in turn, always with many in flight.
class Publisher {
 public:
  static constexpr std::uint32_t kPartitions = 2;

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
      copies.push_back(only_copy(window.front().get(), "numbers"));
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

/// The stream "numbers" holds just what a `Publisher` was told, once and in order.
inline void expect_stored(Client& reader, const std::vector<Copy>& copies) {
  std::vector<std::vector<StoredMessage>> partitions;
  for (std::uint32_t partition = 0; partition < Publisher::kPartitions; ++partition) {
    partitions.push_back(read_partition(reader, "numbers", partition));
  }
  ASSERT_EQ(partitions[0].size() + partitions[1].size(), copies.size());
  for (std::size_t number = 0; number < copies.size(); ++number) {
    const auto& stored = std::get<Stored>(copies[number].outcome);
    const StoredMessage& found =
        partitions[number % Publisher::kPartitions].at(number / Publisher::kPartitions);
    ASSERT_EQ(found.message.payload, std::to_string(number));
    ASSERT_EQ(copies[number].partition, number % Publisher::kPartitions);
    ASSERT_EQ(stored.offset.value, found.offset.value) << "message " << number;
  }
}

}  // namespace weir::test
