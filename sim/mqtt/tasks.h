#pragma once

// The jobs of MQTT devices. Each does nothing in a plan that has none.

#include "sim/run/stage.h"

namespace weir::sim {

/// Makes the session store, and the devices' stream and queue.
void start_fleet_creation(Stage& stage);

Application::Job device_task(Stage& stage, Application& client, const TaskPlan& task);

/// Has each living device finish its exchanges, and then get all that its session, its groups and
/// its queue hold, and a message of QoS 0 from another device.
void start_fleet_drain(Stage& stage);

/// Enters in the evidence how far the nodes' wall clocks have strayed so far.
void record_clock_spread(Stage& stage);

/// Has this client read the retained messages, and the stream once every will is in it.
void start_fleet_audit(Stage& stage, Application& client);

}  // namespace weir::sim
