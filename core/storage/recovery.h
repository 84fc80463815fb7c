#pragma once

#include <functional>
#include <map>
#include <set>
#include <vector>

#include "core/storage/wal.h"

namespace weir::storage {

struct Recovered {
  /// Each replica's checkpoint, with the log's later records applied to it.
  std::map<GroupId, Checkpoint> replicas;
  /// The replicas whose checkpoint is damaged, missing or too old, or whose sideloaded bytes are
  /// damaged. Nothing of theirs is removed.
  std::map<GroupId, Error> lost;
  /// In a salvage, the replicas whose entries end early, at damage to sideloaded bytes.
  std::map<GroupId, Error> cut_short;
  /// The replicas whose checkpoint has been written again, with all their entries.
  std::set<GroupId> folded;
  /// Segments and indexes that are missing or cut short.
  std::map<GroupId, std::set<FileId>> incomplete;
  /// Damage to the log that cost no record. A salvage lists the damage that did.
  std::vector<Error> damage;
  LogState log;
  std::uint64_t files_read = 0;
  std::uint64_t bytes_read = 0;
};

enum class Recovering : std::uint8_t {
  to_serve,
  to_inspect,  ///< Only reads.
  to_salvage,  ///< Only reads, and takes what it can of a damaged log.
};

/// Reads the checkpoints and the log, drops a torn tail, and clears away what no checkpoint covers.
/// If the log may have lost a synced record, it fails the volume and changes no file.
///
/// `files` were listed after a sync of the directory. What is left of `retired` groups is removed.
void recover(Volume& volume, trace::Tracer tracer, Salt salt, std::vector<FileInfo> files,
             const std::function<bool(GroupId)>& retired, std::function<void(Recovered)> done,
             Recovering mode = Recovering::to_serve);

}  // namespace weir::storage
