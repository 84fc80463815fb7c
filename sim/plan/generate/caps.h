#pragma once

// Draws that make a node's caps small enough to be reached. They follow all of a plan's other
// draws.

#include "sim/plan/scenario.h"

namespace weir::sim {

/// In half the seeds of the broker's own scenarios, lowers a few caps, or all of them.
void draw_caps(const Family& scenario, Plan& plan);

}  // namespace weir::sim
