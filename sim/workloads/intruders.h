#pragma once

// Those who try to get into a cluster with users as one of its nodes: strangers, and former nodes
// with all that their disks held.

#include "sim/hosts/errand.h"

namespace weir::sim {

/// They dial the nodes until the faults end.
void start_intruders(Stage& stage, const std::shared_ptr<const std::uint64_t>& boots);

/// A stranger listens at the address of this node, which is down, and poses as it. Killing the
/// process ends that.
Process& squat(Stage& stage, Server& server);

}  // namespace weir::sim
