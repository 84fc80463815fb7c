// The simulator inside a test, where environment variables take the place of a command line.

#include <fmt/format.h>

#include <cstdlib>
#include <filesystem>

#include "sim/cli/commands.h"
#include "sim/plan/plan_file.h"
#include "sim/run/run.h"
#include "sim/sweep/reduce.h"
#include "sim/sweep/sweep.h"

namespace weir::sim {
namespace {

constexpr Duration kShrinkLimit = std::chrono::seconds(30);

/// An empty variable counts as unset.
std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

template <class T>
T or_throw(Result<T> result) {
  if (!result) throw cli::UsageError(result.error().message);
  if constexpr (!std::is_void_v<T>) return std::move(*result);
}

Verdict replay_here(const Plan& plan) {
  RunResult result = run(plan);
  confirm_determinism(plan, result);
  if (!result.failure) return {true, fmt::format("{} seed {} passed\n", plan.scenario, plan.seed)};
  return {false, describe_failure({plan.scenario, plan.seed, *result.failure})};
}

Verdict explain(const Scenario& scenario, const FailedRun& failed) {
  std::string report = describe_failure(failed);
  report += fmt::format("  replay it with WEIR_SEED={}\n", failed.seed);
  Reduction smallest{generate(scenario, failed.seed), failed.failure};
  // A run that goes differently each time cannot be shrunk.
  if (failed.failure.check != "determinism") {
    smallest = reduce(smallest, {}, kShrinkLimit, [](const Reduction&) {});
  }
  const std::string path =
      std::filesystem::absolute(fmt::format("{}-{}.json", scenario.name, failed.seed));
  if (const Result<void> saved = save_plan(smallest.plan, path); !saved) {
    return {false, fmt::format("{}  its plan is not saved: {}\n", report, saved.error().message)};
  }
  report += fmt::format("  or its smallest plan with WEIR_PLAN={}\n    {}\n", path,
                        size_of(smallest.plan));
  for (const std::string& step : steps_of(smallest.plan)) report += fmt::format("    {}\n", step);
  return {false, std::move(report)};
}

Verdict check_or_throw(const Scenario& scenario, std::uint64_t seeds) {
  or_throw(validate(scenario));
  if (const std::string path = variable("WEIR_PLAN"); !path.empty()) {
    Plan plan = or_throw(load_plan(path).map_error(
        [](const Error& error) { return Error{error.code, "WEIR_PLAN: " + error.message}; }));
    if (plan.scenario == scenario.name) {
      return replay_here(or_throw(with_deployment(std::move(plan), {scenario})));
    }
  } else if (const std::string seed = variable("WEIR_SEED"); !seed.empty()) {
    return replay_here(generate(scenario, cli::number("WEIR_SEED", seed)));
  }
  const std::string wanted = variable("WEIR_SEEDS");
  const SweepOptions options{.scenarios = {scenario},
                             .last_seed = wanted.empty()
                                              ? cli::number("seeds", std::to_string(seeds), 1)
                                              : cli::number("WEIR_SEEDS", wanted, 1),
                             .stop_at_failure = true,
                             .workers = {.workers = usable_cores()}};
  const Summary summary = sweep(options, [](const Summary&) {});
  if (summary.failed() > 0) return explain(scenario, summary.failures().front());
  const std::string totals = summary.text(/*verbose=*/!variable("WEIR_VERBOSE").empty());
  if (summary.unreached().empty()) return {true, totals};
  return {false, fmt::format("FAILED {}: {}\n{}", scenario.name,
                             describe_unreached(summary.unreached()), totals)};
}

}  // namespace

Verdict check(const Scenario& scenario, std::uint64_t seeds) {
  try {
    return check_or_throw(scenario, seeds);
  } catch (const cli::UsageError& error) {
    return {false, std::string(error.what()) + "\n"};
  }
}

}  // namespace weir::sim
