#pragma once

// The jobs that run a deployment. Each tries until it succeeds, so that a deadline can judge it.

#include <functional>
#include <optional>
#include <vector>

#include "sim/run/stage.h"
#include "sim/workloads/pace.h"

namespace weir::sim {

/// Creates the deployment's states, streams and queues, and returns their partitions.
std::vector<PartitionInfo> create_deployed(Stage& stage, Session& session);

/// The task of a workload for which `is_deployed` holds.
Application::Job deployed_task(Stage& stage, Application& client, const TaskPlan& task);

/// Calls `act` for each round that the task has left. `pace` must outlast the task's crashes.
void play_rounds(Stage& stage, Session& session, const TaskPlan& task, std::optional<Pace>& pace,
                 const std::function<void(std::uint64_t round)>& act);

/// Returns once every application has been started, and every device has subscribed.
void await_applications(Stage& stage, Session& session);

/// Returns once every consumer, worker and device has caught up, and none has done anything for a
/// second.
void await_rest(Stage& stage, Session& session);

/// Has the administrator run `await_rest`, and then check each invariant if `judge` is set.
void start_rest_watch(Stage& stage, bool judge);

}  // namespace weir::sim
