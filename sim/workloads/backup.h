#pragma once

#include "sim/run/stage.h"

namespace weir::sim {

/// Has an operator make the plan's backup, if it has one, and try again until that succeeds.
void start_backup(Stage& stage);

}  // namespace weir::sim
