#pragma once

// A stream's files. A segment is a run of frames, each one `wire::Batch`. Its index lists some of
// those frames, so that a read need not start at the segment's beginning.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/storage/formats.h"
#include "core/storage/volume.h"
#include "core/wire/stream.h"

namespace weir::stream {

/// At most this many bytes of a segment lie between two indexed frames, beside one frame.
inline constexpr std::uint64_t kIndexIntervalBytes = std::uint64_t{32} << 10U;

struct IndexEntry {
  Offset first;
  WallTime timestamp;
  std::uint64_t position = 0;
};

/// Tells one segment from every other, so that bytes that were written to the wrong file or place
/// fail their checksum. It is the same on every replica.
using SegmentSalt = Number<struct SegmentSaltTag>;

inline SegmentSalt salt_of(PartitionId partition, Offset segment) {
  return SegmentSalt(mix(partition.value, segment.value));
}

inline storage::FileId segment_file(Offset first) {
  return {first.value, storage::FileKind::segment};
}
inline storage::FileId index_file(Offset first) { return {first.value, storage::FileKind::index}; }

/// A gap stands for messages that a salvage has given up. Zeros pad its frame to their size.
inline bool is_gap(const wire::Batch& batch) { return batch.messages.empty(); }
/// What a reader gets in place of each of those. The header is for Kafka's, who see no topic.
inline Bytes lost_message() {
  return encode(Message{.topic = "$lost", .payload = "", .headers = {{"weir-lost", "1"}}});
}

/// The frame's checksum is combined with its salt and its position. Only a gap is given a `size`.
void append_batch(std::string& tail, const wire::Batch& batch, SegmentSalt salt,
                  std::uint64_t position, std::size_t size = 0);
[[nodiscard]] bool passes_checksum(const Bytes& frame, SegmentSalt salt, std::uint64_t position);
/// Does not look at the checksum.
std::optional<wire::Batch> decode_batch(const Bytes& frame);
void append_index_entry(std::string& index, const IndexEntry& entry, SegmentSalt salt);

/// The least distance in bytes from one indexed frame to the next.
inline std::uint64_t index_interval(std::uint64_t segment_bytes) {
  return std::min(kIndexIntervalBytes, segment_bytes / 4);
}

struct IndexSource {
  std::string segment_name;
  SegmentSalt salt;
  std::uint64_t interval = 0;
  /// The size of the index to be made.
  std::uint64_t size = 0;
};

/// Makes an index again. Fails if its segment is damaged.
void make_index(storage::Volume& volume, IndexSource source, Completion<Bytes> done);

/// Where some batches start, so that a reader that goes on from its last read skips the index.
class Bookmarks {
 public:
  struct Mark {
    Offset first;
    Offset segment;
    std::uint64_t position = 0;
  };

  void add(Mark mark);
  [[nodiscard]] std::optional<std::uint64_t> find(Offset first, Offset segment) const;

 private:
  std::deque<Mark> marks_;
};

/// One read from one segment. The read holds all that it needs, so it may outlive its replica.
struct SegmentRead {
  Offset segment;
  SegmentSalt salt;
  std::string segment_name;
  std::uint64_t segment_size = 0;
  std::string index_name;
  std::uint64_t index_size = 0;
  /// The read starts at the batch that holds this offset, or at the first that is this recent. The
  /// segment has such a batch.
  std::variant<Offset, WallTime> from;
  std::uint64_t max_bytes = 0;
  std::shared_ptr<Bookmarks> bookmarks;
};

/// Gives at least one batch. Each has passed its checksum.
void read_segment(storage::Volume& volume, SegmentRead read,
                  Completion<std::vector<wire::Batch>> done);

}  // namespace weir::stream
