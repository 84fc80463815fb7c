#pragma once

// What the records of a run hold.

#include <cstddef>
#include <cstdint>

#include "sim/checks/protocols/kafka_record.h"
#include "sim/kafka/batches.h"

namespace weir::sim {

/// The timestamp of the run's record number `send`. They rise only roughly, and a few are decades
/// ahead of any clock.
std::int64_t kafka_timestamp(std::size_t send);
/// The contents of the run's record number `send`.
KafkaNote kafka_note(std::size_t send, kafka::Format format, std::size_t padding = 0);
/// Judges a record that was read in this format.
KafkaSight sight_of(const KafkaNote& note, std::int32_t partition, kafka::Format format);
/// The same for a native reader.
KafkaSight sight_of(const StoredMessage& stored, std::int32_t partition);

}  // namespace weir::sim
