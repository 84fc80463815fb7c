// What surrounds a handler's call: interceptors, error handlers, payloads and services.

#include "tests/tracking/harness.h"

namespace weir::test {
namespace {

/// An interceptor of any kind that says when it is entered and left.
auto bracket(Texts& calls, const std::string& name) {
  return [&calls, name](auto& /*subject*/, const auto& next) {
    calls.push_back("<" + name);
    const std::shared_ptr<void> leaving(nullptr, [&](void*) { calls.push_back(name + ">"); });
    return next();
  };
}

TRACKING_TEST(Interceptors, TheFirstIsOutermostAndAConsumersWrapTheApplications) {
  ApplicationBuilder builder =
      listener({.type_filter = "test.Note",
                .batch_interceptors = {bracket(seen, "b1"), bracket(seen, "b2")},
                .handler_interceptors = {bracket(seen, "h1"), bracket(seen, "h2")},
                .dispatch_interceptors = {bracket(seen, "d1"), bracket(seen, "d2")}},
               [](const Note&, Context& context) { context.publish(Echo{}); });
  builder.options.batch_interceptors = {bracket(seen, "B")};
  builder.options.handler_interceptors = {bracket(seen, "H")};
  builder.options.dispatch_interceptors = {bracket(seen, "D")};
  const Application app = start(builder);
  note({"a"});
  pass();
  EXPECT_EQ(seen, (Texts{"<b1", "<b2", "<B", "<h1", "<h2", "<H", "a", "<d1", "<d2", "<D", "D>",
                         "d2>", "d1>", "H>", "h2>", "h1>", "B>", "b2>", "b1>"}));
}

TRACKING_TEST(Interceptors, ThatOfABatchWrapsTheStoringOfThePosition) {
  Counts positions;
  const auto around = [&](Batch&, const Callback& next) {
    positions.push_back(position());
    next();
    positions.push_back(position());
  };
  const Application app = start(listener({.batch_interceptors = {around}}));
  note({"a"});
  pass();
  EXPECT_THAT(positions, ElementsAre(0, 1));
}

TRACKING_TEST(Interceptors, AMappingOneFiltersAndChangesMessages) {
  note({"a", "b", "c"});
  const auto edit = [](std::vector<StoredMessage>& messages) {
    messages.pop_back();
    messages.front().message = message_of(Note{"changed"});
  };
  const Application app =
      start(listener({.min_index = Offset(), .batch_interceptors = {map_messages(edit)}}));
  pass();
  EXPECT_THAT(seen, ElementsAre("changed", "b"));
  EXPECT_EQ(position(), 3U);
}

TRACKING_TEST(Interceptors, ThatOfAHandlerMayRejectInItsStead) {
  const auto guard = [](Context&, const auto&) { return fail(ErrorCode::denied, "no"); };
  const Application app = start(responder({.handler_interceptors = {guard}}));
  EXPECT_EQ(code_of(sender().request(Order{"a"}).get()), ErrorCode::denied);
  EXPECT_THAT(seen, IsEmpty());
}

TRACKING_TEST(Interceptors, ThatOfADispatchChangesOrBlocksWhatIsSent) {
  ApplicationBuilder builder =
      listener({}, [](const Note& note, Context& context) { context.publish(Echo{note.text}); });
  builder.options.dispatch_interceptors = {[](Message& message, const Callback& next) {
    if (payload_of<Echo>(message).value().text == "secret") return;
    message = message_of(Echo{"changed"});
    next();
  }};
  Application app = start(builder);
  note({"secret", "open"});
  EXPECT_EQ(code_of(app.publish(Echo{"secret"}).get()), ErrorCode::denied);
  pass();
  EXPECT_THAT(echoes(), ElementsAre("changed"));
}

/// One batch of "a", "bad" and "c", whose handler throws at the second.
struct Errors : Harness, testing::Test {
  Application start_with(ErrorHandler policy) {
    note({"a", "bad", "c"});
    return start(listener({.min_index = Offset(), .error_handler = policy},
                          [this](const Note& note, Context&) {
                            if (note.text == "bad" && broken) throw std::runtime_error("broken");
                          }));
  }

  bool broken = true;
};

TEST_F(Errors, ByDefaultAFailureIsLoggedAndReportedAndTheTrackerGoesOn) {
  play([&] {
    const Application app = start_with(ConsumerSettings().error_handler);
    pass();
    EXPECT_THAT(seen, ElementsAre("a", "bad", "c"));
    EXPECT_THAT(lines, ElementsAre(HasSubstr("failed at index 1: broken")));
    EXPECT_THAT(reported(),
                ElementsAre(testing::FieldsAre("c", HasSubstr("On<"), "$event", 0U, Offset(1),
                                               "test.Note", "broken", testing::Not(""), 0U)));
  });
}

TEST_F(Errors, SilentLogsNothingButStillReports) {
  play([&] {
    const Application app = start_with(ErrorHandler::silent());
    pass();
    EXPECT_THAT(seen, ElementsAre("a", "bad", "c"));
    EXPECT_THAT(lines, IsEmpty());
    EXPECT_THAT(reported(), SizeIs(1));
  });
}

TEST_F(Errors, StopLeavesThePositionJustBeforeTheMessage) {
  play([&] {
    EXPECT_EQ(code_of(start_with(ErrorHandler::stop()).wait()), ErrorCode::handler_failed);
    EXPECT_THAT(seen, ElementsAre("a", "bad"));
    EXPECT_EQ(position(), 1U);
    EXPECT_THAT(reported(), SizeIs(1));
  });
}

TEST_F(Errors, RetryTriesFiveMoreTimesTwoSecondsApart) {
  play([&] {
    const Application app = start_with(ErrorHandler::retry());
    pass(9s);
    EXPECT_THAT(seen, Contains("bad").Times(5));
    EXPECT_THAT(reported(), IsEmpty());
    pass(20s);
    EXPECT_THAT(seen, Contains("bad").Times(6));
    EXPECT_EQ(seen.back(), "c");
    EXPECT_THAT(reported(), SizeIs(1));
  });
}

TEST_F(Errors, RetryForEverHoldsUpTheLogUntilItSucceeds) {
  play([&] {
    const Application app = start_with(ErrorHandler::retry_for_ever());
    pass(99s);
    EXPECT_THAT(seen, SizeIs(51));
    broken = false;
    pass(2s);
    EXPECT_EQ(position(), 3U);
    EXPECT_THAT(reported(), IsEmpty());
  });
}

TEST_F(Errors, StoppingTheApplicationEndsRetriesAndKeepsTheMessage) {
  play([&] {
    Application app = start_with(ErrorHandler::retry_for_ever());
    pass();
    app.stop();
    EXPECT_EQ(position(), 1U);
  });
}

TRACKING_TEST(Payloads, OneThatCannotBeDecodedFailsOnceAndStallsNothing) {
  const Application app = start(listener({.error_handler = ErrorHandler::retry_for_ever()}));
  Message message = message_of(Note{});
  message.payload = "\xff\xff\xff";
  send(message);
  message.payload.reset();
  send(message);
  note({"a"});
  pass();
  EXPECT_THAT(seen, ElementsAre("a"));
  ASSERT_THAT(reported(), SizeIs(2));
  EXPECT_THAT(reported()[0].reason, HasSubstr("cannot be decoded as test.Note"));
}

struct NewerNote {
  static constexpr Event type{"test.Note"};  // NOLINT(readability-identifier-naming)
  std::string text;
  std::string added = " by default";
  void serialize(auto& archive) { archive(text, added); }
};

TRACKING_TEST(Payloads, BuildsWithAndWithoutAnAddedFieldReadEachOthers) {
  const Application older = start(listener());
  const Application newer = start(ApplicationBuilder().add(On<NewerNote>{
      [this](const NewerNote& note, Context&) { seen.push_back(note.text + note.added); }}));
  note({"old"});
  send(message_of(NewerNote{"new", " as sent"}));
  pass();
  EXPECT_THAT(seen, UnorderedElementsAre("old", "new", "old by default", "new as sent"));
}

TRACKING_TEST(Services, ALockAdmitsOneTaskAtATimeForEachName) {
  Services& services = sender().services();
  const auto hold = [&](const std::string& name, Duration time) {
    return services.async([&, name, time] {
      const Lock lock = services.lock(name);
      seen.push_back("<" + name);
      services.sleep(time);
      seen.push_back(name + ">");
    });
  };
  for (const auto& task : {hold("x", 2s), hold("x", 2s), hold("y", 3s)}) task.get();
  EXPECT_EQ(seen.size(), 6U);
  EXPECT_THAT(Texts(seen.begin() + 2, seen.end()), ElementsAre("x>", "<x", "y>", "x>"));
}

TRACKING_TEST(Services, AsyncGivesWhatItsWorkReturnsOrThrows) {
  Services& services = sender().services();
  const WallTime before = services.now();
  const Async<WallTime> woken = services.async([&] { return services.sleep(5s), services.now(); });
  EXPECT_FALSE(woken.ready());
  EXPECT_EQ(std::chrono::round<std::chrono::seconds>(woken.get() - before), 5s);
  EXPECT_TRUE(woken.ready());
  EXPECT_THROW(services.async([] { throw std::range_error("far"); }).get(), std::range_error);
}

}  // namespace
}  // namespace weir::test
