#pragma once

// The jobs of a plan with HTTP's clients.

#include "sim/run/stage.h"

namespace weir::sim {

/// Has an administrator create `kWebDestinations`.
void start_web_creation(Stage& stage);
Application::Job http_task(Stage& stage, Application& client, const TaskPlan& task);
void start_web_drain(Stage& stage);
/// Reads the stream and the registers with a native client.
void start_web_audit(Stage& stage, Application& client);

}  // namespace weir::sim
