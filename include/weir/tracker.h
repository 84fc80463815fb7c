#pragma once

// Consumers: named positions in a stream, kept by the broker and shared among trackers.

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

/// The headers that tracking gives a meaning. Any client may set them.
inline constexpr std::string_view kTypeHeader = "weir-type";
/// The instance that sent the message, and the one that it is aimed at.
inline constexpr std::string_view kSourceHeader = "weir-source";
inline constexpr std::string_view kTargetHeader = "weir-target";
/// Of a request, and of its results.
inline constexpr std::string_view kRequestHeader = "weir-request";

/// The value of the first header with this name.
std::optional<std::string_view> header_of(const Message& message, std::string_view name);

/// A consumer keeps a position for each segment. These are not the files of that name.
inline constexpr std::uint32_t kSegments = 128;

/// The top seven bits of the key's XXH3-64.
std::uint32_t segment_of(std::string_view routing_key);
/// By its key, else its id, else its offset.
std::uint32_t segment_of(const StoredMessage& stored);

/// Later claims in a partition have higher numbers. Zero is none.
using ClaimEpoch = Number<struct ClaimEpochTag>;

/// The segments from `first` up to `end`, which one tracker has to itself.
struct Claim {
  ClaimEpoch epoch;
  /// Grows when the consumer is reset, or deleted and made again.
  std::uint64_t generation = 0;
  std::uint32_t first = 0;
  std::uint32_t end = 0;
  /// For each of those segments: everything before this offset is done.
  std::vector<Offset> positions{};

  [[nodiscard]] bool holds(std::uint32_t segment) const {
    return segment >= first && segment < end;
  }
};

struct TrackerOptions {
  std::string stream;
  std::string consumer;
  std::uint32_t partition = 0;
  /// Where a new consumer starts. Absent means the end. It never moves a stored position.
  std::optional<Offset> min_index{};
  std::optional<Offset> max_index_exclusive{};
  std::uint32_t max_fetch_size = 1024;
  /// Of payloads. The first message always passes.
  std::size_t max_fetch_bytes = std::size_t{100} << 20U;
  /// An RE2 expression for the whole of `kTypeHeader`. Empty lets everything pass.
  std::string type_filter{};
  /// Only messages with this `kTargetHeader`, or with none.
  std::optional<std::string> target{};
  /// The longest-serving tracker has every segment. The latest to join decides for the consumer.
  bool single_tracker = false;
  /// Batches hold the messages of all segments, from the lowest of the claim's positions on.
  bool ignore_segment = false;
  /// Whose consumer it is, for listings.
  std::string application{};
};

struct TrackedBatch {
  /// As it is now. Its epoch is zero while the tracker has no segments.
  Claim claim;
  std::vector<StoredMessage> messages{};
  /// The position to store once the messages are done. It covers those that were filtered out.
  Offset next{};
  /// How many offsets before the batch retention had removed unread.
  std::uint64_t missed = 0;
  /// It has reached `max_index_exclusive`.
  bool finished = false;
};

/// One worker of a consumer in one partition, made by `Client::tracker`. One task uses it at a
/// time.
///
/// The broker splits the segments evenly among a consumer's trackers. It takes a tracker's claim
/// only at its next fetch, or when it is closed, loses its connection, or falls silent.
class Tracker {
 public:
  Tracker(Tracker&&) noexcept;
  Tracker& operator=(Tracker&&) noexcept;
  Tracker(const Tracker&) = delete;
  Tracker& operator=(const Tracker&) = delete;
  /// Closes it without waiting.
  ~Tracker();

  /// Says that the last batch is over, and gets the next: from where that one ended, or under a new
  /// claim from the stored positions. It returns as soon as there is progress, or the wait is over.
  /// With `from` it starts there instead, whatever the positions are.
  Future<Result<TrackedBatch>> fetch(Duration wait = {}, std::optional<Offset> from = std::nullopt);
  /// Moves the positions of the claim's segments forward to `position`, and none back. Fails as
  /// `superseded` if the claim has ended.
  Future<Result<void>> store(ClaimEpoch claim, Offset position);
  /// As `Client::reset_consumer`, for this partition, and likewise only under a live claim.
  Future<Result<void>> reset(ClaimEpoch claim, Offset position);
  /// Makes the next fetch start from the stored positions.
  void rewind();
  /// Ends its fetch as `closed`, and gives its segments to the others. Any task may call it.
  Result<void> close();

 private:
  friend class Client;
  Tracker(std::shared_ptr<detail::ClientCore> core, std::uint64_t id);

  std::shared_ptr<detail::ClientCore> core_;
  std::uint64_t id_;
};

/// A consumer in one partition.
struct ConsumerInfo {
  std::string name;
  std::uint32_t partition = 0;
  std::string application;
  std::uint64_t generation = 0;
  /// One for each segment.
  std::vector<Offset> positions;
  /// The stored messages from the lowest position on.
  std::uint64_t lag = 0;
  /// One for each tracker, without positions.
  std::vector<Claim> claims;
};

enum class Edge : std::uint8_t { start, end };
/// A time stands for the first message that is as recent.
using ResetPoint = std::variant<Edge, Offset, WallTime>;

}  // namespace weir
