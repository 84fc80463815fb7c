#pragma once

// The commands and queries of a stream's consumers. A command is `kConsumerMark` and a run of
// `TrackingStep`, and its result is the run of their results.

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "core/base/archive.h"
#include "core/base/ids.h"
#include "weir/tracker.h"

namespace weir {

void serialize(auto& archive, Claim& claim) {
  archive(claim.epoch, claim.generation, claim.first, claim.end, claim.positions);
}

void serialize(auto& archive, ConsumerInfo& info) {
  archive(info.name, info.application, info.generation, info.positions, info.lag, info.claims);
}

}  // namespace weir

namespace weir::wire {

/// The streams that applications track, in the order of `weir::Log`. Each is bound to its own name,
/// and these are the only topics starting with $ that a client may publish to.
inline constexpr std::array<std::string_view, 5> kLogNames{"$command", "$query", "$event",
                                                           "$result", "$error"};

/// On a request that has an id, and on its results: the first result is kept, under the key that
/// `kept_result_key` gives. Its value means nothing.
inline constexpr std::string_view kKeepHeader = "weir-keep";

/// With the request's place, since an id that has expired may be used again.
inline std::string kept_result_key(std::uint32_t partition, Offset offset, std::string_view id) {
  return fmt::format("{}/{}/{}", partition, offset, id);
}

/// The type of a message that asks one handler to try a failed message again. It is a copy of that
/// message with these four headers more.
inline constexpr std::string_view kRetryType = "weir.Retry";
inline constexpr std::string_view kRetryTypeHeader = "weir-retry-type";
inline constexpr std::string_view kRetryConsumerHeader = "weir-retry-consumer";
inline constexpr std::string_view kRetryHandlerHeader = "weir-retry-handler";
inline constexpr std::string_view kRetryKeyHeader = "weir-retry-key";

inline std::uint32_t segment_of(std::optional<std::string_view> key,
                                std::optional<std::string_view> id, Offset offset) {
  // The top bits, since the partition is chosen by the remainder.
  constexpr unsigned kShift = 57;
  const std::uint64_t hashed = key ? hash(*key) : id ? hash(*id) : mix(0, offset.value);
  return static_cast<std::uint32_t>(hashed >> kShift);
}

/// The result of a step.
template <class T>
using Stepped = std::variant<T, Error>;

/// Adds a tracker to the consumer, or says that the tracker is between batches. The tracker gives
/// up a claim that is not its share, and gets its share if that is free. The result is its `Claim`.
struct Join {
  std::string consumer;
  LeaseOwnerId lease_owner;
  std::optional<Offset> start;
  bool single = false;
  std::string application;
  void serialize(auto& archive) { archive(consumer, lease_owner, start, single, application); }
};

// The results of the rest are `std::monostate`.

struct StorePosition {
  std::string consumer;
  ClaimEpoch claim;
  Offset position;
  void serialize(auto& archive) { archive(consumer, claim, position); }
};

struct ResetConsumer {
  std::string consumer;
  /// Absent if an administrator resets the consumer.
  std::optional<ClaimEpoch> claim;
  /// Absent means the end.
  std::optional<Offset> position;
  void serialize(auto& archive) { archive(consumer, claim, position); }
};

struct DeleteConsumer {
  std::string consumer;
  void serialize(auto& archive) { archive(consumer); }
};

struct Resign {
  LeaseOwnerId lease_owner;
  void serialize(auto& archive) { archive(lease_owner); }
};

/// The result is `bytes`. Sent as an effect, the step so keeps them in that effect's receipt.
struct Remember {
  std::string bytes;
  void serialize(auto& archive) { archive(bytes); }
};

inline constexpr std::size_t kMaxRememberedBytes = std::size_t{128} << 10U;

/// Deletes the messages before an offset, or else all. The result is the earliest `Offset`.
struct Trim {
  std::optional<Offset> before;
  void serialize(auto& archive) { archive(before); }
};

using TrackingStep =
    std::variant<Join, StorePosition, ResetConsumer, DeleteConsumer, Resign, Remember, Trim>;

/// A fetch through filters. Its answer is `Scanned`.
struct Scan {
  /// Identifies a tracker, whose scan ends early when it should join again.
  struct Membership {
    std::string consumer;
    LeaseOwnerId lease_owner;
    ClaimEpoch claim;
    void serialize(auto& archive) { archive(consumer, lease_owner, claim); }
  };

  Offset from;
  std::optional<Offset> until{};
  std::uint32_t max_messages = 1024;
  std::uint64_t max_bytes = std::uint64_t{1} << 20U;
  std::uint32_t first_segment = 0;
  std::uint32_t end_segment = kSegments;
  std::string type_filter{};
  std::optional<std::string> target{};
  std::optional<Membership> membership{};
  /// Unless zero, the scan ends early if the stream has more partitions than this.
  std::uint32_t partitions = 0;
  void serialize(auto& archive) {
    archive(from, until, max_messages, max_bytes, first_segment, end_segment, type_filter, target,
            membership, partitions);
  }
};

/// Items in the order of their names, and the name at which the next page begins. A page may be
/// short or empty though more follows. As a pair, it decodes as a plain list too.
template <class Item>
using Paged = std::pair<std::vector<Item>, std::optional<std::string>>;

inline constexpr std::uint32_t kMaxConsumersInAPage = 4096;

/// Its answer is `Paged<ConsumerInfo>`. If a consumer is named `from`, the page has it.
struct GetConsumers {
  std::string from{};
  std::uint32_t limit = kMaxConsumersInAPage;
  void serialize(auto& archive) { archive(from, limit); }
};

}  // namespace weir::wire
