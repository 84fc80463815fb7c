#include "tests/sim/history.h"

namespace weir::sim {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

/// A queue with three messages and two workers, and a stream for its dead letters.
class QueueChecks : public HistoryTest {
 protected:
  QueueChecks() {
    configure({.options = {.name = "q", .bindings = {"a"}},
               .queue = QueueRules{.ack_timeout = 1s, .max_deliveries = 2}});
    configure({.options = {.name = "dead", .bindings = {"$dead/q"}}});
    for (std::uint64_t offset = 0; offset < 3; ++offset) {
      publish(offset, Stored{Offset(offset), Epoch(1)});
    }
    one = Handle(record(call::OpenWorker{queue, 2}).number);
    two = Handle(record(call::OpenWorker{queue, 2}).number);
  }

  QueueRules& rules() { return *evidence.destinations.at(queue).eras.back().settings->queue; }

  static Message job(std::uint64_t offset) {
    return {.topic = "a", .payload = fmt::format("m{}:", offset), .partition = 0};
  }
  static Delivery delivery(std::uint64_t offset, std::uint32_t count) {
    return {{job(offset), Offset(offset), WallTime()}, count};
  }
  void publish(std::uint64_t number, Outcome outcome) {
    record(call::Publish{"default", job(number), {{{"q", 0, std::move(outcome)}}}});
  }
  void take(Handle worker, std::uint64_t offset, std::uint32_t count) {
    record(call::Take{queue, worker, 1, {}, {delivery(offset, count)}});
  }
  Operation& reply(Reply kind, std::uint64_t offset, std::uint32_t count, Duration delay = {}) {
    return record(call::Settle{queue, one, kind, delivery(offset, count), delay});
  }
  void drain(QueueCounts counts) { evidence.drained[queue] = &record(call::Count{queue, counts}); }

  void kill(std::uint64_t offset) {
    for (const std::uint32_t count : {1U, 2U}) {
      take(one, offset, count);
      reply(Reply::nack, offset, count);
    }
  }
  Message& bury(std::uint64_t offset) {
    Message letter = job(offset);
    letter.headers = {{"weir-topic", std::exchange(letter.topic, "$dead/q")},
                      {"weir-deliveries", "2"}};
    Log& log = evidence.logs[{{"default", "dead"}, 0}].messages;
    return log.emplace_back(StoredMessage{letter, Offset(log.size()), WallTime()}).message;
  }

  const StreamName queue{"default", "q"};
  Handle one;
  Handle two;
};

TEST_F(QueueChecks, CorrectRunPasses) {
  kill(0);
  bury(0);
  for (const std::uint64_t offset : {1, 2}) take(one, offset, 1);
  for (const std::uint64_t offset : {2, 1}) reply(Reply::ack, offset, 1);
  drain({.acknowledged = 2, .dead_lettered = 1});
  EXPECT_EQ(verdict(), "");
}

TEST_F(QueueChecks, TwoWorkersMayNotHoldOneMessageUnlessTheFirstLostItsConnection) {
  take(one, 0, 1);
  take(two, 0, 2);
  EXPECT_THAT(verdict(), HasSubstr("still lasted"));
  evidence.closings["other"] = {now};
  EXPECT_THAT(verdict(), HasSubstr("still lasted"));
  evidence.closings["c"] = {now};
  EXPECT_EQ(verdict(), "");
}

TEST_F(QueueChecks, OnlyAnElectionInTheQueueItselfEndsItsLeases) {
  evidence.partition_names = {{PartitionId(7), "default/dead/0"}, {PartitionId(8), "default/q/0"}};
  take(one, 0, 1);
  take(two, 0, 2);
  evidence.reports.push_back({now, NodeId(1), trace::LeadershipChanged{PartitionId(7), {}, {}}});
  EXPECT_THAT(verdict(), HasSubstr("still lasted"));
  evidence.reports.push_back({now, NodeId(1), trace::LeadershipChanged{PartitionId(8), {}, {}}});
  EXPECT_EQ(verdict(), "");
}

TEST_F(QueueChecks, ExtensionPutsOffTheTimeoutOnTheFastestClock) {
  take(one, 0, 1);
  now += 500ms;
  reply(Reply::extend, 0, 1);
  now += 900ms;
  take(two, 0, 2);
  EXPECT_THAT(verdict(), HasSubstr("still lasted"));
  evidence.fastest_drift_ppm = 300'000;
  EXPECT_EQ(verdict(), "");
}

TEST_F(QueueChecks, NackDelayOutlastsTheTimeout) {
  take(one, 0, 1);
  reply(Reply::nack, 0, 1, 5s);
  now += 4s;
  take(two, 0, 2);
  EXPECT_THAT(verdict(), HasSubstr("still lasted"));
}

TEST_F(QueueChecks, AcknowledgedMessageMayNotComeBack) {
  take(one, 0, 1);
  Operation& ack = reply(Reply::ack, 0, 1);
  now += 2s;
  take(two, 0, 2);
  EXPECT_THAT(verdict(), HasSubstr("came back"));
  ack.error = Error{ErrorCode::unknown_outcome, ""};
  EXPECT_EQ(verdict(), "");
}

TEST_F(QueueChecks, ReplyToASupersededDeliveryMustBeRefused) {
  take(one, 0, 1);
  now += 2s;
  take(two, 0, 2);
  Operation& late = reply(Reply::nack, 0, 1);
  EXPECT_THAT(verdict(), HasSubstr("superseded delivery"));
  late.error = Error{ErrorCode::superseded, ""};
  EXPECT_EQ(verdict(), "");
}

TEST_F(QueueChecks, ReplyToALiveDeliveryMustNotBeRefused) {
  take(one, 0, 1);
  reply(Reply::ack, 0, 1).error = Error{ErrorCode::superseded, ""};
  EXPECT_THAT(verdict(), HasSubstr("had not ended"));
}

TEST_F(QueueChecks, MessageIsAcknowledgedOnce) {
  take(one, 0, 1);
  reply(Reply::ack, 0, 1);
  reply(Reply::ack, 0, 1);
  EXPECT_THAT(verdict(), HasSubstr("had been acknowledged"));
}

TEST_F(QueueChecks, EachDeliveryHasACountOfItsOwn) {
  take(one, 0, 1);
  now += 2s;
  take(two, 0, 1);
  EXPECT_THAT(verdict(), HasSubstr("not counted in their order"));
}

TEST_F(QueueChecks, WhatIsGivenBackIsNoTry) {
  take(one, 0, 1);
  reply(Reply::give_back, 0, 1);
  take(two, 0, 2);
  EXPECT_THAT(verdict(), HasSubstr("counted as a try"));
  Delivery& again = std::get<call::Take>(evidence.history.back().call).answer.front();
  again.deliveries = again.given_back = 1;
  EXPECT_EQ(verdict(), "");
}

TEST_F(QueueChecks, AnyOtherDeliveryIsATry) {
  take(one, 0, 1);
  reply(Reply::nack, 0, 1);
  take(two, 0, 1);
  std::get<call::Take>(evidence.history.back().call).answer.front().given_back = 1;
  EXPECT_THAT(verdict(), HasSubstr("was not counted"));
}

TEST_F(QueueChecks, DeliveriesStopAtTheirLimit) {
  kill(0);
  take(one, 0, 3);
  EXPECT_THAT(verdict(), HasSubstr("limit does not allow"));
}

TEST_F(QueueChecks, OldestGoesFirstAlsoAfterANack) {
  take(one, 0, 1);
  reply(Reply::nack, 0, 1);
  take(one, 1, 1);
  take(two, 0, 2);
  EXPECT_THAT(verdict(), HasSubstr("passed over offset 0"));
}

TEST_F(QueueChecks, PrefetchBoundsAWorker) {
  for (const std::uint64_t offset : {0, 1, 2}) take(one, offset, 1);
  EXPECT_THAT(verdict(), HasSubstr("prefetch of 2"));
}

TEST_F(QueueChecks, OnlyAWorkerAtItsPrefetchGetsNothingFromAQueueWithMessages) {
  for (const std::uint64_t offset : {0, 1}) take(one, offset, 1);
  auto& empty = std::get<call::Take>(record(call::Take{queue, one}).call);
  take(two, 2, 1);
  EXPECT_EQ(verdict(), "");
  empty.worker = two;
  EXPECT_THAT(verdict(), HasSubstr("gave nothing"));
}

TEST_F(QueueChecks, PeekLeavesOutWhatAWorkerHas) {
  take(one, 0, 1);
  record(call::Peek{queue, 1, {delivery(0, 1)}});
  EXPECT_THAT(verdict(), HasSubstr("overlooked"));
}

TEST_F(QueueChecks, DurabilityCatchesAMessageMissingFromTheCounts) {
  drain({.ready = 2});
  EXPECT_THAT(verdict(check_durability), HasSubstr("has only 2 messages"));
}

TEST_F(QueueChecks, DurabilityCatchesAMessageStoredTwiceAndNeverSeen) {
  drain({.ready = 4});
  EXPECT_THAT(verdict(check_durability), HasSubstr("more than were published"));
}

TEST_F(QueueChecks, MessageMayNotLeaveWithAnotherOnesAck) {
  for (const std::uint64_t offset : {0, 1}) take(one, offset, 1);
  reply(Reply::ack, 1, 1);
  record(call::Count{queue, {.ready = 1, .acknowledged = 2}});
  EXPECT_THAT(verdict(), HasSubstr("counts 2 acknowledged"));
  drain({.acknowledged = 3});
  EXPECT_THAT(verdict(), HasSubstr("Offset 0 left default/q without"));
}

TEST_F(QueueChecks, PurgedCountIsWhatThePurgesSaid) {
  record(call::Purge{queue, 2});
  record(call::Count{queue, {.purged = 3}});
  EXPECT_THAT(verdict(), HasSubstr("purges said"));
}

TEST_F(QueueChecks, SizeLimitIsExact) {
  publish(3, Refused{{ErrorCode::overloaded, "full (max-messages)"}});
  drain({.ready = 3});
  rules().max_messages = 4;
  EXPECT_THAT(verdict(check_queue_counts), HasSubstr("had room"));
  rules().max_messages = 2;
  EXPECT_THAT(verdict(check_queue_counts), HasSubstr("more than its limit"));
}

TEST_F(QueueChecks, OnlyAFullQueueThatWasMadeToDropsMessages) {
  rules().max_messages = 2;
  record(call::Count{queue, {.ready = 2, .dropped = 1}});
  EXPECT_THAT(verdict(), HasSubstr("not made to drop"));
  rules().when_full = WhenFull::drop_oldest;
  EXPECT_EQ(verdict(), "");
}

TEST_F(QueueChecks, DeadLetterArrivesOnce) {
  kill(0);
  bury(0);
  bury(0);
  EXPECT_THAT(verdict(), HasSubstr("dead letter number 2"));
}

TEST_F(QueueChecks, DeadLetterLeavesOnlyWhenADestinationHasIt) {
  kill(0);
  evidence.logs[{{"default", "dead"}, 0}];
  drain({.ready = 2, .dead_lettered = 1});
  EXPECT_THAT(verdict(check_dead_letters), HasSubstr("has 0 dead letters"));
  evidence.destinations.erase({"default", "dead"});
  EXPECT_THAT(verdict(check_dead_letters), HasSubstr("has let go of 1"));
}

TEST_F(QueueChecks, DeadLetterKeepsItsDataAndCount) {
  kill(0);
  Message& letter = bury(0);
  letter.headers.back().value = "1";
  EXPECT_THAT(verdict(), HasSubstr("after 1 deliveries"));
  letter.key = "new";
  EXPECT_THAT(verdict(), HasSubstr("is not the dead letter"));
}

TEST_F(QueueChecks, DeadLetterTellsOfOneDeath) {
  kill(0);
  std::vector<Header>& headers = bury(0).headers;
  headers.insert(headers.begin(), {{"weir-topic", "a"}, {"weir-deliveries", "1"}});
  EXPECT_THAT(verdict(), HasSubstr("headers of an earlier death"));
}

TEST_F(QueueChecks, ReaderIsNotAnsweredByALaterStreamOfItsName) {
  const PartitionName letters{{"default", "dead"}, 0};
  const Handle opened(record(call::Offsets{letters}).number);
  record(call::Fetch{letters, Offset(0), {}, opened});
  configure({.options = {.name = "dead", .bindings = {"$dead/q"}}}, Life(2));
  EXPECT_EQ(verdict(check_readers), "");
  record(call::Fetch{letters, Offset(0), {}, opened});
  EXPECT_THAT(verdict(check_readers), HasSubstr("made again"));
}

TEST_F(QueueChecks, AcknowledgedMessageIsNoDeadLetter) {
  take(one, 0, 1);
  reply(Reply::ack, 0, 1);
  bury(0);
  EXPECT_THAT(verdict(), HasSubstr("more than can have died"));
}

TEST_F(QueueChecks, DeadLettersKeepTheOrderOfDeath) {
  kill(0);
  kill(1);
  bury(1);
  bury(0);
  EXPECT_THAT(verdict(), HasSubstr("order of their deaths"));
}

}  // namespace
}  // namespace weir::sim
