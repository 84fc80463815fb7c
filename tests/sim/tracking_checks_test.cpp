#include <string>

#include "tests/sim/history.h"

namespace weir::sim {
namespace {

using testing::HasSubstr;

/// A consumer has handled two commands of one key, m0 and m1, and stored its position.
class TrackingChecks : public HistoryTest {
 protected:
  static constexpr std::uint32_t kSegment = 5;

  TrackingChecks() {
    tracking.audited = true;
    consumer.feed = Feed::command;
    consumer.caught_up = Offset(2);
    tracking.inputs[Feed::command] = {{Offset(0), "m0", "k", kSegment},
                                      {Offset(1), "m1", "k", kSegment}};
    grant(ClaimEpoch(2), 0, kSegments);
    for (const std::uint64_t index : {0U, 1U}) store_effects(deliver(index));
    store(ClaimEpoch(2), Offset(2));
  }

  Moment tick() { return {now += std::chrono::milliseconds(1)}; }

  void grant(ClaimEpoch epoch, std::uint32_t first, std::uint32_t end) {
    consumer.claims[epoch] = {{epoch, 1, first, end}, {}, tick()};
  }

  void store(ClaimEpoch epoch, Offset position) {
    const Moment asked = tick();
    consumer.stores.push_back({epoch, position, asked, tick()});
  }

  void list(std::uint64_t generation, Offset position) {
    const Moment asked = tick();
    consumer.listings.push_back(
        {{{}, generation, 0, kSegments, std::vector(kSegments, position)}, asked, tick()});
  }

  Handling& deliver(std::uint64_t index, std::uint64_t generation = 1) {
    const Moment began = tick();
    return tracking.handlings.emplace_back(Handling{HandlingId(tracking.handlings.size() + 1),
                                                    "billing",
                                                    generation,
                                                    Offset(index),
                                                    fmt::format("m{}", index),
                                                    fmt::format("{}-{}", generation, index),
                                                    began,
                                                    tick(),
                                                    {Sink::state, Sink::result},
                                                    {{"once", "a"}}});
  }

  void store_effects(const Handling& handling) {
    for (const Sink sink : handling.owed) tracking.effects.push_back({sink, handling.id});
  }

  Submission& submit(Feed feed, const std::string& token) {
    const Moment invoked = tick();
    return tracking.submissions.emplace_back(
        Submission{feed, token, "k", Mood::plain, invoked, tick()});
  }

  TrackingRecord& tracking = evidence.tracking;
  ConsumerRecord& consumer = tracking.consumers["billing"];
};

TEST_F(TrackingChecks, ARedeliveryAndAResetPass) {
  deliver(0);
  list(1, Offset(2));
  consumer.resets.emplace_back(1);
  list(3, Offset(1));
  store_effects(deliver(1, 3));
  list(3, Offset(2));
  EXPECT_EQ(verdict(), "");
}

TEST_F(TrackingChecks, AMessageThatIsNeverHandledFails) {
  tracking.handlings[1].ended = kNever;
  EXPECT_THAT(verdict(check_tracking), HasSubstr("billing never handled m1"));
  EXPECT_THAT(verdict(check_position), HasSubstr("passed m1 at index 1, which was not handled"));
}

TEST_F(TrackingChecks, OvertakingFailsWithinAKeyOrUnderASingleTracker) {
  tracking.handlings[1].began = tracking.handlings[0].began;
  EXPECT_THAT(verdict(check_tracking), HasSubstr("overtook m0"));
  tracking.inputs[Feed::command][1].key = "other";
  EXPECT_EQ(verdict(check_tracking), "");
  consumer.single_tracker = true;
  EXPECT_THAT(verdict(check_tracking), HasSubstr("overtook m0"));
}

TEST_F(TrackingChecks, AMessageThatTheLogLacksFails) {
  submit(Feed::event, "m7").index = Offset(0);
  EXPECT_THAT(verdict(check_tracking), HasSubstr("m7 was acknowledged at index 0"));
  tracking.submissions.clear();
  deliver(9);
  EXPECT_THAT(verdict(check_tracking), HasSubstr("The log does not have the message"));
}

TEST_F(TrackingChecks, APositionThatMovesBackFails) {
  list(1, Offset(1));
  EXPECT_THAT(verdict(check_position), HasSubstr("was behind where it had been"));
}

TEST_F(TrackingChecks, AGenerationThatNoResetExplainsFails) {
  list(3, Offset(0));
  EXPECT_THAT(verdict(check_position), HasSubstr("2 generations, and only 0 resets"));
  consumer.resets.emplace_back(1);
  EXPECT_THAT(verdict(check_position), HasSubstr("further back than any reset led"));
}

TEST_F(TrackingChecks, APositionStoredBeforeTheHandlerEndsFails) {
  tracking.handlings[1].ended = tick();
  EXPECT_THAT(verdict(check_position), HasSubstr("which was not handled"));
}

TEST_F(TrackingChecks, APositionPastAMissingSendFails) {
  tracking.effects.pop_back();
  EXPECT_THAT(verdict(check_position), HasSubstr("whose result effect was never stored"));
}

TEST_F(TrackingChecks, AStoreUnderASupersededClaimFails) {
  grant(ClaimEpoch(3), 0, 64);
  grant(ClaimEpoch(4), 64, kSegments);
  store(ClaimEpoch(3), Offset(2));
  EXPECT_EQ(verdict(check_claims), "");
  store(ClaimEpoch(2), Offset(2));
  EXPECT_THAT(verdict(check_claims), HasSubstr("under claim 2, which claim 3 had superseded"));
}

TEST_F(TrackingChecks, AnEffectThatIsStoredTwiceOrByNobodyFails) {
  store_effects(deliver(0));
  EXPECT_THAT(verdict(check_effects), HasSubstr("effect was stored twice"));
  tracking.effects = {{Sink::error, HandlingId(), "out of memory"}};
  EXPECT_THAT(verdict(check_effects), HasSubstr("No handler made the error effect"));
}

TEST_F(TrackingChecks, AMessageThatIsStoredTwiceFails) {
  tracking.inputs[Feed::command].push_back({Offset(2), "m1"});
  EXPECT_THAT(verdict(check_effects), HasSubstr("m1 is in the command log twice"));
}

TEST_F(TrackingChecks, OnceWithTwoValuesFails) {
  deliver(0).learned["once"] = "b";
  EXPECT_THAT(verdict(check_effects), HasSubstr("once gave 'a'"));
}

TEST_F(TrackingChecks, AnIdempotencyKeyThatChangesOrIsSharedFails) {
  tracking.handlings[1].idempotency_key = tracking.handlings[0].idempotency_key;
  EXPECT_THAT(verdict(check_effects), HasSubstr("the same idempotency key"));
  deliver(0).idempotency_key = "new";
  EXPECT_THAT(verdict(check_effects), HasSubstr("different idempotency keys"));
}

TEST_F(TrackingChecks, ALaterResultOrTheWrongOutcomeFails) {
  const Handling& later = deliver(0, 3);
  store_effects(later);
  Submission& request = submit(Feed::command, "m0");
  request.answerer = later.id;
  EXPECT_THAT(verdict(check_first_result), HasSubstr("the first stored is of delivery-1"));
  request.answerer = HandlingId(1);
  EXPECT_EQ(verdict(check_first_result), "");
  request.mood = Mood::reject;
  EXPECT_THAT(verdict(check_first_result), HasSubstr("not what its handler did"));
}

TEST_F(TrackingChecks, AQueryThatMissesAnAnsweredCommandFails) {
  submit(Feed::command, "m1").answerer = deliver(1).id;
  Submission& query = submit(Feed::query, "m2");
  query.trail = {HandlingId(1), HandlingId(2)};
  EXPECT_EQ(verdict(check_read_your_writes), "");
  query.trail = std::vector{HandlingId(1)};
  EXPECT_THAT(verdict(check_read_your_writes), HasSubstr("did not see its write"));
}

TEST_F(TrackingChecks, AnErrorThatNoFaultExplainsFails) {
  submit(Feed::command, "m2").error = Error{ErrorCode::unknown_outcome, "timed out"};
  EXPECT_EQ(verdict(check_submissions), "");
  submit(Feed::command, "m3").error = Error{ErrorCode::protocol, "garbled"};
  EXPECT_THAT(verdict(check_submissions), HasSubstr("m3 failed in a way that no fault explains"));
}

}  // namespace
}  // namespace weir::sim
