#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "sim/run/stage.h"

namespace weir::sim {

/// Starts the tasks of the plan's clients.
void start_workloads(Stage& stage);

/// Waits until a status has this many partitions of these destinations.
std::vector<PartitionInfo> await_partitions(Session& session,
                                            std::span<const std::string_view> destinations,
                                            std::size_t count);

/// A payload that no other message of the run has.
std::string unique_payload(Stage& stage);

}  // namespace weir::sim
