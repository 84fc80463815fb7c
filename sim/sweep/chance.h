#pragma once

// When a failure became certain: the run is forked at many times, and each fork goes on with other
// luck and about half of the faults that were still to come.

#include <cstdint>
#include <vector>

#include "reports/chance.h"
#include "sim/plan/plan.h"
#include "sim/sweep/workers.h"

namespace weir::sim {

/// In the order of time. `failed` is the plan's own run, and each time gets `forks` of them. No
/// further time is begun after `time_limit`.
std::vector<reports::Chance> chances_of(const Plan& plan, const RunResult& failed,
                                        std::uint32_t forks, const WorkerOptions& options,
                                        Duration time_limit);

}  // namespace weir::sim
