#include "core/machines/queue/queue.h"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <array>

#include "tests/core/lone_store.h"
#include "tests/core/queue_model.h"

namespace weir::test {
namespace {

using namespace std::chrono_literals;
using Tickets = std::vector<wire::Ticket>;

class LoneQueue : public LoneStore<queue::Queue, queue::Queue::Saved> {
 public:
  using LoneStore::LoneStore;

  template <class Outcome>
  Outcome work(const wire::QueueStep& step) {
    const Bytes command(std::string(wire::kConsumerMark) + encode_string(step));
    const Bytes result(apply(command).value());
    if constexpr (!std::is_void_v<Outcome>) return decode<Outcome>(result).value();
  }
};

TEST(Queue, WhatAWorkerLeftGoesOutAgainInOrderWithARaisedCount) {
  LoneQueue queue({.ack_timeout = 30s}, 1024);
  ASSERT_TRUE(queue.publish({"1", "2", "3", "4"}));
  ASSERT_EQ(queue.work<Tickets>(wire::Lease{LeaseOwnerId(1), 3, 3}).size(), 3U);
  queue->release(LeaseOwnerId(1));
  EXPECT_EQ(queue.work<Tickets>(wire::Lease{LeaseOwnerId(2), 9, 9}),
            (Tickets{{Offset(0), 2}, {Offset(1), 2}, {Offset(2), 2}, {Offset(3), 1}}));
}

TEST(Queue, ALateReplyToWhatWasGivenBackCannotSettleTheNextDelivery) {
  LoneQueue queue({.ack_timeout = 30s, .max_deliveries = 1}, 1024);
  ASSERT_TRUE(queue.publish({"1"}));
  const wire::Ticket first = queue.work<Tickets>(wire::Lease{LeaseOwnerId(1), 1, 1}).at(0);
  EXPECT_EQ(queue.work<wire::Standing>(wire::Verdict{first, wire::Verdict::Kind::give_back}),
            wire::Standing::accepted);
  const wire::Ticket second = queue.work<Tickets>(wire::Lease{LeaseOwnerId(2), 1, 1}).at(0);
  EXPECT_EQ(wire::DeliveryCounts::of(second).tries, 1U);
  EXPECT_EQ(queue.work<wire::Standing>(wire::Verdict{first}), wire::Standing::redelivered);
}

TEST(Queue, OneUnsettledMessageKeepsOnlyItsOwnSegment) {
  LoneQueue queue({.ack_timeout = 30s}, 256);
  for (int i = 0; i < 10; ++i) ASSERT_TRUE(queue.publish({std::string(300, 'x')}));
  for (const wire::Ticket& ticket : queue.work<Tickets>(wire::Lease{LeaseOwnerId(1), 10, 10})) {
    if (ticket.first != Offset(3)) queue.work<wire::Standing>(wire::Verdict{ticket});
  }
  EXPECT_THAT(queue.manifest(),
              testing::ElementsAre(testing::Key(storage::FileId{3, storage::FileKind::segment}),
                                   testing::Key(storage::FileId{3, storage::FileKind::index})));
}

TEST(Queue, RefusesACommandThatWouldTakeLongToApply) {
  LoneQueue queue({.ack_timeout = 30s}, 1024);
  const auto admits = [&queue](const wire::QueueStep& step, std::size_t times) {
    std::string command(wire::kConsumerMark);
    for (std::size_t i = 0; i < times; ++i) Encoder{command}(step);
    return queue->admit(Bytes(std::move(command)), 1024).has_value();
  };
  EXPECT_TRUE(admits(wire::Lease{LeaseOwnerId(1), 5000, 5000}, 2));
  EXPECT_FALSE(admits(wire::Lease{LeaseOwnerId(1), 5000, 5000}, 3));
  EXPECT_FALSE(admits(wire::Purge{}, 2));
  EXPECT_FALSE(admits(wire::Leave{}, wire::kMaxStepsInACommand + 1));
}

TEST(Queue, SaysSoWhenParkedMessagesStopItsDeliveries) {
  LoneQueue queue({.ack_timeout = 30s, .max_deliveries = 1}, 1 << 20);
  const wire::QueueQuery await = wire::Await{LeaseOwnerId(1), 1};
  ASSERT_TRUE(queue.publish({"spare"}));
  for (std::size_t parked = 0; parked < table::Sizes().queue_rows; parked += wire::kMaxPrefetch) {
    ASSERT_TRUE(queue.ask<bool>(await).value());
    ASSERT_TRUE(queue.publish(std::vector<std::string>(wire::kMaxPrefetch)));
    queue.work<Tickets>(wire::Lease{LeaseOwnerId(1), wire::kMaxPrefetch, wire::kMaxPrefetch});
    queue->release(LeaseOwnerId(1));
  }
  EXPECT_THAT(queue.ask<bool>(await).error().message, testing::HasSubstr("250000 parked"));
}

TEST(Queue, GivesNoFirstDeliveryWhileItHasMoreRowsThanALoweredCap) {
  LoneQueue queue({.ack_timeout = 30s}, 1024);
  ASSERT_TRUE(queue.publish(std::vector<std::string>(8)));
  queue.work<Tickets>(wire::Lease{LeaseOwnerId(1), 4, 4});
  const wire::QueueQuery await = wire::Await{LeaseOwnerId(2), 1};
  queue.resize({.queue_rows = 2});
  EXPECT_FALSE(queue.ask<bool>(await).value());
  queue.resize({.queue_rows = 5});
  EXPECT_TRUE(queue.ask<bool>(await).value());
}

/// Gives the same random commands to a queue and to the model.
class Trial {
 public:
  void step() {
    // Those that are listed more than once come more often.
    static constexpr std::array kCommands{
        &Trial::publish, &Trial::publish, &Trial::publish, &Trial::lease, &Trial::lease,
        &Trial::lease,   &Trial::judge,   &Trial::judge,   &Trial::judge, &Trial::judge,
        &Trial::release, &Trial::pass,    &Trial::pass,    &Trial::bury,  &Trial::purge,
        &Trial::reload,  &Trial::follow};
    (this->*kCommands[below(kCommands.size())])();
    compare_answers();
    compare_segments();
  }

 private:
  static constexpr std::uint64_t kSegmentBytes = 512;

  static std::uint32_t below(std::size_t end) {
    return *rc::gen::resize(rc::kNominalSize,
                            rc::gen::inRange(std::uint32_t{0}, static_cast<std::uint32_t>(end)));
  }
  static LeaseOwnerId any_lease_owner() { return LeaseOwnerId(1 + below(3)); }
  static wire::Rules any_rules(std::uint64_t revision) {
    return {.revision = revision,
            .ack_timeout = 1s * (1 + below(5)),
            .max_deliveries = below(4),
            .max_messages = std::uint64_t{3} * below(4),
            .when_full = below(2) == 0 ? WhenFull::refuse : WhenFull::drop_oldest};
  }
  std::string new_payload() { return std::to_string(++payloads_) + std::string(below(150), '.'); }

  void publish() {
    std::vector<std::string> payloads(1 + below(4));
    const Offset first(model_.jobs().size());
    std::uint64_t taken = 0;
    for (std::string& payload : payloads) {
      payload = new_payload();
      if (model_.publish(payload)) ++taken;
    }
    RC_LOG() << fmt::format("publish {}, of which {} fit\n", payloads.size(), taken);
    const Result<std::string> result = queue_.publish(payloads);
    if (taken == 0) {
      RC_ASSERT(!result.has_value());
      RC_ASSERT(result.error().code == ErrorCode::overloaded);
    } else {
      RC_ASSERT(result.value() ==
                encode_string(first) + (taken < payloads.size() ? encode_string(taken) : ""));
    }
  }

  void lease() {
    const wire::Lease lease{any_lease_owner(), below(5), 1 + below(5),
                            Offset(below(3) == 0 ? below(model_.jobs().size() + 2) : 0)};
    RC_LOG() << fmt::format("{} leases {} with a prefetch of {}\n", lease.lease_owner.value,
                            lease.count, lease.prefetch);
    const Tickets tickets = model_.lease(lease);
    RC_ASSERT(queue_.work<Tickets>(lease) == tickets);
    issued_.insert(issued_.end(), tickets.begin(), tickets.end());
    read_back(tickets);
  }

  void read_back(const Tickets& tickets) {
    wire::Pick pick;
    for (const wire::Ticket& ticket : tickets) pick.offsets.push_back(ticket.first);
    while (!pick.offsets.empty()) {
      const auto batches = queue_.ask<std::vector<wire::Batch>>(wire::QueueQuery(pick)).value();
      RC_ASSERT(!batches.empty());
      for (const wire::Batch& batch : batches) {
        RC_ASSERT(batch.first == pick.offsets.at(0));
        RC_ASSERT(payload_in(batch) == model_.jobs()[batch.first.value].payload);
        pick.offsets.erase(pick.offsets.begin());
      }
    }
  }

  /// On one of the latest deliveries, which may have ended.
  void judge() {
    if (issued_.empty()) return;
    const wire::Verdict verdict{
        issued_[issued_.size() - 1 - below(std::min<std::size_t>(issued_.size(), 6))],
        static_cast<wire::Verdict::Kind>(below(4)), 2s * below(3)};
    RC_LOG() << fmt::format("verdict {} on delivery {} of {}, with a delay of {} s\n",
                            static_cast<int>(verdict.kind), verdict.ticket.second,
                            verdict.ticket.first.value, verdict.delay / 1s);
    const wire::Standing expected = model_.judge(verdict);
    RC_ASSERT(queue_.work<wire::Standing>(verdict) == expected);
  }

  void release() {
    const LeaseOwnerId lease_owner = any_lease_owner();
    RC_LOG() << fmt::format("{} goes\n", lease_owner.value);
    wire::Leave leave{lease_owner};
    if (below(2) == 0) {
      leave.seen.emplace();
      for (const wire::Ticket& ticket : issued_) {
        if (below(2) == 0) leave.seen->insert(ticket.first);
      }
    }
    model_.release(leave);
    !leave.seen&& below(2) == 0 ? queue_->release(lease_owner) : queue_.work<void>(leave);
  }

  void pass() {
    const Duration time = 1s * below(4);
    RC_LOG() << fmt::format("{} s pass\n", time / 1s);
    model_.pass(time);
    queue_.pass(time);
  }

  void bury() {
    const std::uint64_t last = below(model_.deaths() + 1);
    RC_LOG() << fmt::format("bury up to letter {}\n", last);
    model_.bury(last);
    queue_->outbox()->remove_up_to(partition::RecordNumber(last));
    queue_.pass({});
  }

  void purge() {
    RC_LOG() << "purge\n";
    const std::uint64_t expected = model_.purge();
    RC_ASSERT(queue_.work<std::uint64_t>(wire::Purge{}) == expected);
  }

  void reload() {
    RC_LOG() << "reload\n";
    RC_ASSERT(queue_.reload());
  }

  /// A third of these are stale.
  void follow() {
    const wire::Rules rules = any_rules(model_.rules().revision + below(3));
    RC_LOG() << fmt::format("revision {}: {} s, {} deliveries, {} messages, policy {}\n",
                            rules.revision, rules.ack_timeout / 1s, rules.max_deliveries,
                            rules.max_messages, static_cast<int>(rules.when_full));
    model_.follow(rules);
    queue_.apply_internal(rules);
  }

  void compare_answers() {
    using Query = wire::QueueQuery;
    RC_ASSERT(queue_.ask<QueueCounts>(Query(wire::GetCounts{})).value() == model_.counts());
    RC_ASSERT(queue_.ask<Tickets>(Query(wire::Peek{8})).value() ==
              model_.offer({LeaseOwnerId(), 8, 8}));
    RC_ASSERT(queue_.ask<bool>(Query(wire::Await{LeaseOwnerId(1), 2})).value() ==
              !model_.offer({LeaseOwnerId(1), 1, 2}).empty());
    RC_ASSERT(queue_->next_due() == model_.next_due());
    RC_ASSERT(queue_->lease_owners() == model_.lease_owners());
  }

  /// Every message is in a segment, and every segment but a nearly empty last one has a message.
  void compare_segments() {
    const auto& jobs = model_.jobs();
    const auto present = [&](Offset first, Offset end) {
      return std::count_if(jobs.data() + first.value, jobs.data() + end.value,
                           [](const QueueModel::Job& job) { return job.present(); });
    };
    const stream::MessageLog::State log = decode<queue::Queue::Saved>(queue_->save())->store.log;
    std::ptrdiff_t stored = 0;
    for (const stream::MessageLog::Segment& segment : log.segments) {
      stored += present(segment.first, segment.end);
      const bool young = segment.end == log.next && segment.bytes < kSegmentBytes / 8;
      RC_ASSERT(young || present(segment.first, segment.end) > 0);
    }
    RC_ASSERT(stored == present(Offset(), Offset(jobs.size())));
    RC_ASSERT(queue_.manifest().size() == 2 * log.segments.size());
  }

  QueueModel model_{any_rules(1)};
  LoneQueue queue_{model_.rules(), kSegmentBytes};
  Tickets issued_;
  std::uint64_t payloads_ = 0;
};

RC_GTEST_PROP(Queue, AgreesWithAPlainModel, ()) {
  Trial trial;
  for (int steps = *rc::gen::inRange(0, 400); steps > 0; --steps) trial.step();
}

}  // namespace
}  // namespace weir::test
