#pragma once

// A backup that was made during a run, and what a node that was restored from it held.

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sim/checks/protocols/kafka_record.h"
#include "sim/checks/tracking/record.h"

namespace weir::sim {

struct RestoredData {
  /// Every partition of every stream, from its earliest offset.
  struct Partition {
    Offset earliest;
    std::vector<StoredMessage> messages{};
  };
  struct Queue {
    /// What a worker got, until no more came.
    std::vector<StoredMessage> delivered{};
    std::uint64_t parked = 0;
  };

  std::map<PartitionName, Partition> streams;
  std::map<StreamName, Queue> queues;
  std::map<RegisterName, std::vector<Token>> trails;
  /// By consumer, for each segment.
  std::map<std::string, std::vector<Offset>> positions;
  /// What handlers had sent.
  std::vector<Effect> effects;
  /// By stream, the records of Kafka's producers.
  std::map<std::string, std::vector<KafkaSight>> records;
};

struct BackupRecord {
  /// By name, the contents of its files.
  using Directory = std::map<std::string, std::string>;

  Moment began{};
  Moment ended = kNever;
  /// The backup, or the directories of some nodes.
  std::vector<Directory> sources{};
  /// The MQTT publishes that had been acknowledged when it began.
  std::set<std::string> mqtt_tokens{};
  /// Nothing if the run did not get that far, or the restore said that the sources are too few.
  std::optional<RestoredData> restored{};
};

}  // namespace weir::sim
