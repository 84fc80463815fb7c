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
  /// The producer's, or else the time at which it was stored. Set by the last reader only.
  std::int64_t timestamp = 0;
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

/// An answer to ListOffsets, for a time.
struct KafkaSearch {
  std::int32_t partition = 0;
  std::int64_t time = 0;
  Moment asked;
  std::int64_t offset = -1;
  std::int64_t timestamp = -1;
};

struct KafkaJoin {
  std::string group;
  std::int32_t generation = 0;
  /// A static member goes by its instance id here, since it gets a new id within a generation.
  std::string leader;
  Moment answered;
  Moment asked = answered;
  std::string member{};
  /// Empty unless the member is static. No two groups have the same.
  std::string instance{};
};

/// A static member's request, and what became of it.
struct KafkaClaim {
  enum class Answer : std::uint8_t { honoured, fenced, other };

  std::string instance;
  std::string member;
  Moment sent;
  Answer answer = Answer::other;
  /// The client has joined afresh since it had this id, or another client has the same instance id.
  bool rivalled = false;
};

/// What an administrator read after a change had been acknowledged.
struct KafkaReadBack {
  std::string subject;
  std::string expected;
  std::string found;
};

/// The brokers in a node's last Metadata, once it has had time to notice who is up. Both lists are
/// in order.
struct KafkaCensus {
  std::uint64_t node = 0;
  std::vector<std::uint64_t> up;
  std::vector<std::uint64_t> listed;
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
  std::vector<KafkaSearch> searches;
  std::vector<KafkaJoin> joins;
  std::vector<KafkaClaim> claims;
  std::deque<KafkaCommit> commits;
  std::vector<KafkaResumption> resumptions;
  std::vector<KafkaReadBack> read_backs;
  std::vector<KafkaCensus> censuses;
  /// At the end, by a native reader: all that the topic holds, and the other stream that is bound
  /// to it. Each partition's records are in order.
  std::optional<std::vector<KafkaSight>> topic;
  std::optional<std::vector<KafkaSight>> copies;
};

}  // namespace weir::sim
