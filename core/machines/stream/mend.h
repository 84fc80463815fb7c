#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/machines/stream/message_log.h"

namespace weir::stream {

struct MendedSegment {
  struct Loss {
    Offset first;
    Offset end;
    friend bool operator==(const Loss&, const Loss&) = default;
  };

  std::string segment;
  std::string index;
  /// The position of the last indexed frame.
  std::uint64_t indexed = 0;
  /// In order, and with those of any earlier mending.
  std::vector<Loss> lost;
};

/// Keeps each sound batch of a segment at its position, and fills the rest with gaps. So the file
/// keeps its size, and each message its offset. `contents` has the size that the segment should.
MendedSegment mend_segment(const MessageLog::State& log, const MessageLog::Segment& segment,
                           const Bytes& contents);

}  // namespace weir::stream
