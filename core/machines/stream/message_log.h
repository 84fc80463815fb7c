#pragma once

#include <cstdint>
#include <deque>
#include <limits>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "core/base/trace.h"
#include "core/machines/stream/segments.h"
#include "core/partition/machine.h"
#include "core/storage/file_set.h"

namespace weir::stream {

/// Checks that `run` is one or more messages that a client may publish.
Result<void> check_run(const Bytes& run, std::size_t max_message_bytes);

/// Bounds on the `wire::StampedView::timestamp` of some messages, in milliseconds.
struct Stamps {
  std::int64_t latest = 0;
  /// The most by which one is ahead of the time when it was stored. It may be negative.
  std::int64_t lead = 0;
  void serialize(auto& archive) { archive(latest, lead); }
};

/// The messages of a stream's or a queue's partition. The messages are in segment files, and this
/// class keeps only the list of those files.
class MessageLog {
 public:
  struct Segment {
    Offset first;
    Offset end;
    std::uint64_t bytes = 0;
    WallTime newest;
    /// When its first and its last message came.
    PartitionTime opened;
    PartitionTime written;
    /// Only a stream keeps these, and version 1 did not.
    std::optional<Stamps> stamps{};

    /// Where none were kept, no producer's clock is taken to have been over a minute ahead.
    [[nodiscard]] Stamps stamps_or_guess() const;
    void serialize(auto& archive) { archive(first, end, bytes, newest, opened, written, stamps); }
  };

  struct State {
    PartitionId partition;
    /// The partition's name in error messages.
    std::string label;
    std::uint64_t segment_bytes = 0;
    Offset next{};
    WallTime newest{};
    /// In the order of their offsets. Any segment may have been dropped, even the last.
    std::deque<Segment> segments{};
    /// The position of the last segment's last indexed frame.
    std::uint64_t indexed = 0;
    Digest digest{};
    void serialize(auto& archive) {
      archive(partition, label, segment_bytes, next, newest, segments, indexed, digest);
    }
  };

  MessageLog(State state, storage::FileSet& files, trace::Tracer tracer);

  /// Returns the first message's offset. With `close`, the messages begin a new segment.
  Offset append(const Bytes& run, WallTime stamp, PartitionTime now, bool close = false,
                std::optional<Stamps> stamps = std::nullopt);
  /// What `append` would write, if each segment were closed once it has `closed_at` bytes.
  [[nodiscard]] partition::Forecast forecast(
      std::uint64_t closed_at = std::numeric_limits<std::uint64_t>::max()) const;
  void drop(Offset segment);
  /// Null if the offset is not stored.
  [[nodiscard]] const Segment* find(Offset offset) const;
  void read(const Segment& segment, std::variant<Offset, WallTime> from, std::uint64_t max_bytes,
            Completion<std::vector<wire::Batch>> done) const;

  [[nodiscard]] const State& state() const { return state_; }
  [[nodiscard]] const std::deque<Segment>& segments() const { return state_.segments; }
  [[nodiscard]] Offset next() const { return state_.next; }
  /// No message that is still stored is older.
  [[nodiscard]] PartitionTime kept_since() const {
    return segments().empty() ? PartitionTime::max() : segments().front().opened;
  }
  /// The size of all segment files together.
  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }

 private:
  /// Whether the next message would follow those of the last segment.
  [[nodiscard]] bool continues() const {
    return !segments().empty() && segments().back().end == state_.next;
  }
  void roll(PartitionTime now);

  State state_;
  storage::FileSet& files_;
  trace::Tracer tracer_;
  std::uint64_t bytes_ = 0;
  std::shared_ptr<Bookmarks> bookmarks_ = std::make_shared<Bookmarks>();
};

}  // namespace weir::stream
