#pragma once

#include "sim/run/stage.h"

namespace weir::sim {

/// Restores the run's backup, if there is one, and reads the new node into the evidence. The
/// restore has a `World` of its own, so the old cluster costs nothing meanwhile.
void restore_backup(Stage& stage);

}  // namespace weir::sim
