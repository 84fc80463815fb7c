#pragma once

#include <string>
#include <string_view>

#include "sim/plan/plan.h"

namespace weir::sim {

std::string to_json(const Plan& plan);
/// An error names the key that is wrong, and why.
Result<Plan> parse_plan(std::string_view json);

Result<void> save_plan(const Plan& plan, const std::string& path);
Result<Plan> load_plan(const std::string& path);

}  // namespace weir::sim
