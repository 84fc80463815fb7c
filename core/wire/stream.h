#pragma once

// The commands and queries of a stream's partition.
//
// A command is a run of encoded messages, and its result the `Offset` of the first. The run is
// stored and fetched as it came, so a node never builds a message. A queue takes the same command.

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/base/archive.h"
#include "core/wire/tracking.h"
#include "weir/message.h"

namespace weir {

void serialize(auto& archive, Header& header) { archive(header.name, header.value); }

void serialize(auto& archive, Message& message) {
  archive(message.topic, message.payload, message.key, message.id, message.headers);
}

void serialize(auto& archive, MessageView::Header& header) { archive(header.name, header.value); }

void serialize(auto& archive, MessageView& message) {
  archive(message.topic, message.payload, message.key, message.id, message.headers);
}

}  // namespace weir

namespace weir::wire {

/// A message that may be followed by the time that its producer gave it. Kafka's records are.
struct StampedView {
  MessageView message;
  /// In milliseconds since 1970. A message without one counts as made when it was stored.
  std::optional<std::int64_t> timestamp{};
  void serialize(auto& archive) {
    weir::serialize(archive, message);
    archive(timestamp);
  }
};

inline std::int64_t milliseconds_of(WallTime time) {
  return std::chrono::floor<std::chrono::milliseconds>(time.time_since_epoch()).count();
}

/// Starts the commands of consumers. No message is this long, so no run of messages starts with
/// these bytes.
inline constexpr std::string_view kConsumerMark = "\xff\xff\xff\xff";

inline bool from_consumer(const Bytes& command) {
  return command.view().starts_with(kConsumerMark);
}

inline constexpr std::size_t kMaxStepsInACommand = 4096;

/// Where the message that starts at `at` ends, in a run that has been checked. Each starts with its
/// size.
inline std::size_t end_of_message(std::string_view run, std::size_t at) {
  return at + sizeof(std::uint32_t) + load<std::uint32_t>(run.data() + at);
}

inline std::uint32_t count_messages(std::string_view run) {
  std::uint32_t count = 0;
  for (std::size_t at = 0; at < run.size(); at = end_of_message(run, at)) ++count;
  return count;
}

/// The result of a run of messages.
struct Taken {
  Offset first;
  /// A queue that is full takes fewer than all, and only then gives their number.
  std::uint64_t count = std::numeric_limits<std::uint64_t>::max();

  /// Nothing if the result holds no offset.
  static std::optional<Taken> in(const std::string& result) {
    const Bytes encoded = Bytes::copy_of(result);
    Decoder decoder(encoded);
    Taken taken;
    decoder(taken.first, taken.count);
    return encoded.empty() || decoder.failed() ? std::nullopt : std::optional(taken);
  }
};

/// The messages of one command, as a segment holds them.
struct Batch {
  Offset first;
  std::uint32_t count = 0;
  WallTime timestamp;
  Bytes messages;
  void serialize(auto& archive) { archive(first, count, timestamp, messages); }
};

/// Its answer is a list of `Batch`. The first may begin before `from`.
struct Fetch {
  Offset from;
  std::uint64_t max_bytes = 0;
  void serialize(auto& archive) { archive(from, max_bytes); }
};

/// Its answer is `Bounds`.
struct GetBounds {
  /// The answer may be out of date, and so needs no entry in the log.
  bool roughly = false;
  void serialize(auto& archive) { archive(roughly); }
};

/// Its answer is an `Offset`.
struct SeekTime {
  WallTime time;
  void serialize(auto& archive) { archive(time); }
};

/// Its answer is an `Excerpt`, which is empty if the partition does not hold `from`.
struct GetExcerpt {
  Offset from;
  std::uint64_t max_bytes = 0;
  void serialize(auto& archive) { archive(from, max_bytes); }
};

/// Its answer is `Bounds` that may be out of date. It waits until they reach past `next`.
struct AwaitGrowth {
  Offset next;
  void serialize(auto& archive) { archive(next); }
};

/// For `$result`. Its answer is an optional encoded message: the result that is kept under the key.
struct GetResult {
  std::string key;
  void serialize(auto& archive) { archive(key); }
};

/// Its answer is `Bounds`, within one segment, that may hold the first message from `from` on whose
/// `StampedView::timestamp` is at least `timestamp`. They are empty if there is no such message.
/// Without a `timestamp`, they hold the message that has the greatest.
struct SeekStamp {
  Offset from;
  std::optional<std::int64_t> timestamp;
  void serialize(auto& archive) { archive(from, timestamp); }
};

using StreamQuery = std::variant<Fetch, GetBounds, SeekTime, Scan, GetConsumers, GetExcerpt,
                                 AwaitGrowth, GetResult, SeekStamp>;

struct Scanned {
  /// Where the next scan begins.
  Offset next;
  std::vector<Batch> messages{};
  std::uint64_t missed = 0;
  /// The claim is not the tracker's share any more, or its share is free.
  bool rejoin = false;
  /// Set if the stream has more partitions than the scan said.
  std::uint32_t partitions = 0;
  void serialize(auto& archive) { archive(next, messages, missed, rejoin, partitions); }
};

/// Calls `visit` with each step of a consumer's command. False if the rest cannot be decoded.
template <class Step>
bool for_each_step(const Bytes& command, auto visit) {
  const Bytes steps = command.slice(kConsumerMark.size());
  for (Decoder decoder(steps); !decoder.at_end();) {
    Step step;
    decoder(step);
    if (decoder.failed()) return false;
    visit(step);
  }
  return true;
}

struct Bounds {
  Offset earliest;
  Offset next;
  void serialize(auto& archive) { archive(earliest, next); }
};

struct Excerpt {
  Bounds bounds;
  /// The first may begin before the offset that was asked for.
  std::vector<Batch> batches{};
  void serialize(auto& archive) { archive(bounds, batches); }
};

}  // namespace weir::wire
