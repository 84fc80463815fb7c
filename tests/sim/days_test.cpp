// Applications that wait for days.

#include "sim/run/run.h"
#include "tests/sim/own_scenario.h"

namespace weir::sim {
namespace {

using namespace std::chrono_literals;

/// One ping is answered after `deadline`. `calls` counts the handler's.
void deploy_deadline(Deployment& all, Duration deadline, const std::shared_ptr<int>& calls) {
  add_pings(all.patience(2 * deadline), [=](const Ping& ping, Context& context) {
    if (ping.number == 7) {
      ++*calls;
      const WallTime began = context.now();
      context.sleep(deadline);
      sometimes(context.now() - began == deadline, "on time");
    }
    reply(ping, context);
  });
  all.invariant("answered", [](weir::Application& app) {
    EXPECT_EQ(logged<Pong>(app).size(), logged<Ping>(app).size());
  });
}

using Days = OwnScenario;

TEST_F(Days, AHandlerSleepsForAMonthAndNothingNoticesTheSkip) {
  const auto calls = std::make_shared<int>(0);
  Scenario scenario = calm([calls](Deployment& all) { deploy_deadline(all, 720h, calls); });
  scenario.nodes = {3};
  reports::Recording recording;
  const RunResult result = run(generate(scenario, 1), nullptr, &recording);
  EXPECT_FALSE(result.failure) << result.failure->message;
  EXPECT_GT(result.counts.skipped, 719h);
  EXPECT_EQ(result.marks.at("on time"), 1U);
  EXPECT_EQ(*calls, 1);
  for (const reports::Spell& leadership : recording.spells) EXPECT_LT(leadership.from, 1min);
  for (const reports::TraceLine& line : recording.lines)
    EXPECT_FALSE(line.time > 1min && line.what.starts_with("notice")) << line.what;
}

TEST_F(Days, ADeadlineOfADayHoldsUnderFaults) {
  EXPECT_TRUE(passes(
      {"day", [](Deployment& all) { deploy_deadline(all, 24h, std::make_shared<int>()); }}, 30));
}

TEST_F(Days, ASleepBeyondThePatienceIsNamed) {
  const Plan plan =
      generate(calm([](Deployment& all) {
                 add_pings(all, [](const Ping&, Context& context) { context.sleep(24h); });
               }),
               1);
  EXPECT_THAT(run(plan).failure.value().proof,
              testing::Contains(testing::HasSubstr("raise `patience`")));
}

TEST_F(Days, TheFixtureWaitsForThemToo) {
  const std::function<void(Deployment&)> deploy = [](Deployment& all) {
    deploy_deadline(all, 24h, std::make_shared<int>());
  };
  Fixture(deploy).when(Ping{7}).expect_events(Pong{7});
}

}  // namespace
}  // namespace weir::sim
