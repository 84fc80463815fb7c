#pragma once

// What the Kafka clients of a run sent, were told, and got.

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sim/checks/history.h"

namespace weir::sim {

/// The topic of all that they produce starts so, and no other workload's does.
inline constexpr std::string_view kKafkaTopics = "kafka/";
inline constexpr const char* kKafkaFilter = "kafka/#";

/// One record. Its value begins with its place among them, and a colon.
struct KafkaSend {
  std::string producer;
  std::int32_t partition = 0;
  bool idempotent = false;
  /// Each that an acknowledgement has given it.
  std::vector<std::int64_t> offsets{};
  /// The first of those.
  Moment acknowledged = kNever;
  /// Of its value, key and headers at most, and how often it has left.
  std::size_t bytes = 0;
  std::uint32_t tries = 0;
};

/// A record as some reader saw it.
struct KafkaSight {
  std::size_t send = 0;
  std::int32_t partition = 0;
  std::int64_t offset = 0;
  /// Its key, headers and timestamp are those that it was sent with.
  bool intact = true;
};

struct KafkaFetch {
  std::int64_t from = 0;
  std::vector<KafkaSight> records;
};

/// An answer to ListOffsets, for the latest.
struct KafkaEnd {
  std::int32_t partition = 0;
  Moment asked;
  std::int64_t offset = 0;
};

struct KafkaJoin {
  std::string group;
  std::int32_t generation = 0;
  std::string leader;
  Moment answered;
  Moment asked = answered;
};

/// Its metadata is its place among them.
struct KafkaCommit {
  std::string group;
  std::int32_t generation = 0;
  std::int32_t partition = 0;
  std::int64_t offset = 0;
  Moment sent;
  Moment acknowledged = kNever;
  bool refused = false;
};

/// An answer to OffsetFetch.
struct KafkaResumption {
  std::string group;
  std::int32_t partition = 0;
  Moment asked;
  std::int64_t offset = -1;
  std::optional<std::size_t> commit{};
  Moment answered = asked;
};

struct KafkaRecord {
  std::deque<KafkaSend> sends;
  std::vector<KafkaFetch> fetches;
  std::vector<KafkaEnd> ends;
  std::vector<KafkaJoin> joins;
  std::deque<KafkaCommit> commits;
  std::vector<KafkaResumption> resumptions;
  /// At the end, by a native reader: all that the topic holds, and the other stream that is bound
  /// to it. Each partition's records are in order.
  std::optional<std::vector<KafkaSight>> topic;
  std::optional<std::vector<KafkaSight>> copies;
};

}  // namespace weir::sim
