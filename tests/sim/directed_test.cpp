// Scenarios with a script.

#include "sim/plan/plan_file.h"
#include "sim/run/run.h"
#include "tests/sim/own_scenario.h"

namespace weir::sim {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::HasSubstr;

struct Order {
  static constexpr Event type{"test.Order"};
  std::string id;
  [[nodiscard]] std::string_view routing_key() const { return id; }
  void serialize(auto& archive) { archive(id); }
};

struct Clerk {
  Fake<int> bank;
  void handle(const Order& order, Context& /*context*/) const {
    static_cast<void>(bank.call("charge " + order.id, [](int& charges) { ++charges; }));
    if (order.id == "order-4") sometimes(true, "the fifth");
  }
};

Scenario directed(std::vector<DirectedFault> script) {
  const auto deploy = [](Deployment& all) {
    all.application("clerks",
                    [bank = all.fake<int>("bank")](auto& builder) { builder.add(Clerk{bank}); });
    all.workload("customer",
                 [](weir::Application& app, std::uint64_t round) {
                   app.publish(Order{"order-" + std::to_string(round)}).get();
                 },
                 {6, 6});
  };
  return {.name = "directed", .deploy = deploy, .nodes = {3}, .script = std::move(script)};
}

reports::Recording record(const Scenario& scenario) {
  // By way of a file, which must keep all of the script.
  const Plan plan =
      with_deployment(parse_plan(to_json(generate(scenario, 1))).value(), {scenario}).value();
  reports::Recording recording;
  const std::optional<Failure> failure = run(plan, nullptr, &recording).failure;
  EXPECT_FALSE(failure) << failure->message;
  return recording;
}

using Directed = OwnScenario;

TEST_F(Directed, WhenThisMessageHasBeenHandledTheLeaderOfItsLogCrashes) {
  const reports::Recording recording =
      record(directed({{handled<Order>("order-3"), FaultKind::crash, leader_of<Order>(), 20s}}));
  ASSERT_EQ(recording.incidents.size(), 1U);
  const reports::Incident& crash = recording.incidents.front();
  EXPECT_THAT(crash.text, HasSubstr("the leader of $event"));
  EXPECT_EQ(crash.to - crash.from.time, 20s);
  const auto cue = std::ranges::find_if(recording.steps, [](const reports::Step& step) {
    return step.event.step == TrackingEvent::Step::handled && step.event.key == "order-3";
  });
  ASSERT_NE(cue, recording.steps.end());
  EXPECT_EQ(crash.from.time, cue->at.time);
}

TEST_F(Directed, EachCueAndEachVictimWorksInEverySeed) {
  EXPECT_TRUE(
      passes(directed({{after(100ms), FaultKind::pause, node_number(2), 500ms},
                       {after(0s), FaultKind::clock_jump, instance_of("clerks")},
                       {after(0s), FaultKind::service_delay, fake_named("bank"), 10s},
                       {handling<Order>("order-0"), FaultKind::handoff, leader_of("$result")},
                       {served("bank", "charge order-2"), FaultKind::crash},
                       {reached("the fifth"), FaultKind::power_cut, node_number()}}),
             10));
}

TEST_F(Directed, AReplyIsLostWhenItsOwnCallIsTheCue) {
  EXPECT_TRUE(passes(directed({{served("bank", "charge order-2"), FaultKind::lost_reply,
                                fake_named("bank"), 1ms}}),
                     5));
}

TEST_F(Directed, AFaultThatNeverTakesEffectFailsTheRun) {
  const Plan plan = generate(directed({{handled<Order>("order-99"), FaultKind::crash}}), 1);
  const Failure failure = run(plan).failure.value();
  EXPECT_EQ(failure.check, "no-effect");
  EXPECT_THAT(failure.message, AllOf(HasSubstr("test.Order 'order-99'"), HasSubstr("did not come"),
                                     HasSubstr("steps of test.Order 'order-0'")));
}

TEST_F(Directed, AScriptThatCannotWorkSaysWhy) {
  const auto refusal = [](const DirectedFault& fault) { return failure_of(directed({fault})); };
  EXPECT_THAT(refusal({after(1s), FaultKind::crash}),
              HasSubstr("script[0]: a fault at a time needs a victim"));
  EXPECT_THAT(refusal({after(1s), FaultKind::crash, leader_of("nowhere")}),
              HasSubstr("no 'nowhere'"));
  EXPECT_THAT(refusal({after(1s), FaultKind::crash, node_number(4)}), HasSubstr("nodes 1 to 3"));
  EXPECT_THAT(refusal({after(1s), FaultKind::crash, instance_of("clerks", 2)}),
              HasSubstr("0 to 1"));
  EXPECT_THAT(refusal({after(1s), FaultKind::bit_rot, instance_of("clerks")}),
              HasSubstr("cannot hit"));
  EXPECT_THAT(refusal({served("shop"), FaultKind::crash}), HasSubstr("no fake 'shop'"));
  EXPECT_THAT(refusal({after(1s), FaultKind::lost_reply, node_number()}), HasSubstr("fake_named"));
}

}  // namespace
}  // namespace weir::sim
