#include "sim/sweep/sweep.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>
#include <filesystem>
#include <map>

#include "scenarios/scenarios.h"
#include "sim/plan/plan_file.h"
#include "sim/run/run.h"

namespace weir::sim {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

TEST(Summary, AMarkIsRareIfItHoldsInFewerThanOneRunOfTwoThousand) {
  Summary summary;
  for (std::uint64_t seed = 1; seed <= Summary::kLeastRate + 1; ++seed) {
    const RunResult result{.marks = {{"once", seed == 1 ? 1 : 0}, {"twice", seed <= 2 ? 1 : 0}}};
    summary.add("own", seed, "own", {result});
  }
  EXPECT_THAT(summary.rare_marks(), testing::ElementsAre("'once' (1)"));
}

TEST(Workers, JobThatDiesOrHangsFailsAloneAndTheRestGoOn) {
  std::uint64_t assigned = 0;
  std::map<std::uint64_t, std::string> verdicts;
  run_in_workers(
      {.workers = 2, .watchdog = 200ms},
      [&] { return assigned < 5 ? std::optional(Assignment{assigned++}) : std::nullopt; },
      [](const Assignment& assignment) {
        const std::uint64_t job = assignment.number;
        if (job == 1) std::raise(SIGKILL);
        for (volatile bool spin = job == 2; spin;) {
        }
        TimedResult timed;
        if (job == 3) timed.result.failure = {"fencing", "broken", {"proof"}};
        return timed;
      },
      [&](const Assignment& job, const TimedResult& timed) {
        verdicts[job.number] = timed.result.failure.value_or(Failure{"passed"}).check;
      });
  const std::map<std::uint64_t, std::string> expected{
      {0, "passed"}, {1, "abort"}, {2, "endless-loop"}, {3, "fencing"}, {4, "passed"}};
  EXPECT_EQ(verdicts, expected);
}

TEST(Determinism, MismatchShowsTheFirstLineThatDiffers) {
  std::uint64_t runs = 0;
  const auto unsteady = [&](const Printer& print) {
    print({.event = 1, .what = "same"});
    print({.event = 7, .what = "run " + std::to_string(++runs)});
    return RunResult{.trace_hash = runs};
  };
  EXPECT_THAT(check_determinism(unsteady, 0).value().proof,
              testing::ElementsAre(HasSubstr("event 7"), HasSubstr("run 1"), HasSubstr("run 2")));
}

TEST(Determinism, ReplayFailsAPlanOfABuiltInKindThatGoesOtherwiseTheSecondTime) {
  Plan plan{.streams = {{.options = {.name = "s", .bindings = {"a"}}}}, .topics = {"a"}};
  EXPECT_FALSE(replay_isolated(plan, {}).result.failure);
  // Only the first run prints, and it has drawn from its seed by then.
  const auto unsettle = [&plan](const reports::TraceLine&) { ++plan.seed; };
  EXPECT_EQ(replay_isolated(plan, {}, unsettle).result.failure.value().check, "determinism");
}

TEST(Determinism, SeedHasOneHashHereInAForkTracedAndFromItsSavedPlan) {
  for (const Scenario& scenario : scenarios::all()) {
    const Plan plan = generate(scenario, 3);
    const std::uint64_t hash = run(plan).trace_hash;
    EXPECT_EQ(run_isolated({}, [&] { return run(plan); }).result.trace_hash, hash);
    EXPECT_EQ(run(plan, [](const reports::TraceLine&) {}).trace_hash, hash);
    EXPECT_EQ(
        run(with_deployment(parse_plan(to_json(plan)).value(), {scenario}).value()).trace_hash,
        hash);
    EXPECT_NE(run(generate(scenario, 4)).trace_hash, hash);
  }
}

TEST(Faults, CountOnlyWhenTheyTakeEffect) {
  Plan plan{.streams = {{.options = {.name = "s", .bindings = {"a"}}}}, .topics = {"a"}};
  plan.faults = {
      {.kind = FaultKind::crash, .at = 100ms, .lasts = 500ms, .nodes = {NodeId(1)}},
      {.kind = FaultKind::crash, .at = 200ms, .lasts = 100ms, .nodes = {NodeId(1)}},
      {.kind = FaultKind::pause, .at = 300ms, .lasts = 100ms, .nodes = {NodeId(1)}},
      {.kind = FaultKind::crash, .aim = Aim::freeze},
  };
  const RunResult result = run(plan);
  EXPECT_EQ(result.counts.faults, FaultCounts{1});
  EXPECT_THAT(result.faults_without_effect, testing::ElementsAre(1, 2, 3));
  EXPECT_EQ(result.failure.value().check, "no-effect");
  EXPECT_THAT(result.failure->message, HasSubstr("found nothing to change"));
  plan.faults[1].optional = plan.faults[2].optional = true;
  EXPECT_THAT(run(plan).failure.value().message, HasSubstr("its step did not come"));
  plan.faults[3].optional = true;
  EXPECT_FALSE(run(plan).failure);
}

TEST(Faults, ThatNameAStreamHitItsLeader) {
  Plan plan = parse_plan(R"({"version": 1, "nodes": 3, "topics": ["a"], "clients": [],
    "streams": [{"name": "s", "bindings": ["a"], "partitions": 3}], "duration": "3s",
    "faults": [{"kind": "crash", "at": "2s", "lasts": "10ms", "stream": "s", "partition": 2}]})")
                  .value();
  reports::Recording recording;
  EXPECT_FALSE(run(plan, nullptr, &recording).failure);
  const auto down = std::ranges::find_if(recording.spells, [](const reports::Spell& spell) {
    return spell.partition == PartitionId();
  });
  ASSERT_NE(down, recording.spells.end());
  EXPECT_TRUE(std::ranges::any_of(recording.spells, [&](const reports::Spell& spell) {
    return spell.host == down->host && spell.to == down->from &&
           recording.partition_names[spell.partition] == "default/s/2";
  }));
  plan.faults.front().stream = "t";
  EXPECT_THAT(validate(plan).error().message, HasSubstr("no stream 't'"));
}

TEST(Plans, MustReachWhatTheySay) {
  Plan plan{.reaches = {"replica_lost"}};
  EXPECT_THAT(run(plan).failure.value().message, HasSubstr("never reached 'replica_lost'"));
}

TEST(Long, ASeedCoversAWeekWithTheProductionDefaults) {
  const Plan plan = generate(scenarios::long_lived(), 1);
  EXPECT_EQ(plan.tuning.replace_after, node::Tuning().replace_after);
  EXPECT_EQ(plan.tuning.table, node::Tuning().table);
  const RunResult result = run(plan);
  EXPECT_FALSE(result.failure) << result.failure->message;
  EXPECT_GT(result.counts.simulated, std::chrono::days(7));
  EXPECT_GT(result.counts.with_status(Status::ok), 100U);
}

/// A change of the code shifts a plan's timing, so it may take other luck to come the same way.
RunResult run_until_on_its_path(Plan plan) {
  constexpr int kTries = 40;
  for (int tries = 1;; ++tries, ++plan.salt) {
    RunResult result = run_isolated({}, [&] { return run(plan); }).result;
    if (!result.failure || result.failure->check != "no-effect" || tries == kTries) return result;
  }
}

TEST(Regressions, EverySavedPlanPassesAndStillReachesItsPath) {
  int replayed = 0;
  for (const auto& file : std::filesystem::directory_iterator(WEIR_REGRESSIONS)) {
    if (file.path().extension() != ".json") continue;
    const Result<Plan> plan = load_plan(file.path()).and_then([](const Plan& saved) {
      return with_deployment(saved, scenarios::all());
    });
    ASSERT_TRUE(plan) << plan.error().message;
    EXPECT_FALSE(plan->reaches.empty()) << file.path();
    const RunResult result = run_until_on_its_path(*plan);
    EXPECT_FALSE(result.failure) << describe(
        {plan->scenario, plan->seed, *result.failure, "--plan " + file.path().string()},
        "weir-sim");
    ++replayed;
  }
  EXPECT_GT(replayed, 0);
}

}  // namespace
}  // namespace weir::sim
