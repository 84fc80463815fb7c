#pragma once

// The works of the comparison that have no peer.

#include <vector>

#include "bench/comparison.h"
#include "bench/table.h"

namespace weir::bench {

std::vector<Finding> long_stream(const Trial& trial);
std::vector<Finding> idle_partitions(const Trial& trial);
std::vector<Finding> killed_leader(const Trial& trial);

}  // namespace weir::bench
