#pragma once

/// \file
/// Queues, which hold each message until one `Worker` has acknowledged it (docs/messaging.md).

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "weir/cluster.h"
#include "weir/future.h"
#include "weir/message.h"

namespace weir {

namespace detail {
class ClientCore;
}  // namespace detail

/// What a queue does with a new message when it holds `max_messages`.
enum class WhenFull : std::uint8_t {
  refuse = 0,       ///< The new message is refused as `overloaded`.
  drop_oldest = 1,  ///< The oldest is dropped and counted, even if a worker has it.
};

/// The settings of a queue, for `Client::create_queue`.
struct QueueOptions {
  /// No stream or state may have the same name. It may not contain `+` or `#`, since it is part of
  /// the dead-letter topic `$dead/NAME`.
  std::string name;
  /// Topic filters, at least one.
  std::vector<std::string> bindings{};
  /// A message that its worker neither settles nor extends in this time is delivered again. At
  /// least 100 ms.
  Duration ack_timeout = std::chrono::seconds(30);
  /// After this many deliveries a message becomes a dead letter. Zero means never.
  std::uint32_t max_deliveries = 0;
  /// The most messages in the queue, not counting dead letters. Zero means no limit.
  std::uint64_t max_messages = 0;
  WhenFull when_full = WhenFull::refuse;
  /// This field and the following ones are as in `StreamOptions`.
  std::uint32_t replicas = 0;
  Duration receipt_window{};
  std::uint32_t receipt_capacity = 0;
  std::uint64_t segment_bytes = std::uint64_t{16} << 20U;
  /// A message's key chooses its partition. Messages without a key are spread over all of them,
  /// and each partition has an equal share of `max_messages`.
  std::uint32_t partitions = 1;
  /// A message with a key is delivered only once the earlier ones with that key have been
  /// acknowledged, or have become dead letters. Cannot be changed later.
  bool ordered = false;
};

/// Changes for `Client::update_queue`. A setting that is absent stays as it is. A delivery in
/// progress keeps the timeout that it began with.
struct QueueUpdate {
  /// Replaces all of the queue's filters.
  std::optional<std::vector<std::string>> bindings{};
  std::optional<Duration> ack_timeout{};
  std::optional<std::uint32_t> max_deliveries{};
  std::optional<std::uint64_t> max_messages{};
  std::optional<WhenFull> when_full{};
  std::optional<std::uint32_t> replicas{};
  std::optional<Duration> receipt_window{};
  std::optional<std::uint32_t> receipt_capacity{};
};

/// A queue's settings and partitions.
struct QueueInfo {
  QueueOptions options;
  std::vector<PartitionInfo> partitions;
};

/// A queue's messages by state. Every message that the queue has ever stored is counted once.
struct QueueCounts {
  /// Available to workers, or waiting for an earlier message of their key.
  std::uint64_t ready = 0;
  /// Held by a worker.
  std::uint64_t leased = 0;
  /// Waiting out the delay of a negative acknowledgement.
  std::uint64_t delayed = 0;
  /// Dead letters that no stream or queue has yet.
  std::uint64_t parked = 0;
  /// Left the queue when a worker acknowledged them.
  std::uint64_t acknowledged = 0;
  /// Left the queue as dead letters.
  std::uint64_t dead_lettered = 0;
  /// Dropped by `WhenFull::drop_oldest`.
  std::uint64_t dropped = 0;
  /// Removed by `Client::purge`.
  std::uint64_t purged = 0;

  friend bool operator==(const QueueCounts&, const QueueCounts&) = default;
};

/// A message that a worker has leased. `offset`, `deliveries` and `given_back` identify the lease.
struct Delivery : StoredMessage {
  /// Which try this is, from 1. In a peek it is how many tries the message has had so far.
  std::uint32_t deliveries = 0;
  /// Tells the message's partition from any other, even of a queue of the same name. A worker of a
  /// queue with one partition takes zero to mean that one.
  std::uint64_t queue = 0;
  /// How many earlier deliveries were given back untouched. `deliveries` leaves those out.
  std::uint32_t given_back = 0;
};

/// The settings of a worker, for `Client::worker`.
struct WorkerOptions {
  std::string queue;
  /// The most messages that the worker holds unsettled in each partition, from 1 to 10,000.
  std::uint32_t prefetch = 1;
};

/// Takes messages from a queue and settles them. `Client::worker` makes one, and any number of
/// tasks may share it.
///
/// When a worker is closed or destroyed, or loses its connection, the messages that it holds are
/// delivered again, and each has had a try. Once its client is gone, its calls fail as `closed`.
///
/// `ack`, `nack`, `give_back` and `extend` fail as `superseded` if the message has been delivered
/// again, is a dead letter or has left the queue. They fail as `unknown_outcome` if they may or may
/// not have taken effect.
class Worker {
 public:
  Worker(Worker&&) noexcept;
  Worker& operator=(Worker&&) noexcept;
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  /// Closes the worker without waiting.
  ~Worker();

  /// Leases the oldest available messages, as many as `count`, the prefetch and 64 MiB allow.
  /// Returns as soon as it has one, and gives none if the wait ended first.
  ///
  /// To pass over messages that have failed, give `from`: messages below that offset that wait for
  /// another delivery then come only if no other is available.
  Future<Result<std::vector<Delivery>>> take(std::uint32_t count = 1, Duration wait = {},
                                             Offset from = {});
  /// Ends the calls of `take` in progress as `aborted`, and gives back what they had leased.
  void cancel_takes();

  /// Acknowledges a message. Once this has succeeded, the message is never delivered again.
  Future<Result<void>> ack(const Delivery& delivery);
  /// Ends a delivery as a failed try. The message is available again after `delay`.
  Future<Result<void>> nack(const Delivery& delivery, Duration delay = {});
  /// Ends a delivery on which no work was done, so that it does not count as a try. The message is
  /// available again at once, and any further reply to this delivery is `superseded`.
  Future<Result<void>> give_back(const Delivery& delivery);
  /// Restarts a delivery's acknowledgement timeout. Fails as `superseded` if the delivery has
  /// ended.
  Future<Result<void>> extend(const Delivery& delivery);

  /// Ends the calls of `take` in progress as `closed`. Then, after the calls made so far, ends the
  /// deliveries that the worker still holds.
  Result<void> close();

 private:
  friend class Client;
  Worker(std::shared_ptr<detail::ClientCore> core, std::uint64_t id);

  std::shared_ptr<detail::ClientCore> core_;
  std::uint64_t id_;
};

}  // namespace weir
