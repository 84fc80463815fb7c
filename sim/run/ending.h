#pragma once

// What a cluster must look like once it has been left in peace.

#include <map>
#include <string>
#include <vector>

#include "sim/run/stage.h"

namespace weir::sim {

/// What keeps the replicas from being whole and level with `goals`, which gains any group that it
/// lacks.
std::vector<std::string> unsettled(Stage& stage, std::map<GroupId, LogIndex>& goals);

/// Has this client ask for the status until it is settled and lists just the running nodes.
void start_status_watch(Stage& stage, Application& client);

/// Stops every node, and fails the run if `weir verify` would find fault with its directory.
void verify_directories(Stage& stage);

/// How long any stretch of work may take once no fault stands in its way,
Duration liveness_bound(const Plan& plan);
/// and how much longer because of the plan's timeouts, windows and retention.
Duration timers_of(const Plan& plan);

/// As `Stage::run_until`, for both spans together. The time for work comes last, so that a skip of
/// idle time cannot use it up.
bool wait_patiently(Stage& stage, const auto& done, Duration for_work, Duration for_timers) {
  if (stage.run_until(done, for_timers)) return true;
  Idleness& idleness = stage.world.idleness();
  idleness.suspended = true;
  const bool met = stage.run_until(done, for_work);
  idleness.suspended = false;
  return met;
}

/// How long the slowest node's scrub needs to see every file that is there now.
Duration scrub_time(Stage& stage);

}  // namespace weir::sim
