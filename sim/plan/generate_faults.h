#pragma once

#include "sim/plan/scenario.h"

namespace weir::sim {

/// Adds the faults to a plan that has everything else. Part of `generate`.
void generate_faults(const Scenario& scenario, Plan& plan);

}  // namespace weir::sim
