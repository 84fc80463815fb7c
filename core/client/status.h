#pragma once

#include "core/client/operations.h"
#include "weir/cluster.h"

namespace weir::client {

/// Asks every node what it holds, and joins the answers with the newest map that any of them has.
void gather_status(routing::Cluster& cluster, Operations& operations, Duration timeout,
                   Completion<ClusterStatus> done);

}  // namespace weir::client
