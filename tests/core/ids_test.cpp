// How long, and how many, ids and senders a stream or a queue remembers.

#include <gmock/gmock.h>

#include "core/machines/queue/queue.h"
#include "core/machines/stream/stream.h"
#include "core/node/replicas.h"
#include "tests/core/lone_shell.h"

namespace weir::test {
namespace {

using namespace std::chrono_literals;
using std::chrono::days;

class RememberedIds : public testing::Test {
 protected:
  using Outcomes = std::vector<std::string>;

  static stream::Store::State empty_store(const wire::Rules& rules) {
    return {{kLoneRoute.partition, "things/0", 1 << 20}, rules};
  }
  void create_stream(wire::ReceiptLimits limits = {}, const wire::Rules& rules = {},
                     table::Sizes sizes = kTinySizes) {
    shell.create(partition::MachineKind::stream, encode(stream::Stream::Saved{empty_store(rules)}),
                 limits, sizes);
  }

  /// Each message is written "ID=PAYLOAD", and has no id if that is empty.
  wire::Write batch(const std::vector<std::string>& messages) {
    std::string run;
    for (const std::string& each : messages) {
      Message message{.topic = "t", .payload = each.substr(each.find('=') + 1)};
      if (!each.starts_with('=')) message.id = each.substr(0, each.find('='));
      run += encode_string(message);
    }
    wire::Write write = shell.request(++producers, Bytes(std::move(run)));
    write.ids_in_run = true;
    return write;
  }
  wire::Written written(const wire::Write& write, Duration elapsed = {}) {
    return std::get<wire::Written>(shell.send(write, elapsed));
  }
  /// The offset, or the kind of the error.
  static std::string outcome_of(const std::variant<std::string, Error>& result) {
    if (const auto* error = std::get_if<Error>(&result)) {
      if (error->code == ErrorCode::conflict) return "conflict";
      return error->code == ErrorCode::overloaded ? "full" : error->message;
    }
    const Bytes bytes(std::get<std::string>(result));
    Offset offset;
    Decoder{bytes}(offset);
    return std::to_string(offset.value);
  }
  /// The outcome of the first new message, and then "POSITION:OUTCOME" for each repeat.
  Outcomes publish(const std::vector<std::string>& messages) {
    const wire::ResponseBody answer = shell.send(batch(messages));
    if (const auto* refusal = std::get_if<Error>(&answer)) return {outcome_of(*refusal)};
    const wire::Receipt& receipt = std::get<wire::Written>(answer).receipt;
    Outcomes outcomes{receipt.sequence == Sequence() ? "none" : outcome_of(receipt.result)};
    for (const wire::Repeat& repeat : receipt.repeats) {
      outcomes.push_back(std::to_string(repeat.position) + ":" + outcome_of(repeat.result));
    }
    return outcomes;
  }
  /// Puts all that is remembered in the table's files, and restarts.
  void put_on_disk() {
    shell.apply(partition::Upkeep::flush);
    while (shell->table().merging()) shell.apply(partition::Upkeep::merge);
    shell.restart();
  }
  void pass(Duration time, Duration step) {
    for (Duration passed{}; passed < time; passed += step) shell.apply(partition::Tick{}, step);
  }
  [[nodiscard]] std::uint64_t stored() const { return shell->machine().messages(); }

  const Programs programs{};
  LoneShell shell{node::machine_loader(programs, {})};
  std::uint64_t producers = 0;
};

TEST_F(RememberedIds, ABatchStoresItsNewMessagesAndNamesItsRepeatsTwinsAndConflicts) {
  create_stream();
  EXPECT_EQ(publish({"a=1", "b=2"}), (Outcomes{"0"}));
  put_on_disk();
  const std::vector<std::string> mixed{"c=3", "b=2", "=x", "a=9", "d=4", "d=4", "c=9", "=x"};
  EXPECT_EQ(publish(mixed), (Outcomes{"2", "1:1", "3:conflict", "5:4", "6:conflict"}));
  EXPECT_EQ(stored(), 6U);
  put_on_disk();
  EXPECT_EQ(publish({"d=4", "c=3", "a=1"}), (Outcomes{"none", "0:4", "1:2", "2:0"}));
  EXPECT_EQ(stored(), 6U);
}

TEST_F(RememberedIds, ARetryOfABatchGetsItsFirstReceiptWithItsRepeats) {
  create_stream();
  publish({"a=1"});
  const wire::Write write = batch({"b=2", "a=1"});
  const wire::Receipt first = written(write).receipt;
  ASSERT_EQ(first.repeats.size(), 1U);
  pass(1h, 1h);
  put_on_disk();
  const wire::Written again = written(write);
  EXPECT_TRUE(again.replayed);
  EXPECT_EQ(encode_string(again.receipt), encode_string(first));
  EXPECT_EQ(stored(), 2U);
}

TEST_F(RememberedIds, AnIdIsTheSameAloneAndInABatch) {
  create_stream();
  const auto alone = [this](const std::string& id, const std::string& payload) {
    const Bytes command = batch({id + "=" + payload}).command;
    return written(shell.request(producers, command, id));
  };
  EXPECT_FALSE(alone("a", "1").replayed);
  EXPECT_EQ(publish({"b=2", "a=1", "c=3"}), (Outcomes{"1", "1:0"}));
  const wire::Written again = alone("c", "3");
  EXPECT_TRUE(again.replayed);
  EXPECT_EQ(outcome_of(again.receipt.result), "2");
}

TEST_F(RememberedIds, ANearlyFullQueueRemembersOnlyWhatItTook) {
  shell.create(partition::MachineKind::queue,
               encode(queue::Queue::Saved{empty_store({.ack_timeout = 30s, .max_messages = 3})}));
  publish({"a=1"});
  EXPECT_EQ(publish({"b=2", "a=1", "c=3", "d=4", "d=4", "c=3", "b=9"}),
            (Outcomes{"1", "1:0", "4:full", "5:2", "6:conflict"}));
  EXPECT_EQ(stored(), 3U);
  EXPECT_EQ(publish({"d=4", "c=3"}), (Outcomes{"full", "1:2"}));
  EXPECT_FALSE(shell.remembers("d"));

  const wire::Rules roomier{.revision = 9, .ack_timeout = 30s, .max_messages = 4};
  shell.apply(partition::InternalCommand{encode(stream::StoreCommand(roomier))});
  EXPECT_EQ(publish({"c=3", "d=4"}), (Outcomes{"3", "0:2"}));
}

TEST_F(RememberedIds, AnIdLastsForYearsWhileItsMessageIsKept) {
  create_stream();
  publish({"a=1"});
  for (const Duration wait : {Duration(125s), Duration(days(8)), Duration(days(3650))}) {
    pass(wait, wait);
    for (int other = 0; other < 30; ++other) publish({std::to_string(producers) + "=1"});
    put_on_disk();
    EXPECT_EQ(publish({"a=1"}), (Outcomes{"none", "0:0"}));
  }
}

TEST_F(RememberedIds, AnIdOutlastsAShortRetentionUntilSevenDaysHavePassed) {
  create_stream({}, {.retention = 1h});
  publish({"a=1"});
  pass(days(7), 1h);
  const Bytes bounds = shell.query(encode(wire::StreamQuery(wire::GetBounds{}))).value();
  EXPECT_EQ(decode<wire::Bounds>(bounds).value().earliest, Offset(1));
  EXPECT_TRUE(shell.remembers("a"));
  pass(1s, 1s);
  EXPECT_EQ(publish({"a=1"}), (Outcomes{"1"}));
}

TEST_F(RememberedIds, AnIdGoesWithItsMessageAfterALongRetention) {
  create_stream({}, {.retention = days(30)});
  publish({"a=1"});
  pass(days(29), days(1));
  put_on_disk();
  EXPECT_TRUE(shell.remembers("a"));
  pass(days(40), days(1));
  EXPECT_FALSE(shell.remembers("a"));
}

TEST_F(RememberedIds, ARetryAfterSevenDaysIsExpiredAndNotStoredAgain) {
  create_stream();
  const wire::Write write = batch({"=1"});
  written(write);
  pass(days(7), days(1));
  put_on_disk();
  EXPECT_TRUE(written(write).replayed);
  pass(1s, 1s);
  EXPECT_TRUE(std::holds_alternative<wire::Expired>(shell.send(write)));
  EXPECT_EQ(stored(), 1U);
}

TEST_F(RememberedIds, AtItsCapacityAPartitionRefusesOnlyNewIds) {
  create_stream({10s, 2});
  publish({"a=1", "b=2"});
  put_on_disk();
  EXPECT_EQ(publish({"a=1", "c=3"}), (Outcomes{"full"}));
  EXPECT_EQ(publish({"a=1", "=x"}), (Outcomes{"2", "0:0"}));
  shell.apply(wire::ReceiptLimits{10s, 0, 1});
  EXPECT_EQ(publish({"a=1", "c=3"}), (Outcomes{"3", "0:0"}));
}

TEST_F(RememberedIds, ALongerWindowKeepsWhatIsRememberedAndBringsNothingBack) {
  create_stream({10s});
  const wire::Write early = batch({"a=1"});
  written(early);
  put_on_disk();
  pass(6s, 6s);
  publish({"b=2"});
  pass(6s, 6s);
  shell.apply(wire::ReceiptLimits{{}, 0, 2});
  // This revision has been overtaken.
  shell.apply(wire::ReceiptLimits{1s, 0, 1});
  shell.restart();
  pass(1h, 1h);
  EXPECT_FALSE(shell.remembers("a"));
  EXPECT_TRUE(shell.remembers("b"));
  EXPECT_TRUE(std::holds_alternative<wire::Expired>(shell.send(early)));
}

TEST_F(RememberedIds, AProducerMayExpireInTheEntryOfItsNextWrite) {
  create_stream({10s});
  const auto numbered = [this](std::uint64_t sequence) {
    wire::Write write = batch({"=1"});
    write.producer = {ProducerId(1000), ProducerSequence(sequence), ProducerSequence(sequence)};
    return write;
  };
  written(numbered(0));
  pass(1ms, 1ms);
  for (int other = 0; other < 5; ++other) publish({"=1"});
  put_on_disk();
  // It is now at hand, and has an older row on the disk.
  written(numbered(1), 1s);
  wire::Write late = numbered(2);
  late.first_try += 11s;
  EXPECT_FALSE(written(late, 11s).replayed);
  EXPECT_EQ(stored(), 8U);
}

TEST_F(RememberedIds, NoneOfAHundredThousandProducersIsRefusedOrForgotten) {
  constexpr std::uint64_t kProducers = 100'001;
  create_stream({}, {}, {});
  shell.memory.cache.capacity = 1 << 20;
  const Bytes command = batch({"=1"}).command;
  for (const bool again : {false, true}) {
    for (std::uint64_t producer = 1; producer <= kProducers; ++producer) {
      const wire::Written answer = written(shell.request(producer, command));
      ASSERT_EQ(answer.replayed, again);
      ASSERT_EQ(answer.receipt.sequence, Sequence(producer));
    }
    EXPECT_LE(shell->receipts().producers_at_hand(), table::Sizes().senders + 1);
    shell.restart();
  }
  EXPECT_EQ(stored(), kProducers);
}

TEST_F(RememberedIds, NoneOfTwentyThousandSendersOfEffectsIsRefusedOrForgotten) {
  constexpr std::uint64_t kSenders = 20'000;
  create_stream({}, {}, {.memtable_bytes = 1 << 16, .senders = 16});
  shell.memory.cache.capacity = 1 << 16;
  for (const bool again : {false, true}) {
    for (std::uint64_t sender = 1; sender <= kSenders; ++sender) {
      // A repeat comes from another producer, with other bytes.
      wire::Write write = shell.request(++producers, batch({again ? "=2" : "=1"}).command);
      write.effect = {.consumer = sender, .index = Offset(5)};
      const wire::Written answer = written(write);
      ASSERT_EQ(answer.replayed, again);
      ASSERT_EQ(answer.receipt.sequence, Sequence(sender));
    }
    pass(days(400), days(400));
    shell.restart();
  }
  EXPECT_EQ(stored(), kSenders);
}

}  // namespace
}  // namespace weir::test
