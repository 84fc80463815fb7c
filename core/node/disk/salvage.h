#pragma once

#include <memory>
#include <string>
#include <vector>

#include "weir/io.h"

namespace weir::node {

struct Salvage {
  NodeId node;
  /// Each names a file, and for a table's file or a segment what is lost. With none, nothing has
  /// been changed.
  std::vector<std::string> damage;
  /// Partitions, as NAMESPACE/NAME/INDEX: those that go on with what could be read, those that
  /// start empty, and those that the other nodes will rebuild.
  std::vector<std::string> kept;
  std::vector<std::string> emptied;
  std::vector<std::string> rebuilt;
};

struct SalvageOptions {
  /// The operator knows that no other replica has a sound copy of a damaged file. A replica that
  /// then gives up rows or messages differs from the others, and serves only as a restore's source.
  bool no_other_copy = false;
};

/// Makes a stopped node's directory usable again after damage to its log, its checkpoints, its
/// table files or its segments, and gives up what that damage has cost. It goes on for as long as
/// the result is kept, and may be run again if it is interrupted.
[[nodiscard]] std::shared_ptr<void> salvage(Environment environment, Disk& disk,
                                            Completion<Salvage> done, SalvageOptions options = {});

}  // namespace weir::node
