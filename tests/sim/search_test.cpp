#include <algorithm>
#include <filesystem>

#include "scenarios/scenarios.h"
#include "sim/plan/plan_file.h"
#include "sim/run/run.h"
#include "sim/sweep/findings.h"
#include "sim/sweep/sweep.h"
#include "tests/sim/own_scenario.h"

namespace weir::sim {
namespace {

using namespace std::chrono_literals;

/// Ten times a second it may climb a rung, and it falls for good if it does not.
void deploy_ladder(Deployment& all) {
  all.process("climber", [](const ProcessContext& context) {
    const auto climb = [environment = context.environment](const auto& again, int rung) -> void {
      constexpr int kTop = 6;
      if (environment.random.next() % 8 != 0) return;
      sometimes(true, "rung " + std::to_string(rung));
      expect(rung < kTop, "It has reached the top.");
      environment.clock.after(100ms, [again, rung] { again(again, rung + 1); });
    };
    climb(climb, 1);
    return nullptr;
  });
}

class Search : public OwnScenario {
 protected:
  static Summary sweep_of(const Scenario& scenario, std::uint64_t seeds, bool search) {
    SweepOptions options{.scenarios = {scenario}, .last_seed = seeds, .stop_at_failure = true};
    if (search) options.search = ".";
    return sweep(options, [](const Summary&) {});
  }
};

TEST_F(Search, ClimbsWhereBlindRunsDoNotAndSavesAPlanThatReplays) {
  const Scenario ladder = calm(deploy_ladder);
  const Summary guided = sweep_of(ladder, 400, /*search=*/true);
  ASSERT_EQ(guided.failures().size(), 1U);
  EXPECT_EQ(sweep_of(ladder, guided.runs(), /*search=*/false).failed(), 0U);

  const std::string& arguments = guided.failures().front().arguments;
  ASSERT_THAT(arguments, testing::StartsWith("--plan "));
  const Plan saved = load_plan(arguments.substr(arguments.find(' ') + 1)).value();
  EXPECT_EQ(run(with_deployment(saved, {ladder}).value()).failure.value().message,
            "It has reached the top.");
}

TEST_F(Search, APlansPathIsQuotedForAShell) {
  EXPECT_EQ(plan_arguments("found/a-1.json"), "--plan found/a-1.json");
  EXPECT_EQ(plan_arguments("it's $here"), R"(--plan 'it'\''s $here')");
}

TEST_F(Search, WithOneWorkerGoesTheSameWayEachTime) {
  const Scenario ladder = calm(deploy_ladder);
  EXPECT_EQ(sweep_of(ladder, 400, /*search=*/true).failures().at(0).arguments,
            sweep_of(ladder, 400, /*search=*/true).failures().at(0).arguments);
}

TEST_F(Search, ABranchIsAValidPlanThatLeavesItsRunOnlyAtItsTime) {
  for (const Scenario& scenario :
       {scenarios::everything(), scenarios::parts(), scenarios::mqtt()}) {
    for (std::uint64_t seed = 1; seed <= 3; ++seed) {
      Encounters earlier;
      const RunResult first = run(generate(scenario, seed), nullptr, nullptr, {}, &earlier);
      const Duration late = generate(scenario, seed).duration - 100ms;
      const Duration time = first.origin + late;
      const Plan branched = generate(scenario, seed, {{time, late, seed}});
      ASSERT_TRUE(validate(branched));
      Encounters after;
      const RunResult second = run(branched, nullptr, nullptr, {}, &after);
      EXPECT_NE(second.trace_hash, first.trace_hash);
      const auto [left, other] =
          std::ranges::mismatch(earlier.all, after.all, {}, &Encounter::time, &Encounter::time);
      EXPECT_TRUE(left == earlier.all.end() || left->time >= time) << scenario.name << ' ' << seed;
    }
  }
}

TEST_F(Search, ABranchKeepsToTheFaultsAndRoundsThatAScenarioAllows) {
  Scenario scenario = calm([](Deployment& all) { add_pings(all, reply); });
  scenario.faults = {{FaultKind::client_crash}};
  scenario.fault_count = {2, 4};
  for (std::uint64_t seed = 1; seed <= 50; ++seed) {
    const Plan plan = generate(scenario, seed, {{1s, 900ms, seed}, {2s, 1900ms, seed + 1}});
    std::uint32_t rounds = 0;
    for (const ClientPlan& client : plan.clients) {
      if (client.tasks.front().workload == Workload::custom)
        rounds += client.tasks.front().rounds + client.tasks.front().spare_rounds;
    }
    EXPECT_EQ(rounds, 8U);
    EXPECT_LE(plan.faults.size(), std::max<std::size_t>(4, generate(scenario, seed).faults.size()));
    for (const FaultPlan& fault : plan.faults) EXPECT_EQ(fault.kind, FaultKind::client_crash);
  }
}

}  // namespace
}  // namespace weir::sim
