#pragma once

/// \file
/// Consumers, which are named positions in a stream that the broker keeps, and `Tracker`, which
/// reads for one without handlers (docs/tracking.md).

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "weir/future.h"
#include "weir/message.h"

namespace weir {

namespace detail {
class ClientCore;
}  // namespace detail

/// The header with a payload's type name. Any client may set this header and the next three.
inline constexpr std::string_view kTypeHeader = "weir-type";
/// The header that names the application instance that sent the message.
inline constexpr std::string_view kSourceHeader = "weir-source";
/// The header that names the application instance that the message is meant for.
inline constexpr std::string_view kTargetHeader = "weir-target";
/// The header with a request's id, on the request and on its results.
inline constexpr std::string_view kRequestHeader = "weir-request";
/// On what a handler sends: the place of the message that it was handling.
inline constexpr std::string_view kCauseHeader = "weir-cause";
/// Likewise the place of the first cause, which no handler had sent.
inline constexpr std::string_view kRootHeader = "weir-root";

/// Where a message is stored, such as `$event:17`, or `$event/2:17` beyond the first partition.
std::string place_of(std::string_view stream, const StoredMessage& stored);

/// The value of the first header with this name.
std::optional<std::string_view> header_of(const Message& message, std::string_view name);

/// The number of key segments: the ranges of key hashes by which a consumer's trackers share the
/// work. A consumer keeps a position for each. They have nothing to do with segment files.
inline constexpr std::uint32_t kSegments = 128;

/// The key segment of a routing key: the top seven bits of its XXH3-64.
std::uint32_t segment_of(std::string_view routing_key);
/// The key segment of a message, by its key, else its id, else its offset.
std::uint32_t segment_of(const StoredMessage& stored);

/// Identifies a claim. Later claims in a partition have higher numbers, and zero means no claim.
using ClaimEpoch = Number<struct ClaimEpochTag>;

/// The key segments from `first` up to, but not including, `end`, which one tracker has to itself.
struct Claim {
  ClaimEpoch epoch;
  /// Grows when the consumer is reset, or deleted and made again.
  std::uint64_t generation = 0;
  std::uint32_t first = 0;
  std::uint32_t end = 0;
  /// The position of each claimed segment: all its messages before that offset are done.
  std::vector<Offset> positions{};

  /// Whether the claim includes this key segment.
  [[nodiscard]] bool holds(std::uint32_t segment) const {
    return segment >= first && segment < end;
  }
};

/// The settings of a tracker, for `Client::tracker`.
struct TrackerOptions {
  std::string stream;
  std::string consumer;
  std::uint32_t partition = 0;
  /// Where a new consumer starts. Absent means the end. It never moves a stored position.
  std::optional<Offset> min_index{};
  /// The tracker stops before this offset.
  std::optional<Offset> max_index_exclusive{};
  /// The most messages in a batch.
  std::uint32_t max_fetch_size = 1024;
  /// The most payload bytes in a batch. The first message always passes.
  std::size_t max_fetch_bytes = std::size_t{100} << 20U;
  /// Delivers only messages whose whole `kTypeHeader` matches this RE2 expression. Empty means all.
  std::string type_filter{};
  /// Delivers only messages with this `kTargetHeader`, or with none.
  std::optional<std::string> target{};
  /// The longest-serving tracker claims every segment. The setting of the tracker that joined last
  /// holds for the whole consumer.
  bool single_tracker = false;
  /// Batches hold the messages of all segments, from the lowest of the claim's positions on.
  bool ignore_segment = false;
  /// The application that listings show as the consumer's owner.
  std::string application{};
};

/// What `Tracker::fetch` gives.
struct TrackedBatch {
  /// The tracker's current claim. Its epoch is zero while the tracker has no segments.
  Claim claim;
  std::vector<StoredMessage> messages{};
  /// The position to store once the messages are done. It covers those that were filtered out.
  Offset next{};
  /// How many offsets before the batch retention had removed unread.
  std::uint64_t missed = 0;
  /// The tracker has reached `max_index_exclusive`.
  bool finished = false;
  /// How many partitions the stream has. A fetch ends early when some have been added.
  std::uint32_t partitions = 0;
};

/// One reader of a consumer in one partition. `Client::tracker` makes one, and one task uses it at
/// a time.
///
/// The broker splits the key segments evenly among a consumer's trackers. It takes a claim away
/// only at the tracker's next fetch, or when the tracker is closed, loses its connection, or falls
/// silent.
class Tracker {
 public:
  Tracker(Tracker&&) noexcept;
  Tracker& operator=(Tracker&&) noexcept;
  Tracker(const Tracker&) = delete;
  Tracker& operator=(const Tracker&) = delete;
  /// Closes the tracker without waiting.
  ~Tracker();

  /// Tells the broker that the last batch is finished, and gets the next. Returns as soon as there
  /// is progress, or the wait is over.
  ///
  /// The batch starts where the last one ended or, under a new claim, at the stored positions. With
  /// `from` it starts there instead.
  Future<Result<TrackedBatch>> fetch(Duration wait = {}, std::optional<Offset> from = std::nullopt);
  /// Moves the positions of the claim's segments forward to `position`, and none back. Fails as
  /// `superseded` if the claim has ended.
  Future<Result<void>> store(ClaimEpoch claim, Offset position);
  /// Does `Client::reset_consumer` for this partition. Fails as `superseded` if the claim has
  /// ended.
  Future<Result<void>> reset(ClaimEpoch claim, Offset position);
  /// Makes the next fetch start from the stored positions.
  void rewind();
  /// Ends a fetch in progress as `closed`, and passes the claimed segments to the other trackers.
  /// Any task may call it.
  Result<void> close();

 private:
  friend class Client;
  Tracker(std::shared_ptr<detail::ClientCore> core, std::uint64_t id);

  std::shared_ptr<detail::ClientCore> core_;
  std::uint64_t id_;
};

/// The positions and trackers of a consumer in one partition.
struct ConsumerInfo {
  std::string name;
  std::uint32_t partition = 0;
  std::string application;
  std::uint64_t generation = 0;
  /// The position of each key segment.
  std::vector<Offset> positions;
  /// The number of stored messages from the lowest position on.
  std::uint64_t lag = 0;
  /// Each tracker's claim, without its positions.
  std::vector<Claim> claims;
};

/// The earliest message that a partition keeps, or the next to come.
enum class Edge : std::uint8_t { start, end };
/// Where `Client::reset_consumer` moves a consumer. A time means the first message from then on.
using ResetPoint = std::variant<Edge, Offset, WallTime>;

}  // namespace weir
