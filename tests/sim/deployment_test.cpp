// The simulator as an application's own tests use it.

#include <gmock/gmock.h>

#include <cstdlib>
#include <ctime>
#include <filesystem>

#include "sim/plan/plan_file.h"
#include "sim/run/run.h"
#include "sim/sweep/workers.h"
#include "tests/sim/own_scenario.h"

namespace weir::sim {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::HasSubstr;

struct Half {
  static constexpr Command<std::uint64_t> type{"test.Half"};
  std::uint64_t number = 0;
  void serialize(auto& archive) { archive(number); }
};

TEST_F(OwnScenario, InvariantsSeeAllThatTheHandlersDid) {
  setenv("WEIR_VERBOSE", "1", 1);
  const Verdict verdict = check(calm([](Deployment& all) {
                                  add_pings(all, [](const Ping& ping, Context& context) {
                                    context.sleep(3s), reply(ping, context);
                                  });
                                  all.invariant("answered", [](weir::Application& app) {
                                    expect(logged<Pong>(app).size() == 8, "too few");
                                  });
                                }),
                                3);
  EXPECT_TRUE(verdict.passed) << verdict.report;
  EXPECT_THAT(verdict.report, AllOf(HasSubstr("3 runs"), HasSubstr("invariant=3"),
                                    HasSubstr(" crash=0"), HasSubstr("power-cut=0")));
}

TEST_F(OwnScenario, AFailurePrintsItsSeedAndSavesAPlanAndEitherReplaysIt) {
  const Scenario scenario = calm([](Deployment& all) {
    add_pings(all, reply);
    all.invariant("few", [](weir::Application& app) {
      expect(logged<Pong>(app).size() < 2, "too many pongs");
    });
  });
  EXPECT_THAT(failure_of(scenario),
              AllOf(HasSubstr("seed 1 (few)"), HasSubstr("too many pongs"),
                    HasSubstr("WEIR_SEED=1"), HasSubstr("calm-1.json"), HasSubstr("nodes=1")));
  // A replay does not fork, and what a failed run leaves behind would count as a leak.
  const auto replayed = [&](const char* variable, const char* value) {
    setenv(variable, value, 1);
    std::fputs(failure_of(scenario).c_str(), stderr);
    std::_Exit(0);
  };
  EXPECT_EXIT(replayed("WEIR_SEED", "77"), testing::ExitedWithCode(0), "seed 77 \\(few\\)");
  EXPECT_EXIT(replayed("WEIR_PLAN", "calm-1.json"), testing::ExitedWithCode(0), "seed 1 \\(few\\)");
}

TEST_F(OwnScenario, BadVariablesAreNamed) {
  const Scenario scenario = calm([](Deployment& all) { add_pings(all, reply); });
  setenv("WEIR_SEEDS", "2", 1);
  EXPECT_THAT(check(scenario, 50).report, HasSubstr("2 runs"));
  setenv("WEIR_SEED", "seven", 1);
  EXPECT_THAT(failure_of(scenario), HasSubstr("WEIR_SEED: expected a whole number"));
  setenv("WEIR_PLAN", "none.json", 1);
  EXPECT_THAT(failure_of(scenario), HasSubstr("WEIR_PLAN: cannot read none.json"));
}

TEST_F(OwnScenario, GoogleTestsAssertionsFailTheRun) {
  EXPECT_THAT(failure_of(calm([](Deployment& all) {
                add_pings(all, [](const Ping& ping, Context&) { EXPECT_NE(ping.number, 0U); });
              })),
              AllOf(HasSubstr("(expectation)"), HasSubstr("deployment_test.cpp"),
                    HasSubstr("ping.number")));
}

TEST_F(OwnScenario, AHandlerThatReadsTheRealClockIsNondeterministic) {
  const auto date = [](const Ping&, Context& context) {
    context.publish(Pong{static_cast<std::uint64_t>(std::time(nullptr)) / 86400});
  };
  const auto hour = [](const Ping&, Context& context) {
    context.publish(
        Pong{static_cast<std::uint64_t>(std::chrono::system_clock::now().time_since_epoch() / 1h)});
  };
  const auto global = [](const Ping&, Context& context) {
    static std::uint64_t calls = 0;
    context.publish(Pong{++calls});
  };
  for (const Reaction& react : std::initializer_list<Reaction>{date, hour, global}) {
    EXPECT_THAT(failure_of(calm([&](Deployment& all) { add_pings(all, react); })),
                AllOf(HasSubstr("nondeterministic"), HasSubstr("sends test.Pong")));
  }
  const auto simulated = [](const Ping&, Context& context) {
    context.publish(Pong{context.random() +
                         static_cast<std::uint64_t>(context.now().time_since_epoch().count())});
  };
  EXPECT_TRUE(passes(calm([&](Deployment& all) { add_pings(all, simulated); }), 1));
}

TEST_F(OwnScenario, AConsumerThatNeverCatchesUpBreaksLiveness) {
  const Plan plan =
      generate(calm([](Deployment& all) {
                 add_pings(all, [](const Ping&, Context&) { throw std::runtime_error("no"); },
                           {.name = "c", .error_handler = ErrorHandler::retry_for_ever()});
               }),
               1);
  const Failure failure = run(plan).failure.value();
  EXPECT_EQ(failure.check, "liveness");
  EXPECT_THAT(failure.proof, testing::Contains(HasSubstr("the consumer c is at index 0 of 8")));
}

TEST_F(OwnScenario, ConsumersThatStopOrKeepTheirOwnPositionsComeToRest) {
  for (const ConsumerSettings& settings :
       {ConsumerSettings{.name = "c", .error_handler = ErrorHandler::stop()},
        ConsumerSettings{.name = "c", .store_position_manually = true},
        ConsumerSettings{.name = "c", .max_index_exclusive = Offset(2)}}) {
    const auto fussy = [](const Ping& ping, Context&) {
      if (ping.number == 4) throw std::runtime_error("no");
    };
    EXPECT_TRUE(passes(
        calm([&](Deployment& all) { add_pings(all.allow_handler_failures(), fussy, settings); }),
        2));
  }
}

TEST_F(OwnScenario, AHandlerThatGivesUpFailsTheRun) {
  const auto broken = [](const Ping&, Context&) { throw std::runtime_error("no luck"); };
  EXPECT_THAT(failure_of(calm([&](Deployment& all) { add_pings(all, broken); })),
              AllOf(HasSubstr("(handler-failed)"),
                    HasSubstr("gave up the test.Ping at $event:0: no luck")));
}

TEST_F(OwnScenario, SlowRoundsAndTasksThatHandlersBeginAreWaitedFor) {
  EXPECT_TRUE(passes(calm([](Deployment& all) {
                       const auto done = std::make_shared<int>(0);
                       const Fake<int> slow = all.fake<int>("slow");
                       add_pings(all, [=](const Ping&, Context& context) {
                         context.async([=] {
                           for (int call = 0; call < 300; ++call)
                             slow.call("work", [](int& calls) { ++calls; });
                         });
                       });
                       all.workload("naps",
                                    [done](weir::Application& app, std::uint64_t) {
                                      app.services().sleep(40s);
                                      if (++*done == 15) app.publish(Ping{}).get();
                                    },
                                    {15, 15});
                       all.invariant("all", [=](weir::Application&) {
                         EXPECT_EQ(std::pair(*done, *slow), std::pair(15, 9 * 300));
                       });
                     }),
                     1));
}

TEST_F(OwnScenario, AFakeMayAssertAsItIsDestroyed) {
  struct Picky {
    explicit Picky(int count) : wanted(count) {}
    Picky(const Picky&) = delete;
    Picky& operator=(const Picky&) = delete;
    ~Picky() { EXPECT_EQ(calls, wanted); }

    int wanted;
    int calls = 0;
  };
  const auto wanting = [](int calls) {
    return calm([calls](Deployment& all) {
      add_pings(all, [picky = all.fake<Picky>("picky", calls)](const Ping&, Context&) {
        ++picky->calls;
      });
    });
  };
  EXPECT_TRUE(passes(wanting(8), 1));
  EXPECT_THAT(failure_of(wanting(9)), HasSubstr("wanted"));
}

TEST_F(OwnScenario, ShrinkingKeepsToTheExpectationThatFailed) {
  const Scenario scenario = calm([](Deployment& all) {
    add_pings(all, reply);
    all.invariant("two", [](weir::Application& app) {
      expect(!logged<Pong>(app).empty(), "nothing happened");
      expect(logged<Pong>(app).size() < 2, "too many");
    });
  });
  EXPECT_THAT(failure_of(scenario), HasSubstr("too many"));
  const Plan saved = with_deployment(load_plan("calm-1.json").value(), {scenario}).value();
  EXPECT_EQ(run_isolated({}, [&] { return run(saved); }).result.failure.value().message,
            "too many");
}

TEST_F(OwnScenario, EachFaultOfAFakeDoesWhatItSays) {
  struct Seen {
    int served = 0;
    std::map<std::string, int> answers;
    Duration longest{};
  };
  const auto under = [](FaultKind kind) {
    const auto seen = std::make_shared<Seen>();
    Plan plan =
        generate(calm([seen](Deployment& all) {
                   const Fake<int> fake = all.fake<int>("outside");
                   add_pings(all, [=](const Ping&, Context& context) {
                     const WallTime began = context.now();
                     const Result<void> answer = fake.call("work", [&](int&) { ++seen->served; });
                     ++seen->answers[answer ? "ok" : std::string(to_string(answer.error().code))];
                     seen->longest = std::max(seen->longest, context.now() - began);
                   });
                 }),
                 1);
    plan.duration = 1min;
    plan.faults = {{.kind = kind, .lasts = 1min, .by = 2s, .service = "outside"}};
    EXPECT_EQ(run(plan).counts.faults[static_cast<std::size_t>(kind)], 1U);
    return *seen;
  };
  using Answers = std::map<std::string, int>;
  const Seen refused = under(FaultKind::service_failure);
  EXPECT_EQ(std::pair(refused.served, refused.answers), std::pair(0, Answers{{"unavailable", 8}}));
  const Seen lost = under(FaultKind::lost_reply);
  EXPECT_EQ(std::pair(lost.served, lost.answers), std::pair(8, Answers{{"unknown_outcome", 8}}));
  const Seen slow = under(FaultKind::service_delay);
  EXPECT_EQ(std::pair(slow.served, slow.answers), std::pair(8, Answers{{"ok", 8}}));
  EXPECT_GT(slow.longest, 500ms);
}

TEST_F(OwnScenario, StreamsAndQueuesOfItsOwnExistAndMove) {
  const auto deploy = [](Deployment& all) {
    all.stream({.name = "copies", .bindings = {"copy"}, .partitions = 2})
        .queue({.name = "jobs", .bindings = {"copy"}});
    add_pings(all, [](const Ping&, Context& context) { context.publish(Message{"copy", "x"}); });
    all.invariant("queued", [](weir::Application& app) {
      EXPECT_EQ(app.client().queue_counts("jobs").value().ready, logged<Ping>(app).size());
    });
  };
  setenv("WEIR_VERBOSE", "1", 1);
  const Verdict verdict =
      check({.name = "own", .deploy = deploy, .nodes = {3}, .faults = {{FaultKind::handoff}}}, 1);
  EXPECT_THAT(verdict.report,
              AllOf(testing::ContainsRegex(" handoff=[1-9]"), HasSubstr("power-cut=0")));
  EXPECT_TRUE(passes({"own", deploy}, 10));
}

TEST_F(OwnScenario, OneThatCannotRunSaysWhy) {
  const auto pings = [](Deployment& all) { add_pings(all, reply); };
  const auto with = [&](const std::function<void(Deployment&)>& more) {
    return failure_of(calm([&](Deployment& all) { pings(all), more(all); }));
  };
  EXPECT_THAT(failure_of({"empty"}), HasSubstr("no `deploy`"));
  EXPECT_THAT(failure_of({"two words", pings}), HasSubstr("no blank"));
  EXPECT_THAT(failure_of(calm([](Deployment&) {})), HasSubstr("no workload"));
  EXPECT_THAT(failure_of({.name = "s", .deploy = pings, .nodes = {9}}), HasSubstr("from 1 to 7"));
  EXPECT_THAT(failure_of({.name = "s", .deploy = pings, .faults = {{FaultKind::lost_reply}}}),
              HasSubstr("needs a fake"));
  EXPECT_THAT(failure_of(calm(pings), 0), HasSubstr("from 1"));
  EXPECT_THAT(with(pings), HasSubstr("'app' is declared twice"));
  EXPECT_THAT(with([](Deployment& all) { all.application("none", {}, {0, 0}); }),
              HasSubstr("the instances of none"));
  EXPECT_THAT(with([](Deployment& all) { all.stream({.name = "s"}); }),
              HasSubstr("'s' cannot be created"));
  EXPECT_THAT(failure_of(calm([](Deployment& all) {
                add_pings(all, reply, {.name = "c", .stream = "missing"});
              })),
              AllOf(HasSubstr("'app' cannot start"), HasSubstr("missing")));
}

TEST_F(OwnScenario, ASavedPlanMustFitIt) {
  const Scenario scenario = calm([](Deployment& all) { add_pings(all, reply); });
  const auto refusal = [&](const std::function<void(Plan&)>& edit) {
    Plan plan = parse_plan(to_json(generate(scenario, 1))).value();
    edit(plan);
    const Result<Plan> fitted = with_deployment(plan, {scenario});
    return fitted ? "accepted" : fitted.error().message;
  };
  EXPECT_EQ(refusal([](Plan&) {}), "accepted");
  EXPECT_THAT(refusal([](Plan& p) { p.scenario = "other"; }),
              HasSubstr("which this program lacks"));
  EXPECT_THAT(refusal([](Plan& p) { p.clients[0].tasks[0].name = "x"; }),
              HasSubstr("clients[0]: the scenario has no application 'x'"));
  EXPECT_THAT(refusal([](Plan& p) { p.clients = {p.clients.back()}; }),
              HasSubstr("none runs the application 'app'"));
  EXPECT_THAT(
      refusal([](Plan& p) { p.faults = {{.kind = FaultKind::lost_reply, .service = "x"}}; }),
      HasSubstr("no fake 'x'"));
}

struct Halver {
  Result<std::uint64_t> handle(const Half& half, Context& context) const {
    if (half.number == 13) throw std::runtime_error("unlucky");
    if (half.number % 2 == 1) return reject("odd");
    context.publish(Ping{half.number});
    return half.number / 2;
  }
};

void build_halver(ApplicationBuilder& builder) { builder.add(Halver{}).add(Reactor{reply}); }

TEST(GivenWhenThen, SeesJustWhatFollowsFromTheLastMessage) {
  Fixture fixture(build_halver);
  fixture.given(Half{2}, Ping{3})
      .when(Half{8})
      .expect_result(4)
      .expect_events(Ping{8}, Pong{8})
      .expect_commands();
  fixture.when(Ping{5}).expect_events(Pong{5});
  fixture.when(Half{3}).expect_rejection("odd").expect_events();
  fixture.when(Half{13}).expect_failure("unlucky");
  const auto then = fixture.when(Half{6});
  EXPECT_EQ(then.result(), 3U);
  EXPECT_EQ(then.events<Pong>().at(0).number, 6U);
}

TEST(GivenWhenThen, EachExpectationCanFail) {
  Fixture fixture(build_halver);
  EXPECT_NONFATAL_FAILURE(fixture.when(Half{8}).expect_result(5), "expected the result 5, got 4");
  EXPECT_NONFATAL_FAILURE(fixture.when(Half{8}).expect_events(Ping{8}, Pong{9}),
                          "sent:\n    test.Ping{8}\n    test.Pong{8}");
  EXPECT_NONFATAL_FAILURE(fixture.when(Half{8}).expect_events(), "expected: none");
  EXPECT_NONFATAL_FAILURE(fixture.when(Half{8}).expect_commands(Half{1}), "sent: none");
  EXPECT_NONFATAL_FAILURE(fixture.when(Half{8}).expect_rejection("odd"), "got 4");
  EXPECT_NONFATAL_FAILURE(fixture.when(Half{3}).expect_rejection("even"), "odd");
  EXPECT_NONFATAL_FAILURE(fixture.when(Half{8}).expect_failure("unlucky"),
                          "expected a handler to fail");
  EXPECT_NONFATAL_FAILURE(fixture.when(Half{13}), "Halver failed on test.Half: unlucky");
  EXPECT_NONFATAL_FAILURE(fixture.given(Half{3}), "expected success");
}

TEST(GivenWhenThen, SilenceIsNoSuccess) {
  const auto forwarding = [](ApplicationBuilder& builder) {
    builder.consumer({.name = "c", .error_handler = ErrorHandler::stop()});
    builder.add(Reactor{[](const Ping& ping, Context& context) {
      if (ping.number == 13) throw std::runtime_error("unlucky");
      if (context.message().offset == Offset(0)) context.publish(context.message().message);
    }});
  };
  Fixture fixture(forwarding);
  fixture.when(Ping{1}).expect_events(Ping{1});
  EXPECT_NONFATAL_FAILURE(fixture.when(Half{2}).expect_events(), "no handler answered");
  EXPECT_EQ(fixture.when(Half{2}).result().error().code, ErrorCode::unknown_outcome);
  fixture.when(Ping{13}).expect_failure("unlucky");
  EXPECT_NONFATAL_FAILURE(fixture.when(Ping{2}).expect_events(), "the consumer c has stopped");
}

TEST(GivenWhenThen, AnApplicationThatCannotStartOrRestFailsTheTest) {
  const auto clashing = [](ApplicationBuilder& builder) {
    builder.consumer({.name = "c", .threads = 0}).add(Halver{});
  };
  EXPECT_NONFATAL_FAILURE(Fixture(clashing).when(Half{2}), "cannot start");
  const auto endless = [](ApplicationBuilder& builder) {
    builder.add(Reactor{
        [](const Ping& ping, Context& context) { context.sleep(500ms), context.publish(ping); }});
  };
  EXPECT_NONFATAL_FAILURE(Fixture(endless).when(Ping{}), "has not come to rest");
  const auto twice = [](Deployment& all) {
    all.application("a", build_halver).application("a", build_halver);
  };
  EXPECT_NONFATAL_FAILURE(Fixture(twice).when(Ping{}), "declared twice");
  const auto spinning = [](ApplicationBuilder& builder) {
    builder.consumer({.name = "c", .error_handler = ErrorHandler::retry_for_ever(0s)});
    builder.add(Reactor{[](const Ping&, Context&) { throw std::runtime_error("again"); }});
  };
  EXPECT_NONFATAL_FAILURE(Fixture(spinning).when(Ping{}), "Time stood still");
}

}  // namespace
}  // namespace weir::sim
