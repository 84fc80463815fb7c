#pragma once

#include <optional>

#include "sim/faults/injector.h"

namespace weir::sim {

/// Fails a run in which a fault that is not optional had no effect, or that missed one of the
/// plan's `reaches`.
std::optional<Failure> check_path(const Plan& plan, const Injector& injector,
                                  const RunResult& result);

}  // namespace weir::sim
