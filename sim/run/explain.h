#pragma once

// What a run's verdict says beyond its checks.

#include <optional>

#include "sim/faults/injector.h"

namespace weir::sim {

/// Fails a run in which a fault that is not optional had no effect, or that missed one of the
/// plan's `reaches`.
std::optional<Failure> check_path(const Plan& plan, const Injector& injector,
                                  const RunResult& result);

/// Puts names in the place of each `partition=NUMBER`, and adds what was logged before the failure.
void explain(const Stage& stage, Failure& failure);

}  // namespace weir::sim
