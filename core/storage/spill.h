#pragma once

// A replica that cannot be used takes no checkpoints, so its records would keep the shared log from
// ever dropping a file. They cannot be thrown away, since a later start may be able to use them. So
// they are *spilled* to a file of their own, which then counts as a checkpoint's next generation.

#include <map>

#include "core/storage/log_chain.h"

namespace weir::storage {

/// Gives each of these groups its records from the generation `follows` on.
void gather_records(const LogChain& chain, std::map<GroupId, SpilledRecords>& groups);

/// Spills the records of a replica that has been set aside while its node runs, if they come to
/// hold the log back. It reads only files that are closed.
class Spill {
 public:
  Spill(Volume& volume, Wal& wal, trace::Tracer tracer, GroupId group);

  void tick();

 private:
  void read_next(std::vector<FileInfo> unread, std::map<LogFileNumber, Bytes> contents);
  void write(std::map<LogFileNumber, Bytes> contents);

  Volume& volume_;
  Wal& wal_;
  trace::Tracer tracer_;
  GroupId group_;
  /// The last file that can hold a record of the group.
  LogFileNumber last_;
  /// It tries once the log has begun this file, and after a failure at the next roll.
  LogFileNumber next_try_;
  bool busy_ = false;
  Lifetime lifetime_;
};

}  // namespace weir::storage
