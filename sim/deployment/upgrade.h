#pragma once

#include "sim/run/stage.h"

namespace weir::sim {

/// Has an operator upgrade the deployment at the plan's `upgrade_at`, in the manual's order.
void start_rollover(Stage& stage);

}  // namespace weir::sim
