// Workers, devices, upgrades and redeliveries in a user's deployment.

#include <set>

#include "sim/run/run.h"
#include "tests/programs/reducers.h"
#include "tests/sim/own_scenario.h"

namespace weir::sim {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::HasSubstr;

using Parts = OwnScenario;

void add_jobs(Deployment& all, std::function<Result<void>(Caller&, const Delivery&)> handle) {
  all.queue({.name = "jobs", .bindings = {"job"}}).worker("hand", {"jobs"}, std::move(handle));
  all.client("boss",
             [](Caller& boss, std::uint64_t round) {
               boss.client().publish({"job", std::to_string(round)}).get();
             },
             {6, 6});
}

TEST_F(Parts, AWorkerGetsAJobAgainIfItFailsOrThrows) {
  EXPECT_TRUE(passes(calm([](Deployment& all) {
                       const auto done = std::make_shared<std::multiset<std::string>>();
                       add_jobs(all, [done](Caller&, const Delivery& job) -> Result<void> {
                         if (job.deliveries == 1) throw std::runtime_error("not yet");
                         if (job.deliveries == 2) return fail(ErrorCode::unavailable, "nor now");
                         done->insert(job.message.payload.value());
                         return {};
                       });
                       all.check("each", [done](Caller&) {
                         EXPECT_THAT(*done, testing::ElementsAre("0", "1", "2", "3", "4", "5"));
                       });
                     }),
                     3));
}

TEST_F(Parts, AQueueThatNeverEmptiesIsNamedWithItsWorkersErrors) {
  const Plan plan = generate(calm([](Deployment& all) {
                               add_jobs(all, [](Caller& worker, const Delivery&) -> Result<void> {
                                 worker.sleep(2s);
                                 return fail(ErrorCode::io, "the printer is on fire");
                               });
                             }),
                             1);
  const Failure failure = run(plan).failure.value();
  EXPECT_THAT(failure.proof, testing::Contains(HasSubstr("the queue jobs of the worker hand has")));
  EXPECT_THAT(failure.logged, testing::Contains(HasSubstr("the printer is on fire")));
}

TEST_F(Parts, AWorkerThatIsNotIdempotentIsFoundOut) {
  const auto deploy = [](Deployment& all) {
    const Fake<std::set<std::string>> printer = all.fake<std::set<std::string>>("printer");
    add_jobs(all, [printer](Caller&, const Delivery& job) {
      return printer.call("print", [&](auto& printed) {
        expect(printed.insert(*job.message.payload).second, "printed twice");
      });
    });
  };
  EXPECT_THAT(failure_of({"printing", deploy}, 50), HasSubstr("printed twice"));
}

TEST_F(Parts, ADeviceWhoseFilterIsRefusedIsNamed) {
  const Plan plan = generate(
      calm([](Deployment& all) {
        all.device("lamp", {.act = [](MqttDevice&, std::uint64_t) {}, .filters = {"a/#/b"}});
      }),
      1);
  EXPECT_THAT(run(plan).failure.value().proof,
              testing::Contains(HasSubstr("the device 'lamp-0' to subscribe")));
}

TEST_F(Parts, AnApplicationIsUpgradedWhileItWorks) {
  const auto deploy = [](Deployment& all) {
    add_pings(all, [](const Ping& ping, Context& context) {
      sometimes(true, "old"), reply(ping, context);
    });
    all.upgrade_application("app", [](ApplicationBuilder& builder) {
      builder.consumer({.name = "c"}).add(Reactor{[](const Ping& ping, Context& context) {
        sometimes(true, "new"), reply(ping, context);
      }});
    });
    all.must_reach("old").must_reach("new").invariant("answered", [](weir::Application& app) {
      EXPECT_EQ(logged<Pong>(app).size(), logged<Ping>(app).size());
    });
  };
  EXPECT_TRUE(passes({"upgrade", deploy}, 10));
}

Scenario redelivering(const Reaction& react, bool allowed = false) {
  return {.name = "again",
          .deploy =
              [=](Deployment& all) {
                add_pings(allowed ? all.allow_differing_redeliveries() : all, react);
              },
          .nodes = {1},
          .script = {{handled<Ping>(), FaultKind::crash}}};
}

TEST_F(Parts, ARedeliveryThatMakesOtherSendsFailsTheRun) {
  const auto fickle = [](const Ping& ping, Context& context) {
    if (context.random() % 2 == 0) reply(ping, context);
  };
  EXPECT_THAT(failure_of(redelivering(fickle), 20),
              AllOf(HasSubstr("(redelivery)"), HasSubstr("A redelivery of test.Ping"),
                    HasSubstr("Reactor"), HasSubstr("sends test.Pong"), HasSubstr("returns")));
  EXPECT_TRUE(passes(redelivering(fickle, /*allowed=*/true), 20));
}

TEST_F(Parts, ACommandToAStateCountsAmongARedeliverysSends) {
  const auto fickle = [](const Ping& ping, Context& context) {
    if (context.random() % 2 == 0) context.execute<test::CounterV1>("count", {"pings", 1}).value();
    reply(ping, context);
  };
  Scenario scenario = redelivering(fickle);
  scenario.deploy = [=](Deployment& all) {
    add_pings(all.state<test::CounterV1>({.name = "count"}), fickle);
  };
  EXPECT_THAT(failure_of(scenario, 20),
              AllOf(HasSubstr("(redelivery)"), HasSubstr("a command to a state")));
}

TEST_F(Parts, ARedeliveryThatSendsOtherBytesGetsAWarning) {
  const auto dice = [](const Ping&, Context& context) { context.publish(Pong{context.random()}); };
  const Verdict verdict = check(redelivering(dice), 2);
  EXPECT_TRUE(verdict.passed);
  EXPECT_THAT(verdict.report, HasSubstr("sent other bytes than the first"));
  EXPECT_THAT(check(redelivering(reply), 2).report, testing::Not(HasSubstr("warning")));
}

TEST_F(Parts, MostFaultsHitTheUsersOwnInstancesAndFakes) {
  const Scenario scenario{"own",
                          [](Deployment& all) { all.fake<int>("outside"), add_pings(all, reply); }};
  std::size_t own = 0;
  std::size_t all = 0;
  for (std::uint64_t seed = 1; seed <= 200; ++seed) {
    for (const FaultPlan& fault : generate(scenario, seed).faults) {
      ++all;
      own += fault.client != 0 || fault.hits_cause || hits_service(fault.kind) ||
             fault.kind == FaultKind::client_crash || fault.kind == FaultKind::client_pause;
    }
  }
  EXPECT_GT(3 * own, 2 * all);
  EXPECT_LT(10 * own, 9 * all);
}

}  // namespace
}  // namespace weir::sim
