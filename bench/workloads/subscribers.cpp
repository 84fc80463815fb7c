#include "bench/workloads/subscribers.h"

#include <fmt/core.h>

#include <array>
#include <atomic>
#include <future>
#include <limits>

#include "bench/node.h"
#include "bench/numbered.h"
#include "bench/results.h"
#include "weir/connect.h"

namespace weir::bench {
namespace {

constexpr std::size_t kLiveSubscribers = 4;
/// How far the publisher may run ahead of a live subscriber. The broker never slows a publisher, so
/// without this a reader that lost the processor for a moment would be cut off too.
constexpr std::size_t kMostLeadBytes = std::size_t{1} << 20U;

struct Subscriber {
  explicit Subscriber(const Nodes& node)
      : client(connect(node.options())),
        subscription(must(client.subscribe({.filters = {"ticks/#"}}))) {}

  Client client;
  Subscription subscription;
};

/// Reads all of a load on a thread of its own.
class LiveSubscriber {
 public:
  LiveSubscriber(const Nodes& node, const Load& load)
      : subscriber_(node), reading_(std::async(std::launch::async, [this, load] {
          try {
            read(load);
          } catch (...) {
            advance(std::numeric_limits<std::uint64_t>::max());
            throw;
          }
        })) {}

  /// Also returns if it has failed.
  void await(std::uint64_t messages) const {
    for (std::uint64_t now = received_; now < messages; now = received_) received_.wait(now);
  }
  void finish() { reading_.get(); }

 private:
  void read(const Load& load) {
    for (std::uint64_t next = 0; next < load.messages; advance(next)) {
      const auto messages = must(subscriber_.subscription.receive(std::chrono::seconds(20)).get());
      if (messages.empty()) throw std::runtime_error("a subscriber's messages did not come");
      for (const Message& message : messages) {
        if (number_of(message, load.size) != next++) {
          throw std::runtime_error("a subscriber's message was lost, repeated or out of order");
        }
      }
    }
  }

  void advance(std::uint64_t received) {
    received_ = received;
    received_.notify_one();
  }

  Subscriber subscriber_;
  std::atomic<std::uint64_t> received_ = 0;
  std::future<void> reading_;
};

void expect_cut_off(Subscription& subscription) {
  for (;;) {
    const auto messages = subscription.receive(std::chrono::seconds(5)).get();
    if (!messages && messages.error().code == ErrorCode::overloaded) return;
    if (must(messages).empty()) {
      throw std::runtime_error(
          "the stopped subscriber was not told that it was too slow; --messages must be enough to "
          "fill its buffer");
    }
  }
}

struct Rates {
  double published = 0;
  double delivered = 0;
};

Rates fan_out(const Nodes& node, const Load& load) {
  std::deque<LiveSubscriber> live;
  for (std::size_t i = 0; i < kLiveSubscribers; ++i) live.emplace_back(node, load);
  NumberedPublisher publisher(node.options(), "ticks/a", load.size, 0);
  const std::uint64_t lead = kMostLeadBytes / load.size;
  const auto messages = static_cast<double>(load.messages);
  const Stopwatch timer;
  for (std::uint64_t sent = 0; sent < load.messages; ++sent) {
    for (const LiveSubscriber& subscriber : live) subscriber.await(sent - std::min(sent, lead));
    publisher.publish_next();
  }
  publisher.flush();
  const double published = messages / timer.seconds();
  for (LiveSubscriber& subscriber : live) subscriber.finish();
  return {published, messages * kLiveSubscribers / timer.seconds()};
}

}  // namespace

void compare_subscribers(const Load& load, std::size_t rounds) {
  const Nodes node(load.data);
  fmt::print(
      "{} messages of {} bytes to {} subscribers, with one more that has stopped and without\n",
      load.messages, load.size, kLiveSubscribers);
  std::vector<std::array<Rates, 2>> results;
  fmt::print("Deliveries per second\n");
  Comparison deliveries("WITH", "WITHOUT");
  for (std::size_t round = 0; round < rounds; ++round) {
    const Rates without = fan_out(node, load);
    Subscriber stopped(node);
    const Rates with = fan_out(node, load);
    expect_cut_off(stopped.subscription);
    deliveries.add_round(with.delivered, without.delivered);
    results.push_back({with, without});
  }
  deliveries.print_medians();

  fmt::print("Publishes per second\n");
  Comparison publishes("WITH", "WITHOUT");
  for (const auto& [with, without] : results)
    publishes.add_round(with.published, without.published);
  publishes.print_medians();
  fmt::print("The others got every message in order; the stopped one was told it was too slow.\n");
}

}  // namespace weir::bench
