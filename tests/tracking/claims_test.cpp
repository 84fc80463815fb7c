// Segments, claims and positions.

#include "tests/tracking/harness.h"

namespace weir::test {
namespace {

Counts shares_of(const ConsumerInfo& consumer) {
  Counts shares;
  for (const Claim& claim : consumer.claims) shares.push_back(claim.end - claim.first);
  return shares;
}

TRACKING_TEST(Claims, AreSplitEvenlyAgainWhenATrackerJoinsLeavesOrDies) {
  const Application first = start(listener());
  Application second = start(listener());
  Application third = start(listener());
  pass();
  EXPECT_THAT(shares_of(consumer()), ElementsAre(42, 43, 43));
  second.stop();
  pass();
  EXPECT_THAT(shares_of(consumer()), ElementsAre(64, 64));
  crash(third);
  pass();
  EXPECT_THAT(shares_of(consumer()), ElementsAre(128));
}

TRACKING_TEST(Claims, ARangeMovesOnlyAfterItsLeaseOwnersBatch) {
  note(numbers(20));
  const Application slow = start(
      listener({.min_index = Offset()}, [](const Note&, Context& context) { context.sleep(1s); }));
  pass();
  const Application eager = start(listener());
  pass(15s);
  EXPECT_THAT(shares_of(consumer()), ElementsAre(128, 0));
  pass(10s);
  EXPECT_THAT(shares_of(consumer()), ElementsAre(64, 64));
  EXPECT_EQ(seen, numbers(20));
}

TRACKING_TEST(Claims, AnEndedOneCanNeitherStoreNorReset) {
  note(numbers(3));
  const TrackerOptions options{.stream = "$event", .consumer = "c", .min_index = Offset(1)};
  Tracker tracker = must(client().tracker(options));
  const ClaimEpoch stale = must(tracker.fetch().get()).claim.epoch;
  const Tracker other = must(client().tracker(options));
  const ClaimEpoch live = must(tracker.fetch().get()).claim.epoch;
  EXPECT_GT(live, stale);
  EXPECT_EQ(code_of(tracker.store(stale, Offset(3)).get()), ErrorCode::superseded);
  EXPECT_EQ(code_of(tracker.reset(stale, Offset()).get()), ErrorCode::superseded);
  EXPECT_THAT(consumer().positions, Each(Offset(1)));

  must(tracker.store(live, Offset(3)).get());
  must(tracker.store(live, Offset(2)).get());
  EXPECT_EQ(consumer().positions.front(), Offset(3));
  EXPECT_EQ(consumer().positions.back(), Offset(1));
}

TRACKING_TEST(Claims, ATrackerIsToldHowManyMessagesRetentionRemoved) {
  must(client().create_stream(
      {.name = "brief", .bindings = {"brief"}, .segment_bytes = 256, .max_bytes = 2048}));
  start(listener({.stream = "brief"})).stop();
  Message message = message_of(Note{std::string(300, 'x')});
  message.topic = "brief";
  for (int i = 0; i < 20; ++i) send(message);
  pass(60s);
  const std::uint64_t removed = must(client().offsets("brief", 0)).earliest.value;
  ASSERT_GT(removed, 0U);
  const Application app = start(listener({.stream = "brief"}));
  pass();
  ASSERT_THAT(steps(Step::missed), SizeIs(1));
  EXPECT_EQ(steps(Step::missed)[0].count, removed);
  EXPECT_THAT(seen, SizeIs(20 - removed));
  EXPECT_THAT(lines, ElementsAre(HasSubstr("removed " + std::to_string(removed) + " messages")));
}

TRACKING_TEST(Claims, TrackingGoesOnWhileEachNodeRestarts) {
  const Application app = start(listener({.threads = 2}, [](const Note& note, Context& context) {
    context.publish(Echo{note.text});
  }));
  for (const std::uint64_t node : {1U, 2U, 3U}) {
    note({std::to_string(node)});
    restart(NodeId(node), {});
    pass(20s);
  }
  EXPECT_THAT(echoes(), ElementsAre("1", "2", "3"));
  EXPECT_THAT(shares_of(consumer()), ElementsAre(64, 64));
}

}  // namespace
}  // namespace weir::test
