#pragma once

// The commands and queries of a queue's partition.
//
// A publish is as for a stream. If the queue takes only some of its messages, their number follows
// the offset in the result. Any other command is `kConsumerMark` and a run of `QueueStep`, and its
// result is the run of their results.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <set>
#include <utility>
#include <variant>
#include <vector>

#include "core/base/ids.h"
#include "core/wire/stream.h"
#include "weir/queue.h"

namespace weir {

void serialize(auto& archive, QueueCounts& counts) {
  archive(counts.ready, counts.leased, counts.delayed, counts.parked, counts.acknowledged,
          counts.dead_lettered, counts.dropped, counts.purged);
}

}  // namespace weir

namespace weir::wire {

inline constexpr std::uint32_t kMaxPrefetch = 10'000;

inline QueueCounts sum_of(const QueueCounts& a, const QueueCounts& b) {
  return {a.ready + b.ready,
          a.leased + b.leased,
          a.delayed + b.delayed,
          a.parked + b.parked,
          a.acknowledged + b.acknowledged,
          a.dead_lettered + b.dead_lettered,
          a.dropped + b.dropped,
          a.purged + b.purged};
}

/// A message, and the number of one of its deliveries.
using Ticket = std::pair<Offset, std::uint64_t>;

/// How often a message has gone out. A lease adds a try, and giving that back moves it to the other
/// count, so no two deliveries of a message have the same `number`.
struct DeliveryCounts {
  std::uint32_t tries = 0;
  std::uint32_t given_back = 0;

  static DeliveryCounts of(Ticket ticket) {
    return {static_cast<std::uint32_t>(ticket.second),
            static_cast<std::uint32_t>(ticket.second >> 32U)};
  }
  [[nodiscard]] std::uint64_t number() const { return std::uint64_t{given_back} << 32U | tries; }
};

inline Ticket ticket_of(const Delivery& delivery) {
  return {delivery.offset, DeliveryCounts{delivery.deliveries, delivery.given_back}.number()};
}

/// The owner of leases that no connection keeps: only a verdict or their timeout ends them, and no
/// prefetch bounds their number.
inline constexpr LeaseOwnerId kNobody{};

/// Its result is a list of `Ticket`.
struct Lease {
  LeaseOwnerId lease_owner;
  std::uint32_t count = 0;
  std::uint32_t prefetch = 0;
  /// As in `Worker::take`.
  Offset from{};
  void serialize(auto& archive) { archive(lease_owner, count, prefetch, from); }
};

/// A worker's decision on a delivery. Its result is a `Standing`.
struct Verdict {
  enum class Kind : std::uint8_t { ack, nack, extend, give_back };

  Ticket ticket;
  Kind kind = Kind::ack;
  Duration delay{};
  void serialize(auto& archive) { archive(ticket, kind, delay); }
};

enum class Standing : std::uint8_t { accepted, ended, redelivered, dead, gone };

/// Ends the lease owner's deliveries. It has no result.
struct Leave {
  LeaseOwnerId lease_owner;
  /// The messages that may have reached the application. The lease owner's others are given back
  /// untouched. Absent means that any may have.
  std::optional<std::set<Offset>> seen{};
  void serialize(auto& archive) { archive(lease_owner, seen); }
};

/// Its result is the number of messages that it removed.
struct Purge {};

/// Makes the parked messages ready, with no tries. Its result is their number.
struct Redrive {};

using QueueStep = std::variant<Lease, Verdict, Leave, Purge, Redrive>;

/// Whether only an administrator may take the step.
inline bool administers(const QueueStep& step) {
  return std::holds_alternative<Purge>(step) || std::holds_alternative<Redrive>(step);
}

/// How many messages a step may touch, beside those that earlier commands have leased. Over one
/// command these add up to at most `kMaxPrefetch`.
inline std::uint64_t weight_of(const QueueStep& step) {
  if (const auto* lease = std::get_if<Lease>(&step)) return std::min(lease->count, lease->prefetch);
  return administers(step) ? kMaxPrefetch : 0;
}

/// Waits until a lease would get a message. Its answer is whether one would.
struct Await {
  LeaseOwnerId lease_owner;
  std::uint32_t prefetch = 0;
  void serialize(auto& archive) { archive(lease_owner, prefetch); }
};

/// Its answer is a `Batch` of one message for each of the first few offsets, or none if the first
/// is no longer stored.
struct Pick {
  std::vector<Offset> offsets;
  void serialize(auto& archive) { archive(offsets); }
};

/// Its answer is a list of `Ticket`.
struct Peek {
  std::uint32_t count = 0;
  /// Asks for the parked messages instead.
  bool parked = false;
  void serialize(auto& archive) { archive(count, parked); }
};

/// Its answer is `QueueCounts`.
struct GetCounts {};

using QueueQuery = std::variant<Await, Pick, Peek, GetCounts>;

}  // namespace weir::wire
