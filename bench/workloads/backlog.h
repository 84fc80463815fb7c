#pragma once

#include "bench/load.h"

namespace weir::bench {

/// Fills a queue on a real node, kills and restarts the node, and drains the queue. Prints the
/// rate, peak memory and disk use of each phase. Throws unless every message comes once, the node
/// stays within its memory, and the disk is given back.
void measure_backlog(const Load& load);

}  // namespace weir::bench
