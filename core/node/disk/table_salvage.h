#pragma once

#include <optional>
#include <vector>

#include "core/node/disk/mending.h"
#include "core/partition/shell.h"

namespace weir::node {

/// Checks one replica's table files, one at a time, and mends those that are damaged.
///
/// A file whose rows are all sound is made again under its own name. Any other gets a successor
/// under a new number, which counts only once the caller has stored the checkpoint. So an
/// interrupted salvage leaves the old table or the new one.
class TableSalvage {
 public:
  /// `mending` must outlive the salvage, and `done` is called later.
  TableSalvage(Mending& mending, Callback done);

 private:
  void go_on();
  void read_next();
  void examine(storage::FileId file, const Bytes& contents);

  Mending& mending_;
  storage::Checkpoint& replica_;
  Callback done_;
  std::optional<partition::SavedPartition> saved_;
  std::vector<storage::FileId> unread_;
  Lifetime lifetime_;
};

}  // namespace weir::node
