#pragma once

#include <functional>

#include "reports/recording.h"
#include "sim/plan/plan.h"
#include "sim/sweep/workers.h"

namespace weir::sim {

/// Records a run in a process of its own, and calls `use` there, whose error it returns. A run that
/// kills its process is recorded up to the event before.
Result<TimedResult> record_isolated(
    const Plan& plan, const WorkerOptions& options,
    const std::function<Result<void>(const reports::Recording&)>& use);

}  // namespace weir::sim
