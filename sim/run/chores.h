#pragma once

// The jobs around the workload. Each tries until it succeeds, so that a deadline can judge it.

#include "sim/run/stage.h"

namespace weir::sim {

/// Creates the stream, `create_at` from now.
void start_creation(Stage& stage, const StreamPlan& stream);

/// Has this client store a message in every partition of its namespace.
void start_closing_publishes(Stage& stage, Application& client);

/// Has this client read every partition of its namespace into the evidence.
void start_audit(Stage& stage, Application& client);

}  // namespace weir::sim
