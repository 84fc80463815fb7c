#pragma once

#include <vector>

#include "sim/run/stage.h"

namespace weir::sim {

/// What each serving node holds now, beside what it may hold once the plan's clients have gone.
std::vector<Gauge> read_gauges(Stage& stage);

/// Throws a `Failure` if a serving node is beyond one of the limits that hold at every moment.
void expect_within_limits(Stage& stage);
void expect_within_limits(const Plan& plan, NodeId id, const node::Readings& readings);

}  // namespace weir::sim
