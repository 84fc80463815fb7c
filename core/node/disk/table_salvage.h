#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/partition/shell.h"
#include "core/storage/volume.h"

namespace weir::node {

/// Checks one replica's table files, one at a time, and mends those that are damaged.
///
/// A file whose rows are all sound is made again under its own name. Any other gets a successor
/// under a new number, which counts only once the caller has stored the checkpoint. So an
/// interrupted salvage leaves the old table or the new one.
class TableSalvage {
 public:
  struct Outcome {
    /// For the operator. Each names a file.
    std::vector<std::string> damage;
    /// The checkpoint has been changed, and its table lacks rows.
    bool rows_dropped = false;
    /// A file has lost rows, and was left as it is.
    bool damage_left = false;
  };

  /// `sizes` has each file of the directory. `name` is the partition's. `sizes` and `replica` must
  /// outlive the salvage, and `done` is called later.
  TableSalvage(Tasks& tasks, storage::Volume& volume,
               const std::map<std::string, std::uint64_t>& sizes, storage::Checkpoint& replica,
               std::string name, bool may_drop_rows, std::function<void(Outcome)> done);

 private:
  void go_on();
  void read_next();
  void examine(storage::FileId file, const Bytes& contents);
  void store(const std::string& file, Bytes contents, Callback stored);

  Tasks& tasks_;
  storage::Volume& volume_;
  const std::map<std::string, std::uint64_t>& sizes_;
  storage::Checkpoint& replica_;
  std::string name_;
  bool may_drop_rows_;
  std::function<void(Outcome)> done_;
  std::optional<partition::SavedPartition> saved_;
  std::vector<storage::FileId> unread_;
  Outcome outcome_;
  Lifetime lifetime_;
};

}  // namespace weir::node
