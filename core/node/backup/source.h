#pragma once

// What a restore reads: a backup, or a stopped node's directory.

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "core/node/backup/format.h"
#include "core/storage/volume.h"

namespace weir::backup {

/// One copy of a partition.
struct RecoveredReplica {
  storage::Snapshot snapshot;
  /// The log after the snapshot. A node's own disk does not say how much of it was committed.
  std::vector<storage::Entry> entries{};
  /// Of the replica that it was, unless it is from a backup.
  std::optional<GroupId> group{};
  /// A salvage has given up some of its records, rows or messages.
  bool distrusted = false;
  /// Its last epoch, and how far it has the log of that epoch's owner. As in an election, the
  /// greatest of a majority's has all that was committed.
  std::tuple<Epoch, Term, LogIndex> reach{};

  [[nodiscard]] std::string name_of(PartitionId partition, storage::FileId file) const {
    return group ? storage::file_name(*group, file) : file_name(partition, file);
  }
};

struct Source {
  /// Whether it is the directory of this member, and has all that the member stored for the group.
  [[nodiscard]] bool speaks_for(Member member, GroupId group) const {
    // A node makes a replica only after it has stored a catalog that names the group.
    return node == member && (groups.contains(group) || group >= catalog.next_group);
  }

  catalog::Catalog catalog;
  /// When it was begun, if it is a backup.
  std::optional<WallTime> taken{};
  std::multimap<PartitionId, RecoveredReplica> recovered_replicas{};
  /// Of a node's directory: whose it is, and the groups of its replicas.
  std::optional<Member> node{};
  std::set<GroupId> groups{};
  /// Likewise: where its log ended in each run, and how far it has seen the others' logs.
  Runs runs{};
  storage::Witnessed witnessed{};
};

/// Reads and checks all but the segments, and changes nothing. It fails the volume if the directory
/// is damaged, incomplete, or something else.
void read_source(storage::Volume& volume, std::function<void(Source)> done);

}  // namespace weir::backup
