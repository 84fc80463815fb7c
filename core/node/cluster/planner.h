#pragma once

// What the cluster does by itself: enrolling nodes, emptying those that drain, rebuilding replicas
// that are lost or whose node stays down, and evening out the load after a node has been added.

#include <vector>

#include "core/machines/catalog/machine.h"
#include "core/node/cluster/peers.h"

namespace weir::node {

/// The nodes, as the one that leads the catalog sees them.
struct ClusterView {
  const Peers& peers;
  const Condition& own;
  Duration replace_after;

  /// Null unless the member's node runs, with that data directory.
  [[nodiscard]] const Condition* condition_of(Member member) const;
  [[nodiscard]] bool gone(NodeId node) const { return peers.silence(node) >= replace_after; }
  /// Whether a node has a lost replica, or is gone.
  [[nodiscard]] bool has_casualties(const catalog::Catalog& catalog) const;
  [[nodiscard]] catalog::Absence absence(const catalog::Catalog& catalog) const;
};

/// The next steps. They are only proposals: the catalog ignores those that are out of date.
std::vector<catalog::ControllerCommand> plan(const catalog::Catalog& catalog,
                                             const ClusterView& cluster_view);
/// All that `plan` gives while the catalog is `at_rest`, no node is gone and no replica is lost.
std::vector<catalog::ControllerCommand> enrolments(const catalog::Catalog& catalog,
                                                   const ClusterView& cluster_view);

}  // namespace weir::node
