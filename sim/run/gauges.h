#pragma once

#include <vector>

#include "sim/run/stage.h"

namespace weir::sim {

/// What each serving node holds now, beside what it may hold once the plan's clients have gone.
std::vector<Gauge> read_gauges(Stage& stage);

}  // namespace weir::sim
