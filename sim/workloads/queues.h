#pragma once

#include "sim/run/stage.h"

namespace weir::sim {

/// Takes messages, and replies to them as well or as badly as its plan says. It leaves its last
/// worker open, with whatever that holds.
Application::Job worker_task(Stage& stage, const TaskPlan& task);
/// Peeks, counts and purges.
Application::Job inspector_task(Stage& stage, const TaskPlan& task);

/// Waits until no queue has a delivery or a delay left, though their workers are still there.
void start_lease_watch(Stage& stage);

/// Has this client take and acknowledge everything in the queues of its namespace, and put their
/// last counts into the evidence.
void start_drain(Stage& stage, Application& client);

}  // namespace weir::sim
