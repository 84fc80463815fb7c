#include "bench/workloads/endurance.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <thread>
#include <utility>

#include "bench/peers/weir.h"
#include "bench/results.h"
#include "bench/workloads/works.h"
#include "weir/connect.h"

namespace weir::bench {
namespace {

constexpr std::uint64_t kGibibyte = std::uint64_t{1} << 30U;

/// A node with a stream of 1 KiB messages.
class GrowingStream {
 public:
  GrowingStream(const Trial& trial, std::uint64_t bytes) : store(trial.data) { grow(bytes); }

  traffic::Sample grow(std::uint64_t bytes) {
    traffic::Shape more = whole;
    more.first = whole.messages / whole.clients;
    more.messages = (bytes / whole.size / whole.clients + 1) * whole.clients;
    whole.messages += more.messages;
    return publish_to(store, more);
  }

  WeirStore store;
  traffic::Shape whole{0, 1024, 50, 16};
};

/// Of the only stream's partitions. Zero where there is none.
std::vector<NodeId> leaders_in(Client& client) {
  std::vector<NodeId> leaders;
  for (const PartitionStatus& partition : must(client.status()).partitions) {
    leaders.push_back(partition.leader.value_or(NodeId()));
  }
  return leaders;
}

}  // namespace

std::vector<Finding> long_stream(const Trial& trial) {
  const std::uint64_t unit = kGibibyte / trial.divisor;
  GrowingStream brief(trial, unit);
  GrowingStream lengthy(trial, 10 * unit);
  std::vector<traffic::Sample> brief_rates;
  std::vector<traffic::Sample> lengthy_rates;
  for (std::size_t round = 0; round < trial.rounds; ++round) {
    brief_rates.push_back(brief.grow(unit / 4));
    lengthy_rates.push_back(lengthy.grow(unit / 4));
  }
  std::uint64_t peak = lengthy.store.nodes().peak_memory_bytes();
  const Stopwatch stopwatch;
  lengthy.store.restart();
  lengthy.store.length();
  const double restart = stopwatch.seconds();
  read_back(brief.store, brief.whole);
  read_back(lengthy.store, lengthy.whole);
  peak = std::max(peak, lengthy.store.nodes().peak_memory_bytes()) >> 20U;

  const std::string work = fmt::format("A stream of {} MiB", (10 * unit) >> 20U);
  const double ratio = median_rate(lengthy_rates) / median_rate(brief_rates);
  return {{work + ": peak memory", fmt::format("{} MiB", peak)},
          {work + ": from SIGKILL to the first answer", fmt::format("{:.2f} s", restart)},
          {work + ": publish rate, beside a tenth of it", fmt::format("{:.2f} times", ratio)}};
}

std::vector<Finding> idle_partitions(const Trial& trial) {
  const auto count = static_cast<std::uint32_t>(std::max<std::uint64_t>(1000 / trial.divisor, 1));
  const Nodes nodes(trial.data, 3);
  Client client = connect(nodes.options());
  must(client.create_stream({.name = "idle", .bindings = {"idle"}, .partitions = count}));
  if (!test::eventually([&] { return std::ranges::count(leaders_in(client), NodeId()) == 0; })) {
    throw std::runtime_error("some partitions have no leader");
  }
  const std::vector<NodeId> leaders = leaders_in(client);
  std::array<std::chrono::duration<double>, 3> before{};
  for (std::size_t i = 0; i < before.size(); ++i) before[i] = nodes.processor_time(NodeId(i + 1));
  const Stopwatch stopwatch;
  std::this_thread::sleep_for(std::chrono::seconds(2) * trial.rounds);
  double most = 0;
  for (std::size_t i = 0; i < before.size(); ++i) {
    const std::chrono::duration<double> used = nodes.processor_time(NodeId(i + 1)) - before[i];
    most = std::max(most, 100 * used.count() / stopwatch.seconds());
  }
  if (leaders.size() != count || std::ranges::count(leaders_in(client), NodeId()) != 0) {
    throw std::runtime_error("an idle partition has lost its leader");
  }
  return {{fmt::format("{} idle partitions on 3 nodes: the busiest node", count),
           fmt::format("{:.1f}% of a core", most)}};
}

std::vector<Finding> killed_leader(const Trial& trial) {
  const traffic::Shape shape{std::max<std::uint64_t>(400'000 / trial.divisor, 4000), 128, 1, 800};
  std::vector<double> gaps;
  for (std::size_t round = 0; round < trial.rounds; ++round) {
    WeirStore store(trial.data, 3);
    Client client = connect(store.nodes().options());
    const NodeId leader = leaders_in(client).at(0);
    real::Loop loop;
    std::uint64_t acknowledged = 0;
    const traffic::Sample sample = must(traffic::drive(loop, shape, [&](Completion<void> settled) {
      return store.publishers(loop.environment())(
          [&, settled = std::move(settled)](const Result<void>& result) {
            if (++acknowledged == shape.messages / 2) store.nodes().kill(leader);
            settled(result);
          });
    }));
    read_back(store, shape);
    gaps.push_back(std::chrono::duration<double>(sample.longest_gap).count());
  }
  const double worst = std::ranges::max(gaps);
  return {{"The leader killed under load: the pause in writes",
           fmt::format("{:.2f} s, at most {:.2f}", median(gaps), worst)}};
}

}  // namespace weir::bench
