// A few delayed or parked messages do not keep their segment files.

#include <gtest/gtest.h>

#include <optional>
#include <string>
#include <vector>

#include "core/machines/queue/queue.h"
#include "tests/core/lone_store.h"

namespace weir::test {
namespace {

using namespace std::chrono_literals;

/// Five segments of 40 messages. All are acknowledged but each 20th, which is delayed.
class QueueStragglers : public ::testing::Test {
 protected:
  static std::string payload(std::uint64_t offset) {
    return std::to_string(1000 + offset) + std::string(1000, 'x');
  }

  void SetUp() override {
    for (std::uint64_t i = 0; i < 200;) {
      std::vector<std::string> run;
      while (run.size() < 40) run.push_back(payload(i++));
      ASSERT_TRUE(queue.publish(run));
      queue.pass(1s);
    }
    for (const wire::Ticket& ticket : lease()) {
      const bool delayed = ticket.first.value % 20 == 7;
      work(delayed ? wire::Verdict{ticket, wire::Verdict::Kind::nack, 1h} : wire::Verdict{ticket});
    }
    ASSERT_EQ(queue.manifest().size(), 10U);
  }

  Bytes work(const wire::QueueStep& step) {
    return Bytes(
        queue.apply(Bytes(std::string(wire::kConsumerMark) + encode_string(step))).value());
  }
  std::vector<wire::Ticket> lease() {
    return decode<std::vector<wire::Ticket>>(work(wire::Lease{LeaseOwnerId(1), 999, 999})).value();
  }
  std::vector<wire::Batch> pick(std::vector<Offset> offsets) {
    return queue.ask<std::vector<wire::Batch>>(wire::QueueQuery(wire::Pick{std::move(offsets)}))
        .value();
  }
  /// What the leader would log for the next segment.
  stream::Kept gather() {
    std::optional<Bytes> proposed;
    queue->tend({}, [&proposed](Bytes command) { proposed = std::move(command); });
    queue.run_until([&proposed] { return proposed.has_value(); });
    return std::get<stream::Kept>(decode<stream::StoreCommand>(proposed.value()).value());
  }
  void keep_all() {
    for (int i = 0; i < 5; ++i) queue.apply_internal(gather());
  }

  LoneStore<queue::Queue, queue::Queue::Saved> queue{{.ack_timeout = 30s, .max_deliveries = 2},
                                                     40'000};
};

TEST_F(QueueStragglers, HoldAboutTheirOwnSizeAndAreStillDelivered) {
  const PartitionTime since = queue->kept_since();
  keep_all();
  EXPECT_TRUE(queue.manifest().empty());
  EXPECT_LT(queue->save().size(), 600U);
  EXPECT_EQ(queue->kept_since(), since);
  ASSERT_TRUE(queue.reload());

  queue.pass(1h);
  const std::vector<wire::Ticket> tickets = lease();
  ASSERT_EQ(tickets.size(), 10U);
  for (const wire::Ticket& ticket : tickets) {
    EXPECT_EQ(payload_in(pick({ticket.first}).at(0)), payload(ticket.first.value));
    work(wire::Verdict{ticket});
  }
  EXPECT_LT(queue->save().size(), 300U);
  EXPECT_EQ(queue->kept_since(), PartitionTime::max());
  EXPECT_TRUE(queue.reload());
}

TEST_F(QueueStragglers, LeaveAsDeadLetters) {
  keep_all();
  queue.pass(1h);
  lease();
  queue->release(LeaseOwnerId(1));
  ASSERT_EQ(queue->counts()->parked, 10U);
  EXPECT_EQ(payload_in(pick({Offset(7), Offset(27), Offset(47)}).at(2)), payload(47));
  std::vector<partition::OutboxRecord> letters;
  queue->outbox()->read({}, 1 << 20, [&](const auto& read) { letters = read.value(); });
  ASSERT_EQ(letters.size(), 10U);
  EXPECT_EQ(decode<Message>(letters[2].run)->payload, payload(47));
  queue->outbox()->remove_up_to(letters.back().number);
  EXPECT_TRUE(pick({Offset(7)}).empty());
}

TEST_F(QueueStragglers, AnEntryThatLacksAMessageOrIsARepeatChangesNothing) {
  const stream::Kept whole = gather();
  const Bytes before = queue->save();
  queue.apply_internal(stream::Kept{whole.segment, {whole.messages.at(0)}});
  EXPECT_TRUE(queue->save() == before);
  queue.apply_internal(whole);
  const Bytes after = queue->save();
  EXPECT_FALSE(after == before);
  queue.apply_internal(whole);
  EXPECT_TRUE(queue->save() == after);
}

TEST_F(QueueStragglers, AreLeftInTheirSegmentOnceTheyAreDue) {
  queue.pass(1h);
  queue->tend({}, [](const Bytes&) { ADD_FAILURE() << "nothing is to be kept"; });
  queue.settle();
}

}  // namespace
}  // namespace weir::test
