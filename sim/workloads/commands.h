#pragma once

#include <vector>

#include "sim/run/stage.h"

namespace weir::sim {

/// A task that works on states.
Application::Job state_task(Stage& stage, const TaskPlan& task);

/// Every key of the states that exist in this namespace.
std::vector<RegisterName> registers_of(const Stage& stage, const std::string& namespace_name);

/// The version of its program that the state is known to accept.
std::uint32_t newest_version(const Stage& stage, const RegisterName& target);

}  // namespace weir::sim
