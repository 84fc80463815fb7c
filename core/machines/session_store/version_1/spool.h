#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "core/machines/stream/message_log.h"

namespace weir::session_store::version_1 {

/// The messages that backlogs refer to. Each is stored once, however many sessions it is for, and
/// a segment goes when none of its messages is wanted.
class Spool {
 public:
  Spool(stream::MessageLog::State state, storage::FileSet& files, trace::Tracer tracer)
      : log_(std::move(state), files, tracer) {}

  /// The two stamps of the entry being applied.
  void set_time(PartitionTime now, WallTime wall) {
    now_ = now;
    wall_ = wall;
  }
  /// The record is stored by the next `flush`, or sooner.
  Offset add(std::string_view record);
  void hold(Offset offset);
  void release(Offset offset);
  /// Stores what has been added, and drops the segments that nothing holds.
  void flush();

  [[nodiscard]] const stream::MessageLog& log() const { return log_; }

 private:
  void store();

  stream::MessageLog log_;
  PartitionTime now_;
  WallTime wall_;
  std::string added_;
  std::uint64_t added_count_ = 0;
  std::uint64_t added_holds_ = 0;
  /// How many backlog items refer to each segment, by its first offset. No count is zero.
  std::map<Offset, std::uint64_t> holds_;
};

}  // namespace weir::session_store::version_1
