#pragma once

// Queues: each message is held until one worker has acknowledged it.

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

enum class WhenFull : std::uint8_t {
  refuse = 0,       ///< The new message is refused as `overloaded`.
  drop_oldest = 1,  ///< The oldest is dropped and counted, even if a worker has it.
};

/// A queue has one partition. Queues, streams and states share their names.
struct QueueOptions {
  /// Without `+` or `#`, as it is part of the dead-letter topic `$dead/NAME`.
  std::string name;
  /// Topic filters, at least one.
  std::vector<std::string> bindings{};
  /// A delivery that is neither settled nor extended in this time ends. At least 100 ms.
  Duration ack_timeout = std::chrono::seconds(30);
  /// After this many deliveries a message becomes a dead letter. Zero means never.
  std::uint32_t max_deliveries = 0;
  /// Counts all messages but dead letters. Zero means no limit.
  std::uint64_t max_messages = 0;
  WhenFull when_full = WhenFull::refuse;
  // The rest are as in `StreamOptions`.
  std::uint32_t replicas = 0;
  Duration receipt_window = std::chrono::minutes(2);
  std::uint32_t receipt_capacity = 100'000;
  std::uint64_t segment_bytes = std::uint64_t{16} << 20U;
};

/// What is absent stays as it is. A delivery keeps the timeout that it began with.
struct QueueUpdate {
  /// Replaces them all.
  std::optional<std::vector<std::string>> bindings{};
  std::optional<Duration> ack_timeout{};
  std::optional<std::uint32_t> max_deliveries{};
  std::optional<std::uint64_t> max_messages{};
  std::optional<WhenFull> when_full{};
  std::optional<std::uint32_t> replicas{};
};

struct QueueInfo {
  QueueOptions options;
  PartitionInfo partition;
};

/// Every message that the queue has ever stored is in exactly one of these.
struct QueueCounts {
  std::uint64_t ready = 0;
  /// With a worker.
  std::uint64_t leased = 0;
  /// Waiting out the delay of a negative acknowledgement.
  std::uint64_t delayed = 0;
  /// Dead letters that no stream or queue has yet.
  std::uint64_t parked = 0;
  // These have left.
  std::uint64_t acknowledged = 0;
  std::uint64_t dead_lettered = 0;
  std::uint64_t dropped = 0;
  std::uint64_t purged = 0;

  friend bool operator==(const QueueCounts&, const QueueCounts&) = default;
};

/// The offset and the two counts name a delivery.
struct Delivery : StoredMessage {
  /// Which try this is, from 1. In a peek it is how many tries the message has had so far.
  std::uint32_t deliveries = 0;
  /// Tells its queue from others, even of the same name. With zero, a worker takes it for its own.
  std::uint64_t queue = 0;
  /// How many earlier deliveries were given back untouched. `deliveries` leaves those out.
  std::uint32_t given_back = 0;
};

struct WorkerOptions {
  std::string queue;
  /// The most messages that the worker holds unsettled, from 1 to 10,000.
  std::uint32_t prefetch = 1;
};

/// One consumer of a queue, made by `Client::worker`. Any number of tasks may share it.
///
/// What it holds is delivered again when it is closed or destroyed, or loses its connection, and
/// has then had a try. Once its client is gone, its calls fail as `closed`.
class Worker {
 public:
  Worker(Worker&&) noexcept;
  Worker& operator=(Worker&&) noexcept;
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  /// Closes it without waiting.
  ~Worker();

  /// Leases the oldest available messages, as many as `count`, the prefetch and 64 MiB allow.
  /// It returns as soon as it has one, and none if the wait ended first.
  ///
  /// Messages below `from` that are waiting for another delivery come only if there is no other.
  /// So a worker can pass over those that have failed.
  Future<Result<std::vector<Delivery>>> take(std::uint32_t count = 1, Duration wait = {},
                                             Offset from = {});
  /// Ends the takes that are open as `aborted`, and gives back what they had leased.
  void cancel_takes();

  // These four fail as `superseded` if the message has been delivered again, is a dead letter or
  // has left the queue, and as `unknown_outcome` if they may or may not have taken effect.

  /// Once this has succeeded, the message never comes back.
  Future<Result<void>> ack(const Delivery& delivery);
  /// Ends the delivery. The message is available again after the delay.
  Future<Result<void>> nack(const Delivery& delivery, Duration delay = {});
  /// Ends a delivery on which no work was done, so that it does not count as a try. The message is
  /// available again at once, and any further reply to this delivery is `superseded`.
  Future<Result<void>> give_back(const Delivery& delivery);
  /// Begins the acknowledgement timeout afresh. Also `superseded` if the delivery has ended.
  Future<Result<void>> extend(const Delivery& delivery);

  /// Ends its takes as `closed`, and then its deliveries, after the calls made so far.
  Result<void> close();

 private:
  friend class Client;
  Worker(std::shared_ptr<detail::ClientCore> core, std::uint64_t id);

  std::shared_ptr<detail::ClientCore> core_;
  std::uint64_t id_;
};

}  // namespace weir
