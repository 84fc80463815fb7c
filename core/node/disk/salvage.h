#pragma once

#include <memory>
#include <string>
#include <vector>

#include "weir/io.h"

namespace weir::node {

struct Salvage {
  NodeId node;
  /// Each names a file. With none, nothing has been changed.
  std::vector<std::string> damage;
  /// Partitions, as NAMESPACE/NAME/INDEX: those that go on with what could be read, those that
  /// start empty, and those that the other nodes will rebuild.
  std::vector<std::string> kept;
  std::vector<std::string> emptied;
  std::vector<std::string> rebuilt;
};

/// Makes a stopped node's directory usable again after damage to its log or its checkpoints, and
/// gives up what that damage has cost. It goes on for as long as the result is kept, and may be run
/// again if it is interrupted.
[[nodiscard]] std::shared_ptr<void> salvage(Environment environment, Disk& disk,
                                            Completion<Salvage> done);

}  // namespace weir::node
