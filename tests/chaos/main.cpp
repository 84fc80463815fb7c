// Real nodes in network namespaces, under faults, judged by the simulator's checks.

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <random>

#include "core/base/times.h"
#include "sim/checks/checks.h"
#include "tests/chaos/forgeries.h"
#include "tests/chaos/nemesis.h"
#include "tests/chaos/workload.h"

namespace weir::chaos {
namespace {

/// As Automake and CTest have it.
constexpr int kSkipped = 77;
/// Several checks take a time that grows with the square of a history's length.
constexpr Duration kLongestRound = std::chrono::seconds(45);

void say(const std::string& line) {
  fmt::print("{}\n", line);
  std::fflush(stdout);
}

/// What all rounds have come to.
struct Totals {
  /// By `sim::Status`.
  std::array<std::uint64_t, 3> operations{};
  std::uint64_t handoffs = 0;
  sim::CheckCounts checks{};

  void count(const sim::History& history) {
    for (const sim::Operation& operation : history) {
      ++operations.at(static_cast<std::size_t>(operation.status()));
      if (operation.answered_as<sim::call::AwaitHandoff>() != nullptr) ++handoffs;
    }
  }
};

void judge(const sim::Evidence& evidence, Totals& totals) {
  totals.count(evidence.history);
  const std::optional<sim::Failure> failure = sim::run_checks(evidence, totals.checks);
  if (!failure) return;
  std::string text = fmt::format("{}: {}", failure->check, failure->message);
  for (const std::string& line : failure->proof) text += "\n  " + line;
  throw std::runtime_error(text);
}

/// Also throws if the run has put too little to the test.
void summarise(const Totals& totals, const Nemesis& nemesis) {
  std::string faults;
  for (const auto& [kind, count] : nemesis.counts()) faults += fmt::format("{} {}, ", kind, count);
  say(fmt::format("faults: {}handoffs {}; {} packets dropped", faults, totals.handoffs,
                  nemesis.dropped_packets()));
  if (totals.handoffs == 0 || nemesis.dropped_packets() == 0) {
    throw std::runtime_error("no handoff ended, or no packet was dropped");
  }
  using enum sim::Check;
  std::string compared;
  for (const sim::Check check :
       {durability, ordering, exactly_once, fencing, linearizability, queue, routing}) {
    const std::uint64_t count = totals.checks.at(static_cast<std::size_t>(check));
    if (count == 0) throw std::runtime_error(fmt::format("{} compared nothing", name(check)));
    compared += fmt::format("{}{} {}", compared.empty() ? "" : ", ", name(check), count);
  }
  say("comparisons: " + compared);
}

void run(const Network& network, Cluster& cluster, Duration duration) {
  const sim::Rng rng(std::random_device{}());
  Nemesis nemesis(network, cluster, rng.stream("faults"));
  Totals totals;
  const std::int64_t rounds = (duration + kLongestRound - Duration(1)) / kLongestRound;
  for (std::int64_t round = 1; round <= rounds; ++round) {
    sim::Evidence evidence;
    gather_evidence(evidence, fmt::format("-{}", round), rng.stream("clients", round),
                    [&] { nemesis.run(duration / rounds); });
    judge(evidence, totals);
    say(fmt::format("round {} of {} passed; so far {} operations ok, {} failed, {} unknown", round,
                    rounds, totals.operations[0], totals.operations[1], totals.operations[2]));
    if (round > 1) continue;
    for (const std::string& verdict : try_forgeries(evidence)) say("  doctored with " + verdict);
  }
  cluster.verify();
  summarise(totals, nemesis);
}

int run_or_skip(Duration duration) {
  const Result<Network> network = Network::make();
  if (!network) {
    say("chaos: skipped, as this system does not allow network namespaces with veth, a bridge and "
        "nftables: " +
        network.error().message);
    return kSkipped;
  }
  Cluster cluster(*network, std::filesystem::read_symlink("/proc/self/exe").parent_path());
  try {
    run(*network, cluster, duration);
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}chaos: FAILED: {}\n", cluster.logs(), error.what());
    return 1;
  }
  say("chaos: passed");
  return 0;
}

}  // namespace
}  // namespace weir::chaos

int main(int argc, char** argv) try {
  const auto duration = weir::parse_positive_duration(argc == 2 ? argv[1] : "");
  if (duration) return weir::chaos::run_or_skip(*duration);
  fmt::print(stderr, "chaos: {}\n", duration.error().message);
  return 2;
} catch (const std::exception& error) {
  std::fprintf(stderr, "chaos: %s\n", error.what());
  return 1;
}
