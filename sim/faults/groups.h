#pragma once

#include <vector>

#include "sim/faults/minority.h"

namespace weir::sim {

/// The members of every group that may exist or come to exist. `catalog` has the catalog's.
Minority::Groups groups_ever(const Stage& stage, const std::vector<NodeId>& catalog);
/// The same, once every handoff that is known to have begun has ended.
Minority::Groups groups_now(Stage& stage, const std::vector<NodeId>& catalog);

}  // namespace weir::sim
