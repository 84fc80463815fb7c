// The rows of the settings table. Those that choose consumers are in assignment_test.cpp, and those
// that wrap handlers in handlers_test.cpp.

#include <algorithm>

#include "tests/tracking/harness.h"

namespace weir::test {
namespace {

TRACKING_TEST(Settings, ThreadsWorkSideBySideAndHandleEachMessageOnce) {
  note(numbers(30));
  const Application app = start(listener({.threads = 3, .min_index = Offset()},
                                         [](const Note&, Context& context) { context.sleep(2s); }));
  pass();
  EXPECT_THAT(seen, SizeIs(3));
  pass(60s);
  EXPECT_THAT(seen, testing::UnorderedElementsAreArray(numbers(30)));
}

TRACKING_TEST(Settings, MaxFetchSizeBoundsABatch) {
  note(numbers(5));
  const Application app = start(listener({.max_fetch_size = 2, .min_index = Offset()}));
  pass();
  EXPECT_THAT(batch_sizes(), ElementsAre(2, 2, 1));
}

TRACKING_TEST(Settings, MaxFetchBytesBoundsABatchButLetsTheFirstMessagePass) {
  const std::string small(100, 's');
  note({small, small, small, std::string(1000, 'l')});
  const Application app = start(listener({.max_fetch_bytes = 250, .min_index = Offset()}));
  pass();
  EXPECT_THAT(batch_sizes(), ElementsAre(2, 1, 1));
}

TRACKING_TEST(Settings, MaxFetchBytesIsInheritedFromTheApplication) {
  note(numbers(2));
  ApplicationBuilder builder = listener({.min_index = Offset()});
  builder.options.max_fetch_bytes = 1;
  const Application app = start(builder);
  pass();
  EXPECT_THAT(batch_sizes(), ElementsAre(1, 1));
}

TRACKING_TEST(Settings, MaxWaitEndsAnEmptyFetch) {
  const Application app = start(listener({.max_wait = 3s}));
  pass(10s);
  EXPECT_THAT(steps(Step::fetched), SizeIs(3));
}

TRACKING_TEST(Settings, AnIdleTrackerWakesOnAMessageWithoutPolling) {
  const Application app = start(listener());
  pass(47s);
  EXPECT_THAT(steps(Step::fetched), IsEmpty());
  note({"a"});
  pass(20ms);
  EXPECT_THAT(seen, ElementsAre("a"));
}

TRACKING_TEST(Settings, ANewConsumerStartsAtTheEnd) {
  note({"before"});
  const Application app = start(listener());
  note({"after"});
  pass();
  EXPECT_THAT(seen, ElementsAre("after"));
}

TRACKING_TEST(Settings, MinIndexIsInclusiveAndNeverRewinds) {
  note({"a", "b", "c"});
  Application app = start(listener({.min_index = Offset(1)}));
  pass();
  app.stop();
  note({"d"});
  app = start(listener({.min_index = Offset()}));
  pass();
  EXPECT_THAT(seen, ElementsAre("b", "c", "d"));
}

TRACKING_TEST(Settings, TrackersStopBeforeMaxIndexExclusive) {
  Application app = start(listener({.threads = 2, .max_index_exclusive = Offset(4)}));
  note(numbers(6));
  EXPECT_TRUE(app.wait());
  EXPECT_THAT(seen, UnorderedElementsAre("0", "1", "2", "3"));
  EXPECT_EQ(position(), 4U);
}

TRACKING_TEST(Settings, NamespaceNameTracksAnotherLogAndSendsToItsOwn) {
  const Application app =
      start(listener({.namespace_name = "other"},
                     [](const Note& note, Context& context) { context.publish(Echo{note.text}); }));
  Client other(application().environment(), {.servers = addresses(), .namespace_name = "other"});
  note({"own"});
  must(other.publish(message_of(Note{"foreign"})).get());
  pass();
  EXPECT_THAT(echoes(), ElementsAre("foreign"));
}

TRACKING_TEST(Settings, TypeFilterMatchesWholeNamesInTheBrokerAndThePositionCoversTheRest) {
  note({"a"});
  send(message_of(Echo{"b"}));
  const Application part =
      start(listener({.name = "part", .min_index = Offset(), .type_filter = "Note"}));
  const Application whole = start(listener({.min_index = Offset(), .type_filter = ".*\\.N[a-z]+"}));
  pass();
  EXPECT_THAT(batch_sizes(), ElementsAre(1));
  EXPECT_THAT(seen, ElementsAre("a"));
  EXPECT_EQ(position(), 2U);
  EXPECT_EQ(code_of(Application::start(connect(), listener({.type_filter = "("}))),
            ErrorCode::invalid_argument);
}

TRACKING_TEST(Settings, FilterMessageTargetDropsWhatIsAimedAtOthers) {
  const Application app = start(listener({.filter_message_target = true}));
  for (const std::string& target : {app.instance(), sender().instance()}) {
    Message message = message_of(Note{target});
    message.headers.push_back({std::string(kTargetHeader), target});
    send(message);
  }
  note({"nobody"});
  pass();
  EXPECT_THAT(seen, ElementsAre(app.instance(), "nobody"));
}

TRACKING_TEST(Settings, SingleTrackerSeesLogOrderWhileTheOthersStandBy) {
  Application first = start(listener({.threads = 2, .single_tracker = true}));
  const Application second = start(listener({.threads = 2, .single_tracker = true}));
  note(numbers(20));
  pass();
  EXPECT_EQ(seen, numbers(20));
  for (const TrackingEvent& call : steps(Step::invoked)) EXPECT_EQ(call.instance, first.instance());
  crash(first);
  note({"20"});
  pass();
  EXPECT_EQ(seen, numbers(21));
}

TRACKING_TEST(Settings, IgnoreSegmentGivesEveryTrackerEveryMessage) {
  const Application app = start(listener({.threads = 3, .ignore_segment = true}));
  pass();
  note({"a", "b"});
  pass();
  EXPECT_THAT(seen, UnorderedElementsAre("a", "a", "a", "b", "b", "b"));
}

struct OnePayment : OnNote {
  static std::string routing_key(const Note& /*note*/) { return "payment"; }
};

TRACKING_TEST(Settings, IgnoreSegmentRunsAKeyedHandlerWhereItsKeyIsClaimed) {
  ApplicationBuilder builder;
  builder.consumer({.name = "c", .threads = 2, .ignore_segment = true});
  builder.add(OnePayment{{[this](const Note& note, Context&) { seen.push_back(note.text); }}});
  const Application app = start(builder);
  pass();
  note(numbers(20));
  pass();
  EXPECT_EQ(seen, numbers(20));
  for (const TrackingEvent& call : steps(Step::invoked)) {
    EXPECT_EQ(call.tracker, segment_of("payment") / (kSegments / 2));
  }
}

TRACKING_TEST(Settings, ClientControlledIndexChoosesEachFetchAndStoresNothing) {
  note(numbers(5));
  const auto every_other = [](std::optional<Offset> reached) {
    return reached ? std::min(*reached + 1, Offset(5)) : Offset(1);
  };
  const Application app = start(listener({.max_fetch_size = 1,
                                          .min_index = Offset(),
                                          .client_controlled_index = true,
                                          .next_index = every_other}));
  pass();
  EXPECT_THAT(seen, ElementsAre("1", "3"));
  EXPECT_EQ(position(), 0U);
}

TRACKING_TEST(Settings, StorePositionManuallyMovesItOnlyWhenAsked) {
  const ApplicationBuilder builder =
      listener({.store_position_manually = true}, [](const Note& note, Context& context) {
        if (note.text == "b") context.store_position();
      });
  Application app = start(builder);
  note({"a", "b", "c"});
  pass();
  EXPECT_EQ(position(), 2U);
  app.stop();
  app = start(builder);
  pass();
  EXPECT_THAT(seen, ElementsAre("a", "b", "c", "c"));
}

TRACKING_TEST(Settings, PassiveHandlersRunAndPublishNoResult) {
  const Application app = start(responder({.passive = true}));
  EXPECT_EQ(code_of(sender().request(Order{"a"}).get()), ErrorCode::unknown_outcome);
  EXPECT_THAT(seen, ElementsAre("a"));
  EXPECT_THAT(stored(Log::result), IsEmpty());
}

TRACKING_TEST(Settings, ThePositionWaitsForAsyncResultsWhetherOrNotTheTrackerDoes) {
  for (const bool await : {false, true}) {
    ApplicationBuilder builder;
    builder.consumer({.name = "c", .await_async_results = await});
    builder.add(On<Order, Async<std::string>>{[this](const Order& order, Context& context) {
      return context.async([this, order] { return pass(5s), order.text; });
    }});
    Application app = start(builder);
    auto reply = sender().request(Order{"late"});
    pass();
    EXPECT_EQ(consumer("c", Log::command).lag, 1U);
    EXPECT_EQ(must(reply.get()), "late");
    app.stop();
    EXPECT_EQ(consumer("c", Log::command).lag, 0U);
  }
}

TRACKING_TEST(Settings, OneSlowResultHoldsUpNoneOfTheManyThatFollow) {
  ApplicationBuilder builder;
  builder.consumer({.name = "c", .max_fetch_size = 1});
  builder.add(On<Order, Async<std::string>>{[this](const Order& order, Context& context) {
    seen.push_back(order.text);
    return context.async([this, order] {
      while (order.text == "slow" && seen.back() != "last") pass();
      return order.text;
    });
  }});
  const Application app = start(builder);
  auto slow = sender().request(Order{"slow"}, {.timeout = 1h});
  for (const std::string& text : numbers(1100)) must(sender().request(Order{text}).get());
  EXPECT_EQ(position(Log::command), 0U);
  must(sender().request(Order{"last"}).get());
  EXPECT_EQ(must(slow.get()), "slow");
}

TRACKING_TEST(Settings, ThePositionWaitsForTheSendsWhetherOrNotTheTrackerDoes) {
  must(client().create_stream({.name = "out", .bindings = {"out"}}));
  // So many round trips that they outlast the one which stores the position.
  const auto flood = [](const Note&, Context& context) {
    for (int i = 0; i < 300; ++i) context.publish(Message{"out", "x"});
  };
  for (const bool await : {true, false}) {
    trace.clear();
    Application app = start(listener({.await_send_and_forget = await}, flood));
    note({"a"});
    pass(10s);
    const auto storing = std::ranges::find(trace, Step::stored, &TrackingEvent::step);
    const auto by_handler = [](const TrackingEvent& each) {
      return each.step == Step::sent && each.topic == "out";
    };
    EXPECT_EQ(std::count_if(trace.begin(), storing, by_handler), 300) << await;
    app.stop();
  }
  EXPECT_EQ(must(client().offsets("out", 0)).next, Offset(600));
}

TRACKING_TEST(Settings, AFlowRegulatorPausesTheTracker) {
  Duration pause = 2s;
  Application app = start(listener({.flow_regulator = [&pause] { return pause; }}));
  note({"a"});
  pass(5s);
  EXPECT_THAT(seen, IsEmpty());
  pause = {};
  pass(3s);
  EXPECT_THAT(seen, ElementsAre("a"));
  app.stop();
}

TRACKING_TEST(Settings, AnyStreamIsTrackedPartitionByPartition) {
  must(client().create_stream({.name = "notes", .bindings = {"notes"}, .partitions = 2}));
  const Application app = start(listener({.stream = "notes"}));
  for (const std::uint32_t partition : {0U, 1U}) {
    Message message = message_of(Note{std::to_string(partition)});
    message.topic = "notes";
    message.partition = partition;
    send(message);
  }
  pass();
  EXPECT_THAT(seen, UnorderedElementsAre("0", "1"));
}

}  // namespace
}  // namespace weir::test
