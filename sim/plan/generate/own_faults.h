#pragma once

// The faults that hit a deployment's own processes, instances and fakes.

#include <vector>

#include "sim/plan/generate/fault_draws.h"

namespace weir::sim {

/// The kinds of them that this seed switches on. Empty if the scenario lists none.
std::vector<FaultKind> own_swarm(const FaultDraws& draws);
void add_own_fault(FaultDraws& draws, FaultKind kind);

}  // namespace weir::sim
