#pragma once

#include "sim/plan/plan.h"
#include "sim/run/halt.h"
#include "sim/run/journal.h"
#include "sim/run/result.h"

namespace weir::sim {

/// Runs a valid plan in this process and judges it. The result depends on the plan and code alone.
/// If the core throws, what it had allocated is not freed: its destructors cannot be trusted.
RunResult run(const Plan& plan, Printer printer = nullptr, reports::Recording* recording = nullptr,
              Halt halt = {}, Encounters* encounters = nullptr);

}  // namespace weir::sim
