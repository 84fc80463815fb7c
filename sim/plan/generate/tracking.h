#pragma once

#include "sim/plan/scenario.h"

namespace weir::sim {

/// Draws the scenario's consumers, if it has any, once the plan has its states.
void draw_consumers(const Family& scenario, Plan& plan);
void draw_tracking_tuning(node::Tuning& tuning);

/// Draws what is particular to a `track`, `emit`, `request` or `oversee` task.
void draw_tracking_task(Duration busy, TaskPlan& task);

}  // namespace weir::sim
