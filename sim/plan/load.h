#pragma once

// What a plan's workload and limits ask of a node's processor.

#include <cstdint>

#include "sim/plan/plan.h"

namespace weir::sim {

/// The fewest bytes a second at which a healthy cluster keeps up with the workload, and the longest
/// turns take a few tens of milliseconds.
std::uint64_t slowest_processor(const Plan& plan);

/// The most bytes that a node may read and write in one turn. It follows from the sizes of the
/// pieces in which a node works, and never from how much the node has stored.
std::uint64_t turn_bound(const Plan& plan);

}  // namespace weir::sim
