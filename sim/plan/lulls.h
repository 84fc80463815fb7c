#pragma once

// The spells without work that make a short plan last for days.

#include <cstddef>

#include "sim/plan/scenario.h"

namespace weir::sim {

/// Takes `cut` off one of the plan's lulls, and brings all that follows it forward.
void shorten_lull(Plan& plan, std::size_t lull, Duration cut);

/// Gives a plan that is being generated the production defaults, limits of hours and days, and
/// lulls that take it past the scenario's `lasts`.
void draw_days(const Family& scenario, Plan& plan);

}  // namespace weir::sim
