#pragma once

// The jobs that run a deployment. Each tries until it succeeds, so that a deadline can judge it.

#include <vector>

#include "sim/run/stage.h"

namespace weir::sim {

/// Creates the deployment's states, streams and queues, and returns their partitions.
std::vector<PartitionInfo> create_deployed(Stage& stage, Session& session);

/// The task of the workloads `instance` and `custom`.
Application::Job deployed_task(Stage& stage, Application& client, const TaskPlan& task);

/// Returns once every application has been started.
void await_applications(Stage& stage, Session& session);

/// Returns once every consumer has caught up, and no handler has done anything for a second.
void await_rest(Stage& stage, Session& session);

/// Has the administrator run `await_rest`, and then check each invariant if `judge` is set.
void start_rest_watch(Stage& stage, bool judge);

}  // namespace weir::sim
