#pragma once

#include <functional>

#include "reports/recording.h"
#include "sim/plan/plan.h"
#include "sim/sweep/workers.h"

namespace weir::sim {

/// Records a run in a process of its own, calls `use` there, and returns any error of `use`. A run
/// that kills its process is recorded up to the event before the crash.
Result<TimedResult> record_isolated(
    const Plan& plan, const WorkerOptions& options,
    const std::function<Result<void>(const reports::Recording&)>& use);

}  // namespace weir::sim
