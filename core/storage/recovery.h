#pragma once

#include <functional>
#include <map>
#include <vector>

#include "core/storage/wal.h"

namespace weir::storage {

struct Recovered {
  /// Each replica's checkpoint, with the log's later records applied to it.
  std::map<GroupId, Checkpoint> replicas;
  LogState log;
  std::uint64_t files_read = 0;
  std::uint64_t bytes_read = 0;
};

enum class Recovering : std::uint8_t { to_serve, to_inspect };

/// Reads the checkpoints and the log, drops a torn tail, and clears away what no checkpoint covers.
/// Everything that it returns is durable. On damage it fails the volume and changes no file.
///
/// `files` were listed after a sync of the directory. What is left of `retired` groups is removed.
/// An inspection only reads.
void recover(Volume& volume, trace::Tracer tracer, Salt salt, std::vector<FileInfo> files,
             const std::function<bool(GroupId)>& retired, std::function<void(Recovered)> done,
             Recovering mode = Recovering::to_serve);

}  // namespace weir::storage
