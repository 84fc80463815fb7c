#include "bench/workloads/handoff.h"

#include <fmt/core.h>

#include <cstdio>
#include <deque>
#include <future>

#include "bench/node.h"
#include "bench/results.h"
#include "core/base/units.h"
#include "weir/connect.h"

namespace weir::bench {
namespace {

using RealClock = std::chrono::steady_clock;
using Milliseconds = std::chrono::duration<double, std::milli>;

constexpr std::uint64_t kSmallPartitionBytes = std::uint64_t{10} << 20U;

Stored stored_once(Result<Acknowledgement> result) {
  const Acknowledgement acknowledgement = must(std::move(result));
  if (acknowledgement.copies.size() != 1 || !acknowledgement.stored()) {
    throw std::runtime_error("Weir did not store a message");
  }
  return std::get<Stored>(acknowledgement.copies.front().outcome);
}

void fill(Client& client, const std::string& stream, std::uint64_t bytes) {
  must(client.create_stream({.name = stream, .bindings = {stream}}));
  const Message message{.topic = stream, .payload = std::string(std::size_t{64} << 10U, 'x')};
  std::deque<Future<Result<Acknowledgement>>> window;
  for (std::uint64_t sent = 0; sent < bytes || !window.empty();) {
    if (sent < bytes && window.size() < 64) {
      window.push_back(client.publish(message));
      sent += message.payload->size();
    } else {
      stored_once(window.front().get());
      window.pop_front();
    }
  }
}

struct Pause {
  Milliseconds longest_gap{};
  Milliseconds took{};
};

/// Every node gets a new replica, so all of the partition is copied three times over.
Pause hand_off(Client& admin, Client& writer, const std::string& stream) {
  const Message message{.topic = stream, .payload = std::string(128, 'w')};
  Stored last = stored_once(writer.publish(message).get());
  auto moving = std::async(std::launch::async, [&] {
    const auto ticket = must(admin.begin_handoff(stream, 0, {NodeId(1), NodeId(2), NodeId(3)}));
    return must(admin.await_handoff(ticket).get());
  });
  const auto start = RealClock::now();
  Pause pause;
  // The source's files are removed after the switch, and that counts too.
  for (auto before = start, end = RealClock::time_point::max(); before < end;) {
    const Stored next = stored_once(writer.publish(message).get());
    const auto now = RealClock::now();
    if (next.offset != last.offset + 1) throw std::runtime_error("a message was lost or repeated");
    last = next;
    pause.longest_gap = std::max<Milliseconds>(pause.longest_gap, now - std::exchange(before, now));
    if (pause.took == Milliseconds() && moving.wait_for(Duration()) == std::future_status::ready) {
      pause.took = now - start;
      end = now + std::chrono::seconds(1);
    }
  }
  if (moving.get().epoch != last.epoch) throw std::runtime_error("the new owner took no write");
  return pause;
}

}  // namespace

void compare_handoffs(std::uint64_t large_bytes, std::size_t rounds,
                      const std::filesystem::path& data) {
  const Nodes cluster(data, 3);
  Client admin = connect(cluster.options());
  Client writer = connect(cluster.options());
  fill(admin, "small", kSmallPartitionBytes);
  fill(admin, "large", large_bytes);
  fmt::print(
      "The longest gap between acknowledgements during a handoff, in ms: 3 replicas, 1 in "
      "flight\n");
  fmt::print("{:<8} {:>10} {:>10} {:>7}   HANDOFFS TOOK\n", "ROUND",
             format_size(kSmallPartitionBytes), format_size(large_bytes), "RATIO");
  const auto print_gaps = [](const std::string& label, double small, double large) {
    fmt::print("{:<8} {:>10.1f} {:>10.1f} {:>7.2f}", label, small, large, large / small);
  };
  std::vector<double> small_gaps;
  std::vector<double> large_gaps;
  for (std::size_t round = 1; round <= rounds; ++round) {
    const Pause small = hand_off(admin, writer, "small");
    const Pause large = hand_off(admin, writer, "large");
    small_gaps.push_back(small.longest_gap.count());
    large_gaps.push_back(large.longest_gap.count());
    print_gaps(std::to_string(round), small_gaps.back(), large_gaps.back());
    fmt::print("   {:.0f}, {:.0f}\n", small.took.count(), large.took.count());
    std::fflush(stdout);
  }
  print_gaps("median", median(small_gaps), median(large_gaps));
  fmt::print("\n");
}

}  // namespace weir::bench
