#pragma once

#include "sim/run/stage.h"

namespace weir::sim {

/// Restores the run's backup, if it has one, and reads the new node into the evidence. That happens
/// in a world of its own, so the old cluster costs nothing meanwhile.
void restore_backup(Stage& stage);

}  // namespace weir::sim
