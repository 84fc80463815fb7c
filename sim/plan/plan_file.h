#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "sim/plan/plan.h"
#include "sim/plan/scenario.h"

namespace weir::sim {

/// Their names and summaries.
std::string to_json(const std::vector<Scenario>& scenarios);

std::string to_json(const Plan& plan);
/// An error names the key that is wrong, and why.
Result<Plan> parse_plan(std::string_view json);

Result<void> save_plan(const Plan& plan, const std::string& path);
Result<Plan> load_plan(const std::string& path);

}  // namespace weir::sim
