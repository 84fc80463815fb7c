#pragma once

// What snapshots and entries of version 1 have in place of `Sequences` and an outbox. A replica
// converts them as it reads them.

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <variant>

#include "core/partition/outbox.h"
#include "core/partition/sequences.h"

namespace weir::partition::version_1 {

/// Past this many senders of effects in a pool, one was forgotten.
inline constexpr std::size_t kMaxSenders = 16'384;

using Ids = std::map<std::string, Record>;

struct Producer {
  /// The sequence of the first record.
  ProducerSequence first;
  std::deque<Record> records;
  void serialize(auto& archive) { archive(first, records); }
};
using Producers = std::map<ProducerId, Producer>;

struct EffectSender {
  std::uint64_t generation = 0;
  std::map<std::uint8_t, Offset> floors{};
  std::map<Sender::Key, wire::Receipt> receipts{};
  Sequence used{};
  wire::Numbering numbering = wire::Numbering::by_position;
  void serialize(auto& archive) { archive(generation, floors, receipts, used, numbering); }
};
using EffectSenders = std::map<std::uint64_t, EffectSender>;

/// A stream or a queue kept the number of the last dead letter from each queue itself.
using Letters = std::map<PartitionId, RecordNumber>;

/// The internal commands of a stream or a queue.
using StoreCommand = std::variant<wire::Rules, OutboxBatch, Shipped>;

/// A chained effect had no `next`. It was a Kafka batch, and its send the number of its records.
Offset next_after(const Sender::Key& batch);

Sequences::State sequences_of(Producers producers, EffectSenders effects);

}  // namespace weir::partition::version_1
