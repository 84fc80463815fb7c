#pragma once

#include "sim/run/result.h"
#include "sim/run/stage.h"

namespace weir::sim {

/// Counts what a run has done, once it has ended.
void tally(Stage& stage, Counts& counts);

}  // namespace weir::sim
