#pragma once

// The jobs of MQTT devices. Each does nothing in a plan that has none.

#include "sim/run/stage.h"

namespace weir::sim {

/// Makes the session store, and the devices' stream and queue.
void start_fleet_creation(Stage& stage);

Application::Job device_task(Stage& stage, Application& client, const TaskPlan& task);

/// Has each device finish its exchanges, and then get all that its session and its queue hold.
void start_fleet_drain(Stage& stage);

/// Has this client read the retained messages, and the stream once every will is in it.
void start_fleet_audit(Stage& stage, Application& client);

}  // namespace weir::sim
