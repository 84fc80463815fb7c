#pragma once

// Draws that put the partitions' tables to the test. They follow a plan's other draws.

#include "sim/plan/scenario.h"

namespace weir::sim {

/// The tables' sizes, damage to their files, and the work that fills and reads them.
void draw_tables(const Family& scenario, Plan& plan);

}  // namespace weir::sim
