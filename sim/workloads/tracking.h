#pragma once

// The tasks of plans that have consumers. The last three do nothing in other plans.

#include "sim/run/stage.h"

namespace weir::sim {

/// A `track`, `emit`, `request` or `oversee` task of this client.
Application::Job tracking_task(Stage& stage, Application& client, const TaskPlan& task);

/// Has the namespace's logs made, and fills in `Stage::logs`.
void start_log_creation(Stage& stage);
/// Ends once every consumer has reached the end of its log.
void start_catch_up(Stage& stage);
/// Reads the logs, and the registers that handlers write.
void start_tracking_audit(Stage& stage, Application& client);

}  // namespace weir::sim
