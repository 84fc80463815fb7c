#pragma once

// How a directed scenario's script becomes faults of a plan.

#include <vector>

#include "sim/plan/deployed.h"

namespace weir::sim {

/// Checks that each fault has a cue and a victim in every plan of the scenario.
Result<void> check_script(const Scenario& scenario, const Deployed& deployed);

/// The script has been checked.
void add_script(const std::vector<DirectedFault>& script, Plan& plan);

}  // namespace weir::sim
