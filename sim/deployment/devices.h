#pragma once

#include <optional>
#include <string>

#include "sim/run/stage.h"

namespace weir::sim {

/// The task of the workload `own-device`.
Application::Job own_device_task(Stage& stage, const TaskPlan& task);

/// Which of the deployment's devices has yet to get its messages, if one has.
std::optional<std::string> undelivered_messages(const Stage& stage, Client& client);

}  // namespace weir::sim
