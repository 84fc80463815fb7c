#pragma once

#include "sim/run/stage.h"

namespace weir::sim {

/// Receives, and subscribes again whenever it has left or was dropped. It leaves its last
/// subscription open.
Application::Job subscriber_task(Stage& stage, const TaskPlan& task);

/// Once the cluster has recovered from the faults, every client joins a subscription group and
/// publishes to every topic. Every open subscription, however old, receives until nothing more
/// comes.
void start_last_round(Stage& stage);

}  // namespace weir::sim
