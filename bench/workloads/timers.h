#pragma once

#include "bench/load.h"

namespace weir::bench {

/// Measures one node's memory as it gets, recovers and fires timers.
void measure_timers(const Load& load);

}  // namespace weir::bench
