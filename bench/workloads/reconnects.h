#pragma once

#include <vector>

#include "bench/comparison.h"
#include "bench/table.h"

namespace weir::bench {

/// How long 2,000 devices with passwords and persistent sessions take to come back after a restart
/// of their broker, for Weir and for Mosquitto.
std::vector<Finding> reconnect_after_restart(const Trial& trial);

}  // namespace weir::bench
