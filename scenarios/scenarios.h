#pragma once

#include <vector>

#include "sim/plan/scenario.h"

namespace weir::scenarios {

sim::Scenario streams();
sim::Scenario handoff();
sim::Scenario state();
sim::Scenario membership();

inline std::vector<sim::Scenario> all() { return {streams(), handoff(), state(), membership()}; }

}  // namespace weir::scenarios
