#pragma once

#include <vector>

#include "sim/plan/scenario.h"

namespace weir::scenarios {

sim::Scenario streams();
sim::Scenario handoff();

inline std::vector<sim::Scenario> all() { return {streams(), handoff()}; }

}  // namespace weir::scenarios
