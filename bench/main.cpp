#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <exception>
#include <filesystem>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "bench/comparison.h"
#include "bench/load.h"
#include "bench/results.h"
#include "bench/workloads/backlog.h"
#include "bench/workloads/blobs.h"
#include "bench/workloads/builds.h"
#include "bench/workloads/filters.h"
#include "bench/workloads/fleet.h"
#include "bench/workloads/handlers.h"
#include "bench/workloads/handoff.h"
#include "bench/workloads/http.h"
#include "bench/workloads/ids.h"
#include "bench/workloads/partitions.h"
#include "bench/workloads/queues.h"
#include "bench/workloads/state.h"
#include "bench/workloads/subscribers.h"
#include "bench/workloads/timers.h"
#include "bench/workloads/tracking.h"
#include "core/base/times.h"

namespace weir::bench {
namespace {

constexpr std::string_view kUsage =
    "Usage: weir-bench [--only WORK]... [--rounds 3] [--divide 1] [--plot FILE.svg] [--data DIR]\n"
    "       weir-bench mqtt [--rounds 3] [--divide 1] [--plot FILE.svg] [--data DIR]\n"
    "       weir-bench fleet [--sessions 100000] [--messages 10000000] [--size 64] [--data DIR]\n"
    "       weir-bench builds --before OTHER_WEIR [--rounds 5] [--divide 1] [--data DIR]\n"
    "       weir-bench handoff [--large 1GiB] [--rounds 3] [--data DIR]\n"
    "       weir-bench filters [--filters 1000000] [--rounds 3]\n"
    "       weir-bench backlog [--messages 10000000] [--size 128] [--data DIR]\n"
    "       weir-bench subscribers [--messages 1000000] [--rounds 3] [--size 128] [--data DIR]\n"
    "       weir-bench tracking [--messages 1000000] [--rounds 3] [--size 128] [--data DIR]\n"
    "       weir-bench timers [--messages 10000000] [--size 128] [--data DIR]\n"
    "       weir-bench handlers [--messages 30000] [--rounds 3] [--data DIR]\n"
    "       weir-bench queues [--messages 500000] [--rounds 3] [--size 128] [--data DIR]\n"
    "       weir-bench http [--messages 300000] [--rounds 5] [--size 128] [--data DIR]\n"
    "       weir-bench ids [--ids 50000000] [--size 128] [--data DIR]\n"
    "       weir-bench state [--size 5GiB] [--replicas 1] [--data DIR]\n"
    "       weir-bench partitions [--partitions 10000] [--messages 500000] [--rounds 3]\n"
    "                             [--size 128] [--data DIR]\n\n"
    "Gives Weir, Redis, NATS and Mosquitto the same work on loopback, with their data under DIR\n"
    "(by default the current directory). The works are small, large, written, tail, single,\n"
    "replicated, read, live, mqtt, latency, reconnect, connections, kafka, idle, failover and\n"
    "long. `--divide` makes each that many times smaller. `mqtt` does just the four from mqtt to\n"
    "connections.\n"
    "`fleet` measures a node's memory and disk as messages wait for absent MQTT sessions.\n"
    "`builds` gives the works small, large and kafka to this build of weir and to another.\n"
    "`handoff` measures the pause in writes while a small and a large partition move.\n"
    "`filters` measures a match among a thousand filters and among many.\n"
    "`backlog` measures a node's memory and disk as a queue is filled, recovered and drained.\n"
    "`subscribers` measures live delivery with and without a subscriber that has stopped.\n"
    "`tracking` measures requests, handled events, and how soon an idle tracker wakes.\n"
    "`timers` measures a node's memory as it gets, recovers and fires timers.\n"
    "`handlers` gives Weir and Restate a handler with one state command and one publish.\n"
    "`queues` fills and drains a queue of Weir's and a quorum queue of RabbitMQ's.\n"
    "`http` publishes on 50 connections, over HTTP and from Weir's own client.\n"
    "`ids` measures the rate and the memory as one partition remembers more and more ids.\n"
    "`state` measures memory, stalls and writes through the life of a large state.\n"
    "`partitions` measures a restart, publishes and a bind on a node with many partitions.\n";

struct Options {
  Load load;
  Trial trial{};
  std::size_t rounds = 3;
  std::size_t filters = 1'000'000;
  std::uint64_t large_bytes = std::uint64_t{1} << 30U;
  /// Only `state` has one, and its `--size` sets this.
  std::optional<std::uint64_t> state_bytes{};
  std::uint64_t replicas = 1;
  std::uint64_t partitions = 10'000;
  std::uint64_t sessions = 100'000;
  std::filesystem::path before{};
};

Result<void> set(Options& options, std::string_view flag, std::string_view text) {
  const auto count = [&](auto& target, std::uint64_t most, std::uint64_t least = 1) {
    return parse_count(text, least, most).map([&](std::uint64_t number) { target = number; });
  };
  if (flag == "--messages") return count(options.load.messages, 1'000'000'000);
  if (flag == "--ids") return count(options.load.messages, 1'000'000'000, 10);
  if (flag == "--replicas") return count(options.replicas, 3);
  if (flag == "--partitions") return count(options.partitions, 16'000, 100);
  if (flag == "--sessions") return count(options.sessions, 10'000'000);
  if (flag == "--before") {
    options.before = text;
    if (::access(options.before.c_str(), X_OK) == 0 && is_regular_file(options.before)) return {};
    return fail(ErrorCode::invalid_argument, fmt::format("'{}' is not a program", text));
  }
  if (flag == "--rounds") return count(options.rounds, 100);
  if (flag == "--divide") return count(options.trial.divisor, 1000);
  if (flag == "--plot") {
    options.trial.plot = text;
    return {};
  }
  if (flag == "--only") {
    options.trial.only.emplace_back(text);
    if (std::ranges::count(work_names(), text) > 0) return {};
    return fail(ErrorCode::invalid_argument, fmt::format("there is no work '{}'", text));
  }
  if (flag == "--filters") return count(options.filters, 10'000'000);
  if (flag == "--data") {
    options.load.data = text;
    return {};
  }
  if (flag == "--large") {
    return parse_size(text).map([&](std::uint64_t bytes) { options.large_bytes = bytes; });
  }
  if (options.state_bytes) {
    options.state_bytes = parse_size(text).value_or(0);
    if (*options.state_bytes >= std::uint64_t{1} << 20U) return {};
    return fail(ErrorCode::invalid_argument, "it takes a size of at least 1MiB");
  }
  options.load.size = parse_size(text).value_or(0);
  if (options.load.size >= 16 && options.load.size <= std::size_t{64} << 10U) return {};
  return fail(ErrorCode::invalid_argument, "it takes a size from 16 bytes to 64KiB");
}

Trial trial_of(const Options& options) {
  Trial trial = options.trial;
  trial.rounds = options.rounds;
  trial.data = options.load.data;
  return trial;
}

void run_works(const Options& options) { compare_with_peers(trial_of(options)); }

struct Benchmark {
  std::string_view name;
  std::vector<std::string_view> flags;
  void (*run)(const Options&);
  Options defaults{};
};

/// The one that `name` names, or else the comparison with the peers, which has no name.
Benchmark choose(std::string_view name) {
  const std::array<Benchmark, 16> all{{
      {"", {"--only", "--rounds", "--divide", "--plot", "--data"}, run_works},
      {"mqtt",
       {"--rounds", "--divide", "--plot", "--data"},
       run_works,
       {.trial = {.only = {"mqtt", "latency", "reconnect", "connections"}}}},
      {"fleet",
       {"--sessions", "--messages", "--size", "--data"},
       [](const Options& o) { measure_fleet(o.sessions, o.load); },
       {.load = {.messages = 10'000'000, .size = 64}}},
      {"builds",
       {"--before", "--rounds", "--divide", "--data"},
       [](const Options& o) { compare_builds(o.before, trial_of(o)); },
       {.rounds = 5}},
      {"handoff",
       {"--large", "--rounds", "--data"},
       [](const Options& o) { compare_handoffs(o.large_bytes, o.rounds, o.load.data); }},
      {"filters",
       {"--filters", "--rounds"},
       [](const Options& o) { compare_filter_counts(o.filters, o.rounds); }},
      {"backlog",
       {"--messages", "--size", "--data"},
       [](const Options& o) { measure_backlog(o.load); },
       {.load = {.messages = 10'000'000}}},
      {"subscribers",
       {"--messages", "--rounds", "--size", "--data"},
       [](const Options& o) { compare_subscribers(o.load, o.rounds); }},
      {"tracking",
       {"--messages", "--rounds", "--size", "--data"},
       [](const Options& o) { measure_tracking(o.load, o.rounds); }},
      {"timers",
       {"--messages", "--size", "--data"},
       [](const Options& o) { measure_timers(o.load); },
       {.load = {.messages = 10'000'000}}},
      {"handlers",
       {"--messages", "--rounds", "--data"},
       [](const Options& o) { compare_handlers(o.load, o.rounds); },
       {.load = {.messages = 30'000}}},
      {"queues",
       {"--messages", "--rounds", "--size", "--data"},
       [](const Options& o) { compare_queues(o.load, o.rounds); },
       {.load = {.messages = 500'000}}},
      {"http",
       {"--messages", "--rounds", "--size", "--data"},
       [](const Options& o) { compare_http(o.load, o.rounds); },
       {.load = {.messages = 300'000}, .rounds = 5}},
      {"ids",
       {"--ids", "--size", "--data"},
       [](const Options& o) { measure_ids(o.load); },
       {.load = {.messages = 50'000'000}}},
      {"state",
       {"--size", "--replicas", "--data"},
       [](const Options& o) {
         measure_state(o.state_bytes.value(), static_cast<std::uint32_t>(o.replicas), o.load.data);
       },
       {.state_bytes = std::uint64_t{5} << 30U}},
      {"partitions",
       {"--partitions", "--messages", "--rounds", "--size", "--data"},
       [](const Options& o) {
         measure_partitions(static_cast<std::uint32_t>(o.partitions), o.load, o.rounds);
       },
       {.load = {.messages = 500'000}}},
  }};
  const auto* const named = std::ranges::find(all, name, &Benchmark::name);
  return named == all.end() ? all.front() : *named;
}

int run(std::span<char*> arguments) {
  const Benchmark benchmark = choose(arguments.size() > 1 ? arguments[1] : "");
  Options options = benchmark.defaults;
  for (std::size_t i = benchmark.name.empty() ? 1 : 2; i < arguments.size(); i += 2) {
    const std::string_view flag = arguments[i];
    if (flag == "--help") {
      fmt::print("{}", kUsage);
      return 0;
    }
    const Result<void> done =
        std::ranges::count(benchmark.flags, flag) == 0
            ? fail(ErrorCode::invalid_argument, "there is no such flag")
            : set(options, flag, i + 1 < arguments.size() ? arguments[i + 1] : "");
    if (!done) {
      fmt::print(stderr, "weir-bench: {}: {}\n{}", flag, done.error().message, kUsage);
      return 2;
    }
  }
  if (benchmark.name == "builds" && options.before.empty()) {
    fmt::print(stderr, "weir-bench: builds needs --before, with the other build's weir\n{}",
               kUsage);
    return 2;
  }
  benchmark.run(options);
  return 0;
}

}  // namespace
}  // namespace weir::bench

int main(int argc, char** argv) {
  // `state` starts this executable as its nodes.
  if (argc > 1 && std::string_view(argv[1]) == "serve")
    return weir::bench::blobs::run_server(argc, argv);
  try {
    return weir::bench::run({argv, static_cast<std::size_t>(argc)});
  } catch (const std::exception& error) {
    fmt::print(stderr, "weir-bench: {}\n", error.what());
    return 1;
  }
}
