#pragma once

#include "bench/load.h"

namespace weir::bench {

/// Publishes `load.messages` messages with ids, at least ten, to one partition of a real node, and
/// prints the rates beside that without ids, and the memory and disk. Throws unless earlier ids are
/// replayed after a SIGKILL and after a handoff.
void measure_ids(const Load& load);

}  // namespace weir::bench
