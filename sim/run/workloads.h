#pragma once

#include "sim/run/stage.h"

namespace weir::sim {

/// Starts the tasks of the plan's clients.
void start_workloads(Stage& stage);

/// A payload that no other message of the run has.
std::string unique_payload(Stage& stage);

}  // namespace weir::sim
