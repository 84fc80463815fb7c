#include "sim/sweep/sweep.h"

#include <fmt/core.h>

#include <algorithm>

#include "sim/run/run.h"

namespace weir::sim {
namespace {

/// One seed in this many is checked for determinism, beginning with the first.
constexpr std::uint64_t kRepeatEvery = 64;

}  // namespace

std::optional<Failure> check_determinism(const std::function<RunResult(Printer)>& run,
                                         std::uint64_t expected_hash) {
  std::vector<std::string> first;
  const auto into = [](std::vector<std::string>& lines) {
    return [&lines](const std::string& line) { lines.push_back(line); };
  };
  if (run(into(first)).trace_hash == expected_hash) return std::nullopt;
  // The counted run kept no lines, so it takes a third to have two traces.
  std::vector<std::string> second;
  run(into(second));
  Failure failure{"determinism", "Two runs of one plan had different traces."};
  const auto [one, other] = std::ranges::mismatch(first, second);
  if (one == first.end() && other == second.end()) {
    failure.proof = {
        "Two further runs printed the same lines. Look for state that outlives a run."};
  } else {
    failure.proof = {"one:   " + (one == first.end() ? "(the end)" : *one),
                     "other: " + (other == second.end() ? "(the end)" : *other)};
  }
  return failure;
}

Summary sweep(const SweepOptions& options, const std::function<void(const Summary&)>& progress) {
  using RealClock = std::chrono::steady_clock;
  const RealClock::time_point began = RealClock::now();
  const auto elapsed = [&] {
    return std::chrono::duration_cast<Duration>(RealClock::now() - began);
  };

  // Jobs take the scenarios in turn, so that a time limit treats them alike.
  const std::uint64_t scenarios = options.scenarios.size();
  const auto scenario_of = [&](std::uint64_t job) -> const Scenario& {
    return options.scenarios[job % scenarios];
  };
  const auto distance_of = [&](std::uint64_t job) {
    return job / scenarios * options.shards + options.shard - 1;
  };
  const auto seed_of = [&](std::uint64_t job) { return options.first_seed + distance_of(job); };

  std::uint64_t assigned = 0;
  const auto next = [&]() -> std::optional<std::uint64_t> {
    if (distance_of(assigned) > options.last_seed - options.first_seed) return std::nullopt;
    if (options.time_limit && assigned >= scenarios && elapsed() >= *options.time_limit)
      return std::nullopt;
    return assigned++;
  };
  const auto work = [&](std::uint64_t job) {
    const auto run_seed = [&](Printer printer) {
      return run(generate(scenario_of(job), seed_of(job)), std::move(printer));
    };
    TimedResult counted = timed([&] { return run_seed(nullptr); });
    RunResult& result = counted.result;
    if (!result.failure && job / scenarios % kRepeatEvery == 0)
      result.failure = check_determinism(run_seed, result.trace_hash);
    return counted;
  };
  Summary summary;
  run_in_workers(options.workers, next, work, [&](std::uint64_t job, const TimedResult& result) {
    const std::string& name = scenario_of(job).name;
    summary.add(name, seed_of(job), fmt::format("{} --seed {}", name, seed_of(job)), result);
    summary.wall_time = elapsed();
    progress(summary);
  });
  return summary;
}

}  // namespace weir::sim
