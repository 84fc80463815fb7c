#pragma once

#include <cstdint>

#include "bench/load.h"

namespace weir::bench {

/// Makes persistent MQTT sessions on a real node, and publishes to them while their devices are
/// away. Then kills and restarts the node, and has the devices return. Prints the time, peak
/// memory, disk use and longest turn of each phase. Throws unless every message comes once and in
/// order.
void measure_fleet(std::uint64_t sessions, const Load& load);

}  // namespace weir::bench
