#pragma once

#include <functional>

#include "sim/plan/plan.h"

namespace weir::sim {

/// Cuts `plan` down for as long as `still_fails` holds for a smaller, valid plan.
Plan shrink(
    const Plan& plan, const std::function<bool(const Plan&)>& still_fails,
    const std::function<bool()>& must_stop = [] { return false; });

}  // namespace weir::sim
