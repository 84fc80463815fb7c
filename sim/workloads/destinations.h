#pragma once

// The operator's work on streams and queues, which it notes in their timelines.

#include "sim/run/stage.h"

namespace weir::sim {

/// Creates the destination at its `create_at`.
void start_creation(Stage& stage, const DestinationPlan& destination);

/// Carries out a `rebind` fault, after those that came before it. False if it would change nothing.
bool edit_destination(Stage& stage, Session& session, const FaultPlan& fault);

}  // namespace weir::sim
