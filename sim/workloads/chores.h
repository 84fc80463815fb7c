#pragma once

// The jobs around the workload. Each tries until it succeeds, so that a deadline can judge it.

#include "sim/run/stage.h"

namespace weir::sim {

/// Reads all that the partition holds, and retries until that succeeds.
Remains read_all(Session& session, const PartitionName& partition);

void start_creation(Stage& stage, const StatePlan& state);

/// Upgrades the state and retires its first version, if and when its plan says so.
void start_upgrade(Stage& stage, LiveState& state);

/// Has this client store a message in every partition of its namespace, and write every register.
/// Where that would be very many writes, the clients share them.
void start_closing_publishes(Stage& stage, std::size_t client);

/// Has this client read every partition and register of its namespace into the evidence. It also
/// asks for the receipts of some ids, from the run's first on.
void start_audit(Stage& stage, Application& client);

/// Has this client wait until retention has had its time, and then ask what is left.
void start_retention_watch(Stage& stage, Application& client);

}  // namespace weir::sim
