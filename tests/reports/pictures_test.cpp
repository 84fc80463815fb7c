#include "reports/pictures.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "reports/render.h"
#include "scenarios/scenarios.h"
#include "sim/plan/plan_file.h"
#include "sim/run/run.h"
#include "tests/process/scratch.h"

namespace weir::reports {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using enum TrackingEvent::Step;

class Pictures : public testing::Test {
 protected:
  /// One step a millisecond, of the consumer "billing".
  void add(const std::string& instance, TrackingEvent::Step step, std::uint64_t index = 0,
           std::uint64_t count = 1) {
    const std::uint64_t order = recording.steps.size() + 1;
    recording.steps.push_back({{order * 1ms, order},
                               {.step = step,
                                .consumer = "billing",
                                .stream = "$event",
                                .index = Offset(index),
                                .count = count,
                                .handler = "Billing",
                                .type = "shop.Paid",
                                .topic = "$event",
                                .key = fmt::format("order-{}", index),
                                .instance = instance}});
  }

  /// An instance handles messages 0 and 1 and is cut off in 2. Another does 1 and 2 again.
  void add_a_takeover() {
    add("a", fetched, 3, 3), add("a", unmatched, 0), add("a", invoked, 1), add("a", handled, 1),
        add("a", invoked, 2);
    add("b", fetched, 3, 2), add("b", invoked, 1), add("b", handled, 1), add("b", invoked, 2),
        add("b", invoked, 2, 2);
    add("b", failed, 2), add("b", deduplicated, 1), add("b", stored, 3), add("b", fetched, 4, 0),
        add("b", refused, 4);
    recording.incidents.push_back({{5ms, 5}, 9ms, "client-crash of a"});
  }

  void simulate(const std::string& plan) {
    EXPECT_FALSE(sim::run(sim::parse_plan(plan).value(), nullptr, &recording).failure);
  }

  [[nodiscard]] std::string dot(Kind kind, const std::string& subject = {}) const {
    const Result<std::string> drawn = draw(recording, kind, subject);
    return drawn ? *drawn : "error: " + drawn.error().message;
  }

  /// Graphviz must have nothing to complain of.
  [[nodiscard]] std::string svg(Kind kind) const {
    testing::internal::CaptureStderr();
    const Result<void> written = render(dot(kind), scratch / "picture.svg");
    EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
    return written ? test::read_file(scratch / "picture.svg") : written.error().message;
  }

  Recording recording;
  test::Scratch scratch;
};

TEST_F(Pictures, TheFlowCountsEachEdgeAndMarksWhatWentWrong) {
  add_a_takeover();
  for (const char* label :
       {"2 batches", "4 calls", "3 ended", "yes: 3", "no: 1", "1 stored", "no handler takes it: 1",
        "2 redelivered", "1 tried again after throwing", "1 never returned",
        "1 failed for good, to the error log", "1 sent again, and deduplicated",
        "1 refused: the claim had moved"}) {
    EXPECT_THAT(dot(Kind::flow), HasSubstr(fmt::format("label=\"{}\"", label)));
  }
  EXPECT_THAT(dot(Kind::flow, "shipping"),
              HasSubstr("error: there is no consumer 'shipping'; there are billing"));
}

TEST_F(Pictures, TheSequenceFollowsTheMessageThatTheFailureNames) {
  add_a_takeover();
  EXPECT_THAT(dot(Kind::sequence), HasSubstr("The way of Paid order-2"));
  recording.failure = {"once", "order-1 was paid twice, unlike order-22."};
  const std::string picture = dot(Kind::sequence);
  std::size_t place = 0;
  for (const char* next :
       {"The way of Paid order-1", "was paid twice", "\"delivers it", "stores no position",
        "fault: client-crash of a", "redelivers it", "deduplicated: ", "stores the position 3"}) {
    place = picture.find(next, place);
    ASSERT_NE(place, std::string::npos) << next << " is missing or out of order in\n" << picture;
  }
  EXPECT_THAT(dot(Kind::sequence, "$event:2"), HasSubstr("the handler never returns"));
  EXPECT_THAT(dot(Kind::sequence, "order-9"), HasSubstr("there are order-1, order-2"));
}

TEST_F(Pictures, OtherLogsAndOtherTrackersOfAConsumerAreKeptApart) {
  add("a", invoked, 1), add("a", handled, 1), add("b", invoked, 1), add("b", handled, 1),
      add("a", stored, 700);
  recording.steps.back().event.stream = "$command";
  add("a", stored, 2);
  for (Step& step : recording.steps) step.event.on_every_tracker = true;
  EXPECT_THAT(dot(Kind::sequence),
              AllOf(HasSubstr("stores the position 2"), Not(HasSubstr("position 700")),
                    Not(HasSubstr("redelivers"))));
  EXPECT_THAT(dot(Kind::flow), Not(HasSubstr("redelivered")));
}

TEST_F(Pictures, TheSequenceShowsTheOperationsThatProveAFailure) {
  for (std::uint64_t number = 1; number <= 40; ++number) {
    recording.exchanges.push_back({{number * 1ms, number},
                                   std::nullopt,
                                   "c1",
                                   fmt::format("call {}.", number),
                                   "",
                                   true,
                                   number == 3 || number == 40});
  }
  EXPECT_THAT(dot(Kind::sequence),
              AllOf(HasSubstr("around the failure"), HasSubstr("call 3."), HasSubstr("call 4."),
                    HasSubstr("call 40."), Not(HasSubstr("call 20."))));
}

TEST_F(Pictures, HandoffAndTopologyComeFromWhatTheRunDid) {
  simulate(
      R"({"version": 1, "nodes": 3, "disk": {"sync": "20ms"}, "topics": ["orders/eu"], "duration": "2s",
    "streams": [{"name": "orders", "bindings": ["orders/#"], "replicas": 1}],
    "clients": [{"tasks": [{"workload": "produce", "rounds": 200, "rest": "1ms"}, {"workload": "read", "rounds": 9, "rest": "200ms"}]}],
    "faults": [{"kind": "handoff", "at": "300ms", "namespace": "default", "stream": "orders", "nodes": [2, 3]}]})");
  EXPECT_THAT(dot(Kind::handoff), AllOf(HasSubstr("The owners of orders/0"), HasSubstr("\"n2 n3\""),
                                        HasSubstr("owner, epoch 1"), HasSubstr("\"frozen\""),
                                        HasSubstr("for epoch 1 fenced"),
                                        HasSubstr("taken in epoch 2"), Not(HasSubstr("epoch 3"))));
  EXPECT_THAT(dot(Kind::handoff, "catalog"), HasSubstr("no handoff of it"));
  const auto stored_copies = std::ranges::count_if(recording.exchanges, [](const Exchange& each) {
    return each.succeeded && each.call.find("to orders/eu") != std::string::npos;
  });
  EXPECT_THAT(dot(Kind::topology),
              AllOf(HasSubstr(fmt::format("\"{} by orders/#\"", stored_copies)),
                    HasSubstr("stream\\norders"), HasSubstr("readers on c1")));
  EXPECT_THAT(dot(Kind::flow), HasSubstr("No tracker ran"));
  EXPECT_THAT(dot(Kind::sequence), HasSubstr("had no request"));
}

TEST_F(Pictures, UsersTextStaysText) {
  const std::string hostile = "<b>\"]; x [label=\\N &lt; \xff\x01\n é";
  add(hostile, fetched), add(hostile, invoked), add(hostile, sent);
  for (Step& step : recording.steps)
    step.event.consumer = step.event.key = step.event.type = hostile;
  for (const Kind kind : {Kind::flow, Kind::sequence, Kind::topology}) {
    EXPECT_THAT(svg(kind), HasSubstr("&lt;b&gt;&quot;]; x [label=\\N &amp;lt; ??"));
  }
}

TEST_F(Pictures, EachKindRendersForEachScenarioAndForNothing) {
  const auto render_all = [this] {
    for (const Kind kind : {Kind::flow, Kind::sequence, Kind::handoff, Kind::topology})
      EXPECT_THAT(svg(kind), HasSubstr("</svg>"));
  };
  render_all();
  for (const sim::Scenario& scenario : scenarios::all()) {
    const sim::Plan plan = sim::generate(scenario, 2);
    recording = {};
    EXPECT_EQ(sim::run(plan, nullptr, &recording).trace_hash, sim::run(plan).trace_hash);
    render_all();
  }
}

TEST_F(Pictures, WithoutGraphvizOnlyDotCanBeWritten) {
  const std::string path = std::getenv("PATH");
  setenv("PATH", scratch.path().c_str(), 1);
  EXPECT_TRUE(render("digraph {}", scratch / "a.dot"));
  EXPECT_THAT(render("digraph {}", scratch / "a.png").error().message, HasSubstr("needs Graphviz"));
  setenv("PATH", path.c_str(), 1);
  EXPECT_THAT(render("digraph {}", scratch / "no/a.dot").error().message,
              HasSubstr("cannot write"));
}

}  // namespace
}  // namespace weir::reports
