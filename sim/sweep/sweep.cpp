#include "sim/sweep/sweep.h"

#include <fmt/core.h>

#include <algorithm>

#include "sim/run/run.h"
#include "sim/sweep/findings.h"
#include "sim/sweep/guide.h"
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
  if (span > UINT32_MAX || search) return std::nullopt;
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

  const auto plan_of = [&](const Assignment& job) {
    return generate(scenario_of(job.number), seed_of(job.number), job.branches);
  };

  Summary summary;
  Guide guide(mix(options.first_seed, options.shard));
  Findings findings(options.search.value_or(""));
  std::uint64_t assigned = 0;
  const auto next = [&]() -> std::optional<Assignment> {
    if (options.stop_at_failure && summary.failed() > 0) return std::nullopt;
    if (distance_of(assigned) > options.last_seed - options.first_seed) return std::nullopt;
    if (options.time_limit && assigned >= scenarios && elapsed() >= *options.time_limit)
      return std::nullopt;
    const std::optional<Assignment> branched = options.search ? guide.next() : std::nullopt;
    return branched ? *branched : Assignment{assigned++};
  };
  const auto work = [&](const Assignment& job) {
    const bool own = !scenario_of(job.number).recipe;
    const std::uint64_t every = own ? kRepeatApplicationsEvery : kRepeatEvery;
    const std::uint64_t turn =
        job.branches.empty() ? job.number / scenarios : job.branches.back().salt;
    Plan plan;
    Encounters met;
    TimedResult counted = timed([&] {
      return run(plan = plan_of(job), nullptr, nullptr, {}, options.search ? &met : nullptr);
    });
    counted.result.encounters = std::move(met.all);
    std::optional<Failure>& failure = counted.result.failure;
    // A warning names its seed, which does not replay a branch.
    if (!job.branches.empty()) counted.result.warnings.clear();
    // New faults may stand in the way of a script's.
    if (!job.branches.empty() && failure && failure->check == "no-effect") failure.reset();
    // A deployment's failure is checked for determinism too, so that it is not wrongly reported as
    // repeatable.
    if (failure ? plan.deploys() : turn % every == 0) confirm_determinism(plan, counted.result);
    return counted;
  };
  run_in_workers(options.workers, next, work, [&](const Assignment& job, const TimedResult& ended) {
    const std::string& name = scenario_of(job.number).name;
    const std::uint64_t seed = seed_of(job.number);
    const std::optional<Failure>& failure = ended.result.failure;
    const bool found = failure && !job.branches.empty();
    summary.add(
        name, seed,
        found ? findings.keep(plan_of(job), *failure) : fmt::format("{} --seed {}", name, seed),
        ended, found);
    if (options.search) {
      guide.learn(job, ended.result);
      summary.situations = guide.situations();
    }
    summary.wall_time = elapsed();
    progress(summary);
  });
  return summary;
}

}  // namespace weir::sim
