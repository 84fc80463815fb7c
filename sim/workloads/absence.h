#pragma once

#include <vector>

#include "sim/run/stage.h"

namespace weir::sim {

/// While these nodes stay down, an operator checks that the cluster does not call itself settled,
/// places nothing on them that it could place elsewhere and, if the plan replaces nodes, moves
/// their replicas away. False if the plan leaves nothing to check.
bool start_absence_watch(Stage& stage, const std::vector<NodeId>& down);

}  // namespace weir::sim
