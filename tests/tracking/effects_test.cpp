// What a handler sends takes effect once.

#include <set>

#include "tests/programs/reducers.h"
#include "tests/tracking/harness.h"

namespace weir::test {
namespace {

/// Delivers one note twice: the first instance crashes after `body`, with no position stored.
struct Redelivery : Harness, testing::Test {
  void deliver_twice(const OnNote::Body& body, Duration outage = 1s) {
    Application app = start(listener({}, [body](const Note& note, Context& context) {
      body(note, context);
      context.sleep(5s);
    }));
    note({"a"});
    pass();
    crash(app);
    pass(outage);
    app = start(listener({}, body));
    pass();
    EXPECT_THAT(seen, ElementsAre("a", "a"));
    EXPECT_EQ(consumer().lag, 0U);
    EXPECT_THAT(reported(), IsEmpty());
  }

  /// Its bytes differ with each delivery.
  OnNote::Body echo_twice = [this](const Note&, Context& context) {
    context.publish(Echo{"x" + std::to_string(seen.size())});
    context.publish(Echo{"y" + std::to_string(seen.size())});
  };
};

TEST_F(Redelivery, TheFirstStoredVersionOfEachSendStands) {
  play([&] {
    deliver_twice(echo_twice);
    EXPECT_THAT(echoes(), ElementsAre("x1", "y1"));
    EXPECT_THAT(steps(Step::deduplicated), SizeIs(2));
  });
}

TEST_F(Redelivery, ReceiptsOutliveTheReceiptWindow) {
  play([&] {
    must(client().update_stream("$event", {.receipt_window = 1min}));
    deliver_twice(echo_twice, 3min);
    EXPECT_THAT(echoes(), ElementsAre("x1", "y1"));
  });
}

TEST_F(Redelivery, AStateCommandIsAppliedOnce) {
  play([&] {
    StateClient<CounterV1> counters(client(), "counters");
    must(counters.create());
    deliver_twice([this](const Note&, Context& context) {
      must(context.execute<CounterV1>("counters", {"n", 10 * std::ssize(seen)}));
      EXPECT_EQ(must(context.query<CounterV1>("counters", "n")), 10);
    });
  });
}

TEST_F(Redelivery, OnceGivesTheStoredResultWithoutCallingAgain) {
  Counts results;
  std::uint64_t calls = 0;
  play([&] {
    deliver_twice([&](const Note&, Context& context) {
      results.push_back(context.once("first", [&] { return ++calls; }));
      results.push_back(context.once("second", [&] { return ++calls; }));
      context.once("third", [&] { ++calls; });
    });
  });
  EXPECT_THAT(results, ElementsAre(1, 2, 1, 2));
  EXPECT_EQ(calls, 3U);
}

TEST_F(Redelivery, TheIdempotencyKeyIsTheSameAndNoOtherCallHasIt) {
  Texts keys;
  const auto keep = [&](const Note&, Context& context) {
    keys.push_back(context.idempotency_key());
  };
  play([&] {
    deliver_twice(keep);
    note({"b"});
    const Application same = start(listener({}, keep));
    const Application other = start(listener({.name = "other", .min_index = Offset()}, keep));
    pass();
  });
  ASSERT_THAT(keys, SizeIs(5));
  EXPECT_EQ(keys[0], keys[1]);
  EXPECT_THAT(std::set(keys.begin(), keys.end()), SizeIs(4));
}

TEST_F(Redelivery, ARequestIsSentOnceAndGetsTheSameResult) {
  Texts replies;
  play([&] {
    const Application answering = start(
        ApplicationBuilder().add(OnOrder{[](const Order& order, Context&) { return order.text; }}));
    deliver_twice([&](const Note&, Context& context) {
      replies.push_back(must(context.request(Order{std::to_string(seen.size())})));
    });
    EXPECT_THAT(stored(Log::command), SizeIs(1));
  });
  EXPECT_THAT(replies, ElementsAre("1", "1"));
}

TRACKING_TEST(Effects, OfARetryAreNotRepeated) {
  const Application app = start(
      listener({.error_handler = ErrorHandler::retry()}, [this](const Note&, Context& context) {
        context.publish(Echo{std::to_string(seen.size())});
        if (seen.size() < 3) throw std::runtime_error("not yet");
      }));
  note({"a"});
  pass(10s);
  EXPECT_THAT(seen, SizeIs(3));
  EXPECT_THAT(echoes(), ElementsAre("1"));
}

TRACKING_TEST(Effects, OfTwoHandlersInOneConsumerAreKeptApart) {
  const auto echo = [](const Note& note, Context& context) { context.publish(Echo{note.text}); };
  const Application app = start(listener({}, echo).add(OnNote{echo}));
  note({"a"});
  pass();
  EXPECT_THAT(echoes(), ElementsAre("a", "a"));
}

/// Two trackers that ignore segments, of which one handles 16 notes long after the other.
struct Overtaking : Harness, testing::Test {
  void race(const OnNote::Body& body) {
    Duration pause{};
    const Application fast = start(listener({.ignore_segment = true}, body));
    Application slow =
        start(listener({.ignore_segment = true, .flow_regulator = [&] { return pause; }}, body));
    pass();
    pause = 1s;
    // The second round tells the destinations that the fast tracker is past the first.
    for (int round = 0; round < 2; ++round) {
      note(numbers(8));
      pass();
    }
    pause = {};
    pass(5s);
    EXPECT_EQ(consumer().lag, 0U);
    slow.stop();
  }
};

TEST_F(Overtaking, TheSlowTrackerCatchesUpAndRepeatsNoEffect) {
  play([&] {
    race([](const Note& note, Context& context) {
      context.publish(Echo{context.once("text", [&] { return note.text; })});
    });
    EXPECT_THAT(echoes(), SizeIs(16));
  });
}

TEST_F(Overtaking, ItCatchesUpThoughItsHandlerFailsWithACommandInFlight) {
  play([&] {
    StateClient<CounterV1> counters(client(), "counters");
    must(counters.create());
    race([](const Note&, Context& context) {
      context.execute_async<CounterV1>("counters", {"n", 1});
      throw std::runtime_error("broken");
    });
    EXPECT_EQ(must(counters.query("n")), 16);
  });
}

TRACKING_TEST(Effects, HappenAgainInTheGenerationThatAResetBegins) {
  const Application app = start(
      listener({}, [](const Note& note, Context& context) { context.publish(Echo{note.text}); }));
  note({"a"});
  pass();
  const std::uint64_t generation = consumer().generation;
  must(client().reset_consumer("$event", "c", Edge::start));
  pass();
  EXPECT_GT(consumer().generation, generation);
  EXPECT_THAT(echoes(), ElementsAre("a", "a"));
}

}  // namespace
}  // namespace weir::test
