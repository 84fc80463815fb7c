// What a partition remembers of producers, at sizes that no client reaches in a test.

#include <gtest/gtest.h>

#include "core/frontends/kafka/sequences.h"
#include "core/partition/effects.h"
#include "tests/core/lone_shell.h"

namespace weir::test {
namespace {

class ProducerReceipts : public testing::Test {
 protected:
  /// Whether it is new, and has been recorded.
  bool offer(const wire::Effect& effect) {
    if (effects.consult(effect) || !effects.make_room(effect)) return false;
    effects.record(effect, {++sequence, Epoch(1), result});
    return true;
  }
  static wire::Effect batch(std::uint64_t producer, std::uint64_t first, std::uint64_t count = 1,
                            std::int16_t epoch = 0) {
    const kafka::Stamp stamp{static_cast<std::int64_t>(producer), epoch,
                             static_cast<std::int32_t>(first)};
    return kafka::effect_of({{}, static_cast<std::uint32_t>(count), stamp}, "user");
  }
  kafka::Status rejection_of(const wire::Effect& effect) {
    const wire::Receipt receipt = find(effect).value();
    EXPECT_EQ(receipt.sequence, Sequence());
    return kafka::out_of_turn(effect, receipt.chain).status;
  }

  std::optional<wire::Receipt> find(const wire::Effect& effect) {
    return effects.find(effect, table->reader());
  }

  LoneFiles disk;
  /// No entry ends, so its rows stay in the memtable.
  std::unique_ptr<table::Table> table =
      disk.open_table({.started = true, .sizes = {.senders = 16}});
  partition::Sequences sequences{{}, *table, trace::Tracer()};
  partition::Effects effects{sequences, trace::Tracer()};
  Sequence sequence;
  std::string result = "result";
};

TEST_F(ProducerReceipts, SequencesWrapRound) {
  ASSERT_TRUE(offer(batch(1, 0, 5)));
  ASSERT_TRUE(offer(batch(1, 5, kafka::kSequenceModulus - 7)));
  ASSERT_TRUE(offer(batch(1, kafka::kSequenceModulus - 2, 3)));
  for (std::uint64_t next = 1; next < 20; ++next) {
    EXPECT_TRUE(offer(batch(1, next)));
    EXPECT_FALSE(offer(batch(1, next)));
  }
  EXPECT_EQ(rejection_of(batch(1, kafka::kSequenceModulus - 2, 3)),
            kafka::Status::duplicate_sequence_number);
}

TEST_F(ProducerReceipts, ABatchOutOfTurnGetsKafkasReason) {
  using kafka::Status;
  EXPECT_EQ(rejection_of(batch(1, 3)), Status::unknown_producer_id);
  ASSERT_TRUE(offer(batch(1, 0, 3, 1)));
  EXPECT_EQ(rejection_of(batch(1, 4, 1, 1)), Status::out_of_order_sequence_number);
  EXPECT_EQ(rejection_of(batch(1, 1, 1, 1)), Status::out_of_order_sequence_number);
  EXPECT_EQ(rejection_of(batch(1, 3, 1, 2)), Status::out_of_order_sequence_number);
  EXPECT_EQ(rejection_of(batch(1, 0, 3, 0)), Status::invalid_producer_epoch);
  EXPECT_TRUE(offer(batch(1, 0, 1, 2)));
}

TEST_F(ProducerReceipts, AProducerOfVersion1GoesOnWhereItWas) {
  wire::Effect old = batch(1, 0, 5);
  old.next.reset();
  ASSERT_TRUE(offer(old));
  const partition::Sender& replayed = sequences.state().begin()->second;
  EXPECT_EQ(replayed.next, Offset(5));
  const auto& [key, record] = *replayed.records.begin();
  const partition::Sequences loaded(
      partition::version_1::sequences_of(
          {}, {{old.consumer, {0, {}, {{key, record.receipt}}, sequence, old.numbering}}}),
      *table, trace::Tracer());
  EXPECT_EQ(loaded.digest(), sequences.digest());
}

TEST_F(ProducerReceipts, ALateCopyDoesNotBringAForgottenOneBack) {
  const auto copy = [](std::uint64_t offset) {
    return wire::Effect{.index = Offset(offset), .numbering = wire::Numbering::rising};
  };
  for (const std::uint64_t offset : {2, 3, 4, 5, 6, 7, 8, 9, 1, 10})
    EXPECT_TRUE(offer(copy(offset)));
  for (std::uint64_t offset = 1; offset <= 10; ++offset)
    EXPECT_FALSE(offer(copy(offset))) << offset;
}

TEST_F(ProducerReceipts, ManyProducersPushOutNoProducerAndNoHandler) {
  const wire::Effect handled{.consumer = 0, .index = Offset(5)};
  ASSERT_TRUE(offer(handled));
  for (std::uint64_t producer = 1; producer <= 16'385; ++producer)
    ASSERT_TRUE(offer(batch(producer, 0)));
  EXPECT_FALSE(offer(handled));
  EXPECT_EQ(sequences.state().size(), 17U);
  EXPECT_EQ(find(batch(1, 0)).value().sequence, Sequence(2));
  EXPECT_TRUE(offer(batch(1, 1)));
  EXPECT_TRUE(offer(batch(2, 1)));
}

TEST_F(ProducerReceipts, CopiesAndSessionsLeaveTheMemoryAndAreNotForgotten) {
  const wire::Effect handled{.consumer = 0, .index = Offset(5)};
  ASSERT_TRUE(offer(handled));
  ASSERT_TRUE(offer(batch(1, 0)));
  for (std::uint64_t sender = 2; sender <= 16'386; ++sender)
    ASSERT_TRUE(offer({.consumer = sender, .numbering = wire::Numbering::rising}));
  const auto held = [](std::uint64_t session, std::uint64_t number) {
    return wire::Effect{.consumer = 100'000 + session,
                        .index = Offset(number),
                        .numbering = wire::Numbering::by_session};
  };
  // Sessions that never return leave over 64 MiB of receipts.
  result.assign(1U << 16U, 'r');
  for (std::uint64_t each = 0; each < 1100; ++each) ASSERT_TRUE(offer(held(each / 100, each)));
  EXPECT_FALSE(sequences.state().contains({partition::Origin::effect, held(0, 0).consumer}));
  EXPECT_TRUE(find(held(0, 0)));
  EXPECT_TRUE(find(held(1, 100)));
  EXPECT_FALSE(offer({.consumer = 2, .numbering = wire::Numbering::rising}));
  EXPECT_FALSE(offer(handled));
  EXPECT_TRUE(offer({.consumer = 0, .index = Offset(6)}));
  EXPECT_TRUE(offer(batch(1, 1)));
}

}  // namespace
}  // namespace weir::test
