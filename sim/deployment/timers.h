#pragma once

// How a deployment's timers bear on its coming to rest.

#include <optional>
#include <string>

#include "sim/run/stage.h"

namespace weir::sim {

/// Makes the namespace's schedule, so that faults can aim at it. Gives its partition.
std::vector<PartitionInfo> open_schedule(Session& session);
std::vector<PendingTimer> pending_timers(Session& session);
/// How long it is until every node's clock has reached this time.
Duration time_until(Stage& stage, WallTime due);
/// Why timers still have work to do now, if they have.
std::optional<std::string> overdue_timers(Stage& stage, Client& client);
/// Sleeps until the last timer that does not recur is due. False if there is none.
bool sleep_through_timers(Stage& stage, Session& session);

}  // namespace weir::sim
