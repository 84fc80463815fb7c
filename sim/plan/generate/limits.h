#pragma once

// Draws for what a stream or a queue is created with, and for what an operator changes later.

#include <cstdint>
#include <string>
#include <vector>

#include "sim/plan/scenario.h"

namespace weir::sim {

/// Sets one of them, or both.
void draw_retention(Duration& age, std::uint64_t& max_bytes);
/// Often leaves both as they are.
void draw_receipts(Duration& window, std::uint32_t& capacity);
QueueRules draw_queue_rules(bool limited, bool dead_letters);
/// One or more of the scenario's, all different.
std::vector<std::string> draw_filters(const Family& scenario);
/// Fills in what a `rebind` fault does to its target.
void draw_edit(const Family& scenario, const DestinationPlan& target, FaultPlan& fault);

}  // namespace weir::sim
