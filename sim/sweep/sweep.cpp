#include "sim/sweep/sweep.h"

#include <fmt/core.h>

#include <algorithm>

#include "sim/run/run.h"
#include "sim/sweep/real_clock.h"

namespace weir::sim {
namespace {

/// One seed in this many is checked for determinism, beginning with the first.
constexpr std::uint64_t kRepeatEvery = 64;
/// Likewise for an application's own scenario. More often, since nothing keeps that code from
/// calling the system.
constexpr std::uint64_t kRepeatApplicationsEvery = 8;

}  // namespace

std::optional<Failure> check_determinism(const std::function<RunResult(Printer)>& run,
                                         std::uint64_t expected_hash) {
  using Lines = std::vector<reports::TraceLine>;
  Lines first;
  const auto into = [](Lines& lines) {
    return [&lines](const reports::TraceLine& line) { lines.push_back(line); };
  };
  if (const ShiftedRealClock later; run(into(first)).trace_hash == expected_hash) {
    return std::nullopt;
  }
  // The counted run kept no trace lines, so a third run is needed to have two traces to compare.
  Lines second;
  run(into(second));
  Failure failure{
      "determinism",
      "Two runs of one plan had different traces: the code is nondeterministic. Look for a read of "
      "the real clock or of other outside state, or for state that outlives a run."};
  const auto text = [](const reports::TraceLine& line) { return describe(line); };
  const auto [one, other] = std::ranges::mismatch(first, second, {}, text, text);
  if (one == first.end() && other == second.end()) {
    failure.proof = {"Two further runs printed the same lines."};
    return failure;
  }
  failure.event = std::min(one == first.end() ? UINT64_MAX : one->event,
                           other == second.end() ? UINT64_MAX : other->event);
  failure.proof = {fmt::format("They first differ in event {}:", failure.event),
                   "one:   " + (one == first.end() ? "(the end)" : text(*one)),
                   "other: " + (other == second.end() ? "(the end)" : text(*other))};
  return failure;
}

void confirm_determinism(const Plan& plan, RunResult& result) {
  const auto again = [&plan](Printer printer) { return run(plan, std::move(printer)); };
  if (std::optional<Failure> differs = check_determinism(again, result.trace_hash)) {
    result.failure = std::move(differs);
  }
}

TimedResult replay_isolated(const Plan& plan, const WorkerOptions& options,
                            const Printer& printer) {
  return run_isolated(
      options, [&] { return run(plan, printer); },
      [&](RunResult& result) {
        if (!result.failure || plan.deploys()) confirm_determinism(plan, result);
      });
}

std::optional<std::uint64_t> SweepOptions::runs() const {
  const std::uint64_t span = last_seed - first_seed;
  if (span > UINT32_MAX) return std::nullopt;
  return shard - 1 > span ? 0 : ((span - (shard - 1)) / shards + 1) * scenarios.size();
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

  Summary summary;
  std::uint64_t assigned = 0;
  const auto next = [&]() -> std::optional<std::uint64_t> {
    if (options.stop_at_failure && summary.failed() > 0) return std::nullopt;
    if (distance_of(assigned) > options.last_seed - options.first_seed) return std::nullopt;
    if (options.time_limit && assigned >= scenarios && elapsed() >= *options.time_limit)
      return std::nullopt;
    return assigned++;
  };
  const auto work = [&](std::uint64_t job) {
    const Scenario& scenario = scenario_of(job);
    const std::uint64_t every = scenario.recipe ? kRepeatEvery : kRepeatApplicationsEvery;
    Plan plan;
    TimedResult counted = timed([&] { return run(plan = generate(scenario, seed_of(job))); });
    // A deployment's failure is checked for determinism too, so that it is not wrongly reported as
    // repeatable.
    if (counted.result.failure ? plan.deploys() : job / scenarios % every == 0) {
      confirm_determinism(plan, counted.result);
    }
    return counted;
  };
  run_in_workers(options.workers, next, work, [&](std::uint64_t job, const TimedResult& result) {
    const std::string& name = scenario_of(job).name;
    summary.add(name, seed_of(job), fmt::format("{} --seed {}", name, seed_of(job)), result);
    summary.wall_time = elapsed();
    progress(summary);
  });
  return summary;
}

}  // namespace weir::sim
