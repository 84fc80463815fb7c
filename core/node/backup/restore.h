#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/node/backup/backup.h"

namespace weir::backup {

struct RestoreOptions {
  /// A backup, or a stopped node's directory.
  struct Origin {
    /// For messages.
    std::string name;
    Disk* disk = nullptr;
  };

  /// At least one, all of one cluster.
  std::vector<Origin> sources;
  /// With null, the sources are only checked.
  Disk* target = nullptr;
  NodeId node{1};
  /// A partition that no source has starts empty, rather than failing the restore.
  bool allow_empty = false;
  /// Likewise one that may lack acknowledged writes is taken as it is.
  bool allow_stale = false;
};

struct Restoration {
  /// The cluster is the sources'.
  Summary summary;
  /// When the latest backup among the sources was begun.
  std::optional<WallTime> taken{};
  /// As NAMESPACE/NAME/INDEX, the partitions that no source has.
  std::vector<std::string> empty{};
  /// The others that may lack acknowledged writes, and perhaps "the catalog": a majority of their
  /// replicas is not among the directories. None if all sources are backups.
  std::vector<std::string> stale{};
};

/// Makes an empty directory that of the only node of a new cluster. It has the sources' latest
/// catalog, and the furthest copy of each partition. The sources are not changed.
///
/// It goes on for as long as the result is kept. When it succeeds, all is durable.
[[nodiscard]] std::shared_ptr<void> restore(Environment environment, RestoreOptions options,
                                            Completion<Restoration> done);

}  // namespace weir::backup
