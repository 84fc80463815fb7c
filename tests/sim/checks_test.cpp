#include "sim/checks/meanings.h"
#include "tests/sim/history.h"

namespace weir::sim {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using trace::Decision;

constexpr PartitionId kPartition{2};
constexpr Route kSource{kPartition, GroupId(2), Epoch(1)};
constexpr Route kTarget{kPartition, GroupId(3), Epoch(2)};
constexpr HandoffId kHandoff{1};

/// A correct run with two messages and a handoff between them. Each test spoils one thing.
class Checks : public HistoryTest {
 protected:
  Checks() {
    configure({.options = {.name = "s", .bindings = {"a/#"}, .receipt_window = 10s}});
    publish(first, Stored{Offset(0), Epoch(1)});
    publish(second, Stored{Offset(1), Epoch(2)});
    append(first);
    append(second);
    for (const GroupId group : {kSource.group, kSource.group, kTarget.group}) {
      report(trace::Written{group, LogIndex(5), kSource, Sequence(1)});
      report(trace::Applied{kPartition, group, LogIndex(5), Digest(55)});
      report(trace::Frozen{{group, LogIndex(6), kSource, kHandoff, Digest(66)}});
    }
    report(trace::HandoffDecided{kPartition, kHandoff, Decision::committed});
    report(trace::Activated{{kTarget.group, LogIndex(8), kTarget, kHandoff, Digest(66)}});
    report(trace::Written{kTarget.group, LogIndex(9), kTarget, Sequence(2)});
    evidence.deadlines.push_back({"work", 0s, 1s, true});
  }

  Operation& publish(const Message& message, Outcome outcome, const std::string& task = "t") {
    return record(call::Publish{"default", message, {{{"s", 0, std::move(outcome)}}}}, task);
  }
  Log& log() { return evidence.logs[partition].messages; }
  void append(Message message) {
    message.partition = 0;
    log().push_back({std::move(message), Offset(log().size()), WallTime(now)});
  }
  void report(trace::Event event) {
    evidence.reports.push_back({now, NodeId(1), std::move(event)});
  }

  const PartitionName partition{{"default", "s"}, 0};
  const Message first{.topic = "a", .payload = "m1:", .id = "x"};
  const Message second{.topic = "a/b", .payload = "m2:"};
  const Message third{.topic = "a/b", .payload = "m3:"};
};

TEST_F(Checks, CorrectRunPassesAndEveryCheckCompares) {
  record(call::Query{{"state", "key"}, 1, "0"});
  configure({.options = {.name = "q", .bindings = {"b"}}, .queue = QueueRules{}});
  record(call::Count{{"default", "q"}});
  const Handle subscription(record(call::Subscribe{"default", {{"#"}}}).number);
  record(call::Receive{subscription, {}, {second}});
  const HandlingId handling(1);
  evidence.tracking = {
      .consumers = {{"c", {}}},
      .handlings = {{handling, "c", 1, Offset(0), "e", "key", {}, {}, {Sink::state}}},
      .submissions = {{.token = "e", .completed = {}, .answerer = handling},
                      {.trail = std::vector{handling}}},
      .audited = true,
      .inputs = {{Feed::event, {{Offset(0), "e"}}}},
      .effects = {{Sink::result, handling}}};
  evidence.gauges = {{NodeId(1), "receipts", 1, 1}};
  evidence.mqtt.subscribers = {{"device", {"t"}}};
  evidence.kafka.joins = {{"group", 1, "leader", {}}};
  evidence.http = {.sends = {{}}, .events = {1}};
  evidence.backup = {.began = {now, 5}, .ended = {now, 6}, .restored = RestoredData()};
  evidence.backup.restored->streams[partition].messages = log();
  evidence.backup.restored->queues[{"default", "q"}];
  evidence.access.attempts = {{.answer = AccessAttempt::Answer::refused, .oldest_edition = 0}};
  evidence.timers.streams.emplace_back();
  CheckCounts counts{};
  const std::optional<Failure> failure = run_checks(evidence, counts);
  EXPECT_FALSE(failure) << failure->message;
  // A deployment makes these comparisons as it runs.
  ++counts[static_cast<std::size_t>(Check::invariant)];
  EXPECT_THAT(counts, testing::Each(testing::Gt(0)));
}

TEST_F(Checks, LostMessageIsReportedWithItsPublish) {
  log().pop_back();
  CheckCounts counts{};
  const Failure failure = run_checks(evidence, counts).value();
  EXPECT_EQ(failure.check, "durability");
  EXPECT_THAT(failure.proof, testing::ElementsAre(HasSubstr("publish m2")));
}

TEST_F(Checks, DurabilityCatchesChangedData) {
  log()[1].message.payload = "m2:!";
  EXPECT_THAT(verdict(check_durability), HasSubstr("other data"));
}

TEST_F(Checks, DurabilityAllowsAnUnknownMessageButNotARefusedOne) {
  Operation& operation = publish(third, Unknown{});
  append(third);
  EXPECT_EQ(verdict(check_durability), "");
  std::get<call::Publish>(operation.call).answer.copies[0].outcome = Refused{};
  EXPECT_THAT(verdict(check_durability), HasSubstr("was refused"));
}

TEST_F(Checks, DurabilityCatchesAMessageFromAnotherNamespace) {
  record(call::Publish{"other", third}).completed = kNever;
  append(third);
  EXPECT_THAT(verdict(check_durability), HasSubstr("not sent there"));
}

TEST_F(Checks, DurabilityCatchesAMissingCopy) {
  record(call::Publish{"default", {.topic = "b", .payload = "m4:"}});
  EXPECT_EQ(verdict(check_durability), "");
  record(call::Publish{"default", third});
  EXPECT_THAT(verdict(check_durability), HasSubstr("without a copy"));
}

TEST_F(Checks, DurabilityWantsEveryCopyListedOnceOneIsStored) {
  Operation& operation = publish(third, Unknown{});
  evidence.destinations[{"default", "late"}].eras.push_back(
      {DestinationPlan{.options = {.name = "late", .bindings = {"#"}}},
       Life(1),
       {},
       {operation.invoked.time, 0}});
  EXPECT_EQ(verdict(check_durability), "");
  std::get<call::Publish>(operation.call).answer.copies[0].outcome = Stored{Offset(2), Epoch(2)};
  append(third);
  EXPECT_THAT(verdict(check_durability), HasSubstr("without a copy for late"));
}

TEST_F(Checks, OrderingCatchesAGap) {
  log()[1].offset = Offset(2);
  EXPECT_THAT(verdict(check_ordering), HasSubstr("another place"));
}

TEST_F(Checks, OrderingCatchesATimestampThatGoesBack) {
  log()[1].timestamp -= 1us;
  EXPECT_THAT(verdict(check_ordering), HasSubstr("goes back"));
}

TEST_F(Checks, OrderingCatchesOneTasksMessagesSwapped) {
  const Message fourth{.topic = "a/b", .payload = "m4:"};
  publish(third, Unknown{});
  publish(fourth, Unknown{});
  append(fourth);
  append(third);
  EXPECT_THAT(verdict(check_ordering), HasSubstr("order of its calls"));
}

TEST_F(Checks, OrderingCatchesAReaderThatSawSomethingElse) {
  Log seen = log();
  seen[1].message.payload = "m9:";
  record(call::Fetch{partition, Offset(0), seen});
  EXPECT_THAT(verdict(check_ordering), HasSubstr("A reader saw m9"));
}

TEST_F(Checks, OrderingCatchesStaleOffsets) {
  record(call::Offsets{partition, {Offset(0), Offset(1)}});
  EXPECT_THAT(verdict(check_ordering), HasSubstr("leave out"));
}

TEST_F(Checks, OrderingCatchesAWrongSearchByTime) {
  record(call::OffsetAt{partition, WallTime(), Offset(1)});
  EXPECT_THAT(verdict(check_ordering), HasSubstr("search by time"));
}

TEST_F(Checks, OrderingCatchesASequenceUsedTwice) {
  report(trace::Written{kTarget.group, LogIndex(10), kTarget, Sequence(1)});
  EXPECT_THAT(verdict(check_ordering), HasSubstr("got sequence 1"));
}

TEST_F(Checks, ExactlyOnceCatchesARetryStoredAgain) {
  append(second);
  EXPECT_THAT(verdict(check_exactly_once), HasSubstr("copy number 2"));
}

TEST_F(Checks, ExactlyOnceAllowsAnIdAgainOnlyAfterTheWindowOnTheFastestClock) {
  now += 8s;
  publish(first, Stored{Offset(2), Epoch(2)});
  append(first);
  EXPECT_THAT(verdict(check_exactly_once), HasSubstr("within its receipt window"));
  evidence.fastest_drift_ppm = 300'000;
  EXPECT_EQ(verdict(check_exactly_once), "");
}

TEST_F(Checks, WithoutAWindowAnIdIsNeverStoredAgainEvenIfNobodyWasTold) {
  now += 1h;
  publish(first, Unknown{});
  append(first);
  EXPECT_EQ(verdict(check_exactly_once), "");
  evidence.destinations.at(partition.stream).eras.back().settings->options.receipt_window = 0s;
  EXPECT_THAT(verdict(check_exactly_once), HasSubstr("has no receipt window"));
}

TEST_F(Checks, AnIdLastsIfItWasStoredAfterTheWindowWasLifted) {
  const Message later{.topic = "a", .payload = "m3:", .id = "y"};
  configure({.options = {.name = "s", .bindings = {"a/#"}}});
  publish(later, Stored{Offset(2), Epoch(2)});
  append(later);
  now += 1h;
  record(call::Receipt{partition, "x"});
  EXPECT_EQ(verdict(check_exactly_once), "");
  record(call::Receipt{partition, "y"});
  EXPECT_THAT(verdict(check_exactly_once), HasSubstr("forgotten id y"));
}

TEST_F(Checks, AShorterWindowAppliesToOlderIdsToo) {
  now += 2s;
  configure({.options = {.name = "s", .bindings = {"a/#"}, .receipt_window = 1s}});
  record(call::Receipt{partition, "x"});
  EXPECT_EQ(verdict(check_exactly_once), "");
}

TEST_F(Checks, ExactlyOnceCatchesReceiptsThatDisagree) {
  publish(first, Stored{Offset(0), Epoch(2), true});
  EXPECT_THAT(verdict(check_exactly_once), HasSubstr("different epochs"));
}

TEST_F(Checks, ExactlyOnceCatchesAReplayThatIsNotMarked) {
  publish(first, Stored{Offset(0), Epoch(1), false});
  EXPECT_THAT(verdict(check_exactly_once), HasSubstr("first stored"));
}

TEST_F(Checks, ExactlyOnceCatchesAReceiptForgottenEarly) {
  Operation& look_up = record(call::Receipt{partition, "x"});
  EXPECT_THAT(verdict(check_exactly_once), HasSubstr("forgotten"));
  look_up.completed.time += 10s;
  EXPECT_EQ(verdict(check_exactly_once), "");
}

TEST_F(Checks, ExactlyOnceCatchesAConflictWithEqualData) {
  publish(first, Refused{{ErrorCode::conflict, ""}});
  EXPECT_THAT(verdict(check_exactly_once), HasSubstr("conflict"));
}

TEST_F(Checks, FencingCatchesAWriteAfterTheFreezeUnlessItWasThawed) {
  report(trace::Written{kSource.group, LogIndex(8), kSource, Sequence(3)});
  EXPECT_THAT(verdict(check_fencing), HasSubstr("was frozen"));
  report(trace::Thawed{{kSource.group, LogIndex(7), kSource, kHandoff, Digest(66)}});
  EXPECT_EQ(verdict(check_fencing), "");
  EXPECT_THAT(verdict(check_handoff), HasSubstr("did not stay frozen"));
}

TEST_F(Checks, FencingCatchesAWriteUnderAnOldEpoch) {
  report(trace::Written{
      kTarget.group, LogIndex(10), {kPartition, kTarget.group, Epoch(1)}, Sequence(3)});
  EXPECT_THAT(verdict(check_fencing), HasSubstr("did not hold"));
}

TEST_F(Checks, FencingCatchesAReceiptWithASupersededEpoch) {
  publish(third, Stored{Offset(2), Epoch(1)});
  EXPECT_THAT(verdict(check_fencing), HasSubstr("after epoch 2 had begun"));
}

TEST_F(Checks, HandoffCatchesATargetWithOtherContents) {
  for (Report& each : evidence.reports) {
    if (auto* activated = std::get_if<trace::Activated>(&each.event)) activated->digest = Digest(1);
  }
  EXPECT_THAT(verdict(check_handoff), HasSubstr("what its source ended with"));
}

TEST_F(Checks, HandoffCatchesACommitAndAnAbort) {
  report(trace::HandoffDecided{kPartition, kHandoff, Decision::aborted});
  EXPECT_THAT(verdict(check_handoff), HasSubstr("both committed and aborted"));
}

TEST_F(Checks, HandoffCatchesAnActivationWithoutACommit) {
  std::erase_if(evidence.reports, [](const Report& each) {
    return std::holds_alternative<trace::HandoffDecided>(each.event);
  });
  EXPECT_THAT(verdict(check_handoff), HasSubstr("never committed"));
}

TEST_F(Checks, HandoffCatchesTheWrongNodes) {
  record(call::AwaitHandoff{partition, kHandoff, {NodeId(2)}, {0, Epoch(2), {NodeId(1)}}});
  EXPECT_THAT(verdict(check_handoff), HasSubstr("other nodes"));
}

TEST_F(Checks, ConvergenceCatchesTwoDigestsAtOneIndex) {
  report(trace::Applied{kPartition, kSource.group, LogIndex(5), Digest(1)});
  EXPECT_THAT(verdict(check_convergence), HasSubstr("two different states"));
}

TEST_F(Checks, LivenessCatchesAMissedDeadline) {
  evidence.deadlines.push_back({"the last read", 5s, 30s, false});
  EXPECT_THAT(verdict(check_liveness), HasSubstr("30s was not enough for the last read"));
}

TEST_F(Checks, LivenessCatchesASlowFailover) {
  evidence.failover_bound = 7s;
  evidence.longest_outage = {kPartition, 2s, 9s};
  EXPECT_EQ(verdict(check_liveness), "");
  evidence.longest_outage.to = 12s;
  EXPECT_THAT(verdict(check_liveness), HasSubstr("had no leader"));
}

TEST_F(Checks, LivenessCatchesATimeoutWithNoFaultInForce) {
  evidence.failover_bound = 7s;
  Operation& fetch = record(call::Fetch{partition, Offset(0)});
  fetch.error = Error{ErrorCode::unavailable, ""};
  fetch.completed.time = fetch.invoked.time + 30s;
  EXPECT_THAT(verdict(check_liveness), HasSubstr("got no answer in 30s"));
  evidence.fault_windows.push_back({20s, 21s});
  EXPECT_EQ(verdict(check_liveness), "");
}

TEST_F(Checks, LivenessCatchesAnErrorThatNoFaultExplains) {
  record(call::Fetch{partition, Offset(0)}).error = Error{ErrorCode::corrupt, ""};
  EXPECT_THAT(verdict(check_liveness), HasSubstr("corrupt"));
}

TEST_F(Checks, ARestartMustKeepVotesAndDurableEntriesUnlessTheTermHasMovedOn) {
  const auto after_restart = [this](const trace::Promised& promise, std::uint64_t term,
                                    std::uint64_t vote, std::uint64_t stored) {
    evidence.reports.clear();
    report(promise);
    report(trace::Resumed{kPartition, promise.group, Term(term), NodeId(vote), LogIndex(stored)});
    return verdict(check_promises);
  };
  const trace::Promised vote{kSource.group, Term(3), NodeId(2), {}};
  EXPECT_EQ(after_restart(vote, 3, 2, 1), "");
  EXPECT_EQ(after_restart(vote, 4, 0, 1), "");
  EXPECT_THAT(after_restart(vote, 3, 0, 1), HasSubstr("had forgotten"));
  EXPECT_THAT(after_restart(vote, 2, 2, 1), HasSubstr("had forgotten"));
  const trace::Promised entry{kSource.group, Term(3), {}, LogIndex(9)};
  EXPECT_EQ(after_restart(entry, 3, 0, 9), "");
  EXPECT_EQ(after_restart(entry, 4, 0, 8), "");
  EXPECT_THAT(after_restart(entry, 3, 0, 8), HasSubstr("entry 9 of partition=2"));
}

TEST_F(Checks, WhatANodeKeepsAboveItsBoundBreaksBounded) {
  evidence.gauges = {{NodeId(2), "drafts of files", 4, 4}};
  EXPECT_EQ(verdict(), "");
  ++evidence.gauges.front().held;
  EXPECT_THAT(verdict(), HasSubstr("node 2 still held 5 drafts of files"));
}

TEST_F(Checks, SafetyOnlyExcusesAStallButNoWrongAnswer) {
  evidence.deadlines.front().met = false;
  EXPECT_THAT(verdict(), HasSubstr("was not enough"));
  evidence.safety_only = true;
  EXPECT_EQ(verdict(), "");
  log().pop_back();
  EXPECT_THAT(verdict(), HasSubstr("was acknowledged at offset 1"));
}

TEST(Meanings, EveryCheckStatesItsPromise) {
  for (const std::string_view check : names_of(Check{})) {
    EXPECT_EQ(promise_of(check) == promise_of("an invariant's own name"), check == "invariant");
  }
}

}  // namespace
}  // namespace weir::sim
