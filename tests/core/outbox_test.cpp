// What a partition's shell does with the records that it emits, and with those that it takes.

#include <gmock/gmock.h>

#include "core/machines/queue/queue.h"
#include "core/machines/stream/stream.h"
#include "core/node/replicas.h"
#include "tests/core/lone_shell.h"

namespace weir::test {
namespace {

using partition::OutboxBatch;
using partition::RecordNumber;

Bytes run_with(const std::vector<std::string>& payloads) {
  std::string run;
  for (const std::string& payload : payloads) Encoder{run}(Message{"t", payload});
  return Bytes(std::move(run));
}

class OutboxRecords : public testing::Test {
 protected:
  void create_stream() {
    shell.create(partition::MachineKind::stream, encode(stream::Stream::Saved{store}));
  }
  void create_queue(std::uint64_t max_messages) {
    store.rules.max_messages = max_messages;
    shell.create(partition::MachineKind::queue, encode(queue::Queue::Saved{store}));
  }
  RecordNumber send(wire::Write write, bool forward = true) {
    write.forward = forward;
    return std::get<wire::Written>(shell.send(write)).receipt.forwarded;
  }
  std::vector<partition::OutboxRecord> read(RecordNumber after, std::size_t max_bytes = 1 << 20) {
    std::optional<Result<std::vector<partition::OutboxRecord>>> records;
    shell->outbox().read(after, max_bytes, [&](auto given) { records = std::move(given); });
    shell.await([&] { return records.has_value(); });
    return records->value();
  }
  static OutboxBatch batch(std::uint64_t first, const std::vector<Bytes>& runs) {
    OutboxBatch made{PartitionId(9), {}};
    for (const Bytes& run : runs) made.runs.emplace_back(RecordNumber(first++), run);
    return made;
  }

  Programs programs;
  LoneShell shell{node::machine_loader(programs, trace::Tracer())};
  stream::Store::State store{{kLoneRoute.partition, "things", 4096}, {}};
};

TEST_F(OutboxRecords, OutliveFlushesAndARestartAndLeaveInOrder) {
  create_stream();
  const auto payload = [](std::uint64_t number) {
    return std::string(100, 'x') + std::to_string(number);
  };
  for (std::uint64_t each = 1; each <= 40; ++each)
    ASSERT_EQ(send(shell.request(each, run_with({payload(each)}))), RecordNumber(each));
  ASSERT_TRUE(shell->table().has_files());
  shell.apply(partition::Shipped{RecordNumber(10)});
  shell.restart();
  const std::vector<partition::OutboxRecord> records = read(shell->outbox().shipped());
  ASSERT_EQ(records.size(), 30U);
  for (const partition::OutboxRecord& each : records)
    EXPECT_EQ(each.run, run_with({payload(each.number.value)}));
  EXPECT_EQ(read(RecordNumber(20), 1).size(), 1U);
  shell.apply(partition::Shipped{RecordNumber(40)});
  EXPECT_TRUE(shell->outbox().empty());
  EXPECT_EQ(shell->outbox_bytes(), 0U);
}

TEST_F(OutboxRecords, AreEmittedOnceByWhicheverTryAsksFirst) {
  create_stream();
  wire::Write write = shell.request(1, run_with({"a"}));
  write.effect = {
      .consumer = 7, .send = 1, .numbering = wire::Numbering::chained, .next = Offset(1)};
  EXPECT_EQ(send(write, /*forward=*/false), RecordNumber());
  for (const std::uint64_t producer : {2, 1, 3, 4, 5, 2}) {
    write.producer.id = ProducerId(producer);
    EXPECT_EQ(send(write), RecordNumber(1));
  }
  EXPECT_EQ(shell->machine().messages(), 1U);
}

TEST_F(OutboxRecords, KeepTheirNumbersThroughARestoreAndNewOnesSkipAhead) {
  create_stream();
  send(shell.request(1, run_with({"a"})));
  shell.apply(partition::Restored{kLoneRoute});
  const RecordNumber later = send(shell.request(2, run_with({"b"})));
  EXPECT_GT(later.value, partition::kNumbersSkippedAtRestore);
  EXPECT_THAT(read({}), testing::ElementsAre(
                            testing::Field(&partition::OutboxRecord::number, RecordNumber(1)),
                            testing::Field(&partition::OutboxRecord::number, later)));
}

TEST_F(OutboxRecords, AreTakenOnceAndWholeWhileAQueueHasRoom) {
  create_queue(3);
  shell.apply(batch(1, {run_with({"a"})}));
  shell.restart();
  shell.apply(batch(1, {run_with({"a"}), run_with({"b", "c", "d"}), run_with({"e"})}));
  EXPECT_EQ(shell->taken_from(PartitionId(9)), RecordNumber(2));
  EXPECT_EQ(shell->machine().messages(), 4U);
}

TEST_F(OutboxRecords, OfVersion1AreTakenFromItsSnapshotAndItsEntries) {
  shell.version = 1;
  store.old_letters[PartitionId(9)] = RecordNumber(1);
  create_stream();
  const partition::version_1::StoreCommand letters = batch(1, {run_with({"a"}), run_with({"b"})});
  shell.apply(partition::InternalCommand{encode(letters)});
  shell.restart();
  EXPECT_EQ(shell->taken_from(PartitionId(9)), RecordNumber(2));
  EXPECT_EQ(shell->machine().messages(), 1U);
}

}  // namespace
}  // namespace weir::test
