#pragma once

#include "sim/plan/scenario.h"

namespace weir::sim {

/// Adds the faults to a plan that has everything else. Part of `generate`.
void generate_faults(const Family& scenario, Plan& plan);

/// Weighted towards what trackers suffer from.
std::vector<FaultSpec> every_fault();

}  // namespace weir::sim
