#include "core/machines/stream/mend.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "core/base/assert.h"

namespace weir::stream {
namespace {

/// Where a frame starts, or the segment ends.
struct Boundary {
  std::uint64_t position = 0;
  Offset offset;
  WallTime timestamp;
};

/// Whether gaps can fill the space between the two, if there is any.
bool can_bridge(const Boundary& from, const Boundary& to) {
  if (to.position <= from.position) return to.position == from.position && to.offset == from.offset;
  const std::uint64_t room = to.position - from.position;
  if (to.offset <= from.offset || to.offset - from.offset > room) return false;
  const wire::Batch gap{from.offset, static_cast<std::uint32_t>(to.offset - from.offset),
                        to.timestamp};
  return kFrameHeaderBytes + encode_string(gap).size() <= room;
}

class Mender {
 public:
  Mender(const MessageLog::State& log, const MessageLog::Segment& segment)
      : salt_(salt_of(log.partition, segment.first)),
        interval_(index_interval(log.segment_bytes)),
        next_{storage::kPreambleBytes, segment.first, {}},
        end_{storage::kPreambleBytes + segment.bytes, segment.end, segment.newest} {}

  MendedSegment mend(const Bytes& contents) && {
    WEIR_ASSERT(contents.size() == end_.position && can_bridge(next_, end_));
    mended_.segment.reserve(contents.size());
    // After damage, any byte may start the next sound frame.
    for (std::uint64_t at = next_.position; at + kFrameHeaderBytes <= end_.position;) {
      const std::size_t size = frame_size(contents.view().substr(at));
      const bool kept = size <= end_.position - at && keep(contents.slice(at, size), at);
      at += kept ? size : 1;
    }
    bridge_to(end_);
    WEIR_ASSERT(mended_.segment.size() == contents.size());
    return std::move(mended_);
  }

 private:
  bool keep(const Bytes& frame, std::uint64_t position) {
    // The checksum comes last, since it alone takes time by the frame's size.
    const std::optional<wire::Batch> batch = decode_batch(frame);
    if (!batch) return false;
    const Boundary start{position, batch->first, batch->timestamp};
    const Boundary after{position + frame.size(), batch->first + batch->count, {}};
    if (!can_bridge(next_, start) || !can_bridge(after, end_) ||
        !passes_checksum(frame, salt_, position)) {
      return false;
    }
    bridge_to(start);
    mended_.segment.append(frame.view());
    note(*batch);
    return true;
  }

  /// A reader gets a gap whole, so a long one is split. Each has the later timestamp, so that a
  /// search by time does not skip what may have been wanted.
  void bridge_to(const Boundary& to) {
    for (std::uint64_t gaps = std::min(
             to.offset - next_.offset,
             std::max<std::uint64_t>((to.position - next_.position) / kIndexIntervalBytes, 1));
         gaps > 0; --gaps) {
      const wire::Batch gap{next_.offset,
                            static_cast<std::uint32_t>((to.offset - next_.offset) / gaps),
                            to.timestamp};
      append_batch(mended_.segment, gap, salt_, next_.position,
                   (to.position - next_.position) / gaps);
      note(gap);
    }
  }

  /// Moves past the frame that has just been appended.
  void note(const wire::Batch& batch) {
    if (next_.position - mended_.indexed >= interval_) {
      append_index_entry(mended_.index, {batch.first, batch.timestamp, next_.position}, salt_);
      mended_.indexed = next_.position;
    }
    next_ = {mended_.segment.size(), batch.first + batch.count, {}};
    if (!is_gap(batch)) return;
    std::vector<MendedSegment::Loss>& lost = mended_.lost;
    if (lost.empty() || lost.back().end != batch.first) lost.push_back({batch.first, {}});
    lost.back().end = next_.offset;
  }

  SegmentSalt salt_;
  std::uint64_t interval_;
  Boundary next_;
  Boundary end_;
  MendedSegment mended_{storage::preamble(storage::kSegmentFormat),
                        storage::preamble(storage::kIndexFormat),
                        storage::kPreambleBytes,
                        {}};
};

}  // namespace

MendedSegment mend_segment(const MessageLog::State& log, const MessageLog::Segment& segment,
                           const Bytes& contents) {
  return Mender(log, segment).mend(contents);
}

}  // namespace weir::stream
