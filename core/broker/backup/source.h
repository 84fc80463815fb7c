#pragma once

// What a restore reads: a backup, or a stopped node's directory.

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "core/broker/backup/format.h"
#include "core/storage/volume.h"

namespace weir::backup {

/// One copy of a partition.
struct Remnant {
  storage::Image image;
  /// The log after the image. A node's own disk does not say how much of it was committed.
  std::vector<storage::Entry> entries{};
  /// Of the replica that it was, unless it is from a backup.
  std::optional<GroupId> group{};
  /// Its last epoch, and how far it has the log of that epoch's owner. As in an election, the
  /// greatest of a majority's has all that was committed.
  std::tuple<Epoch, Term, LogIndex> reach{};

  [[nodiscard]] std::string name_of(PartitionId partition, storage::FileId file) const {
    return group ? storage::file_name(*group, file) : file_name(partition, file);
  }
};

struct Source {
  catalog::Catalog catalog;
  /// When it was begun, if it is a backup.
  std::optional<WallTime> taken{};
  std::multimap<PartitionId, Remnant> remnants{};
};

/// Reads and checks all but the segments, and changes nothing. It fails the volume if the directory
/// is damaged, incomplete, or something else.
void read_source(storage::Volume& volume, std::function<void(Source)> done);

}  // namespace weir::backup
