// Request and response.

#include "tests/programs/reducers.h"
#include "tests/tracking/harness.h"

namespace weir::test {
namespace {

struct Total {
  static constexpr Query<std::int64_t> type{"test.Total"};  // NOLINT(readability-identifier-naming)
  std::string counter;
  void serialize(auto& archive) { archive(counter); }
};

TRACKING_TEST(Requests, EachGetsItsOwnResult) {
  const Application app = start(responder({.threads = 3}));
  std::vector<decltype(sender().request(Order{}))> replies;
  for (const std::string& text : numbers(20)) replies.push_back(sender().request(Order{text}));
  Texts texts;
  for (auto& reply : replies) texts.push_back(must(reply.get()));
  EXPECT_EQ(texts, numbers(20));
}

TRACKING_TEST(Requests, ResultsAreFoundInALogThatWasMadeAgain) {
  const Application app = start(responder());
  for (const std::string& text : numbers(3)) must(sender().request(Order{text}).get());
  const StreamOptions log = must(client().stream("$result")).options;
  must(client().delete_stream(log.name));
  must(client().create_stream(log));
  EXPECT_EQ(must(sender().request(Order{"again"}).get()), "again");
}

TRACKING_TEST(Requests, TheFirstStoredResultWinsErrorOrNot) {
  const Application slow = start(responder({.name = "slow"}, [](const Order&, Context& context) {
    context.sleep(1s);
    return "slow";
  }));
  const Application fast =
      start(responder({}, [](const Order& order, Context&) -> Result<std::string> {
        if (order.text == "bad") return reject("no");
        return "fast";
      }));
  EXPECT_EQ(must(sender().request(Order{"good"}).get()), "fast");
  EXPECT_EQ(code_of(sender().request(Order{"bad"}).get()), ErrorCode::invalid_argument);
  pass(3s);
  EXPECT_THAT(stored(Log::result), SizeIs(4));
  EXPECT_THAT(steps(Step::responded), SizeIs(2));
}

TRACKING_TEST(Requests, ATimeoutEndsTheWaitAndCancelsNothing) {
  start(responder()).stop();
  ApplicationBuilder builder;
  builder.options.request_timeout = 3s;
  Application impatient = start(builder);
  auto reply = impatient.request(Order{"a"});
  pass(2s);
  EXPECT_FALSE(reply.ready());
  pass(2s);
  EXPECT_TRUE(reply.ready());
  EXPECT_EQ(code_of(reply.get()), ErrorCode::unknown_outcome);
  const Application app = start(responder());
  pass();
  EXPECT_THAT(seen, ElementsAre("a"));
}

TRACKING_TEST(Requests, AHandlersOwnTimesOutToo) {
  const Application app = start(listener({}, [](const Note&, Context& context) {
    EXPECT_EQ(code_of(context.request(Order{"unheard"})), ErrorCode::unknown_outcome);
  }));
  note({"a"});
  pass(31s);
  EXPECT_THAT(steps(Step::handled), SizeIs(1));
}

TRACKING_TEST(Requests, AQueryAfterACommandsResultSeesItsAsynchronousStateChanges) {
  must(StateClient<CounterV1>(client(), "counters").create());
  // So many round trips that a result which did not wait would overtake them.
  constexpr std::int64_t kChanges = 500;
  ApplicationBuilder builder = responder({}, [](const Order& order, Context& context) {
    for (int i = 0; i < kChanges; ++i)
      context.execute_async<CounterV1>("counters", {order.text, 1});
    return "begun";
  });
  builder.add(On<Total, Result<std::int64_t>>{[](const Total& total, Context& context) {
    return context.query<CounterV1>("counters", total.counter);
  }});
  const Application app = start(builder);
  must(sender().request(Order{"n"}).get());
  EXPECT_EQ(must(StateClient<CounterV1>(client(), "counters").query("n")), kChanges);
  EXPECT_EQ(must(sender().request(Total{"n"}).get()), kChanges);
}

TRACKING_TEST(Requests, ARejectionIsAnAnswerAndIsNeverRetried) {
  const Application app =
      start(responder({.error_handler = ErrorHandler::retry()}, [](const Order&, Context&) {
        return fail(ErrorCode::not_found, "out of stock");
      }));
  const Result<std::string> reply = sender().request(Order{"a"}).get();
  ASSERT_EQ(code_of(reply), ErrorCode::not_found);
  EXPECT_EQ(reply.error().message, "out of stock");
  EXPECT_THAT(seen, SizeIs(1));
  EXPECT_THAT(reported(), IsEmpty());
}

TRACKING_TEST(Requests, AFailureReachesTheRequesterAndTheErrorLog) {
  const Application app = start(responder(
      {}, [](const Order&, Context&) -> std::string { throw std::runtime_error("broken"); }));
  const Result<std::string> reply = sender().request(Order{"a"}).get();
  ASSERT_EQ(code_of(reply), ErrorCode::handler_failed);
  EXPECT_THAT(reply.error().message, HasSubstr("broken"));
  pass();
  EXPECT_THAT(reported(), SizeIs(1));
}

}  // namespace
}  // namespace weir::test
