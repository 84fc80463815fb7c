#pragma once

#include <optional>
#include <string>

#include "sim/run/stage.h"

namespace weir::sim {

/// The task of the workload `own-worker`.
Application::Job own_worker_task(Stage& stage, const TaskPlan& task);

/// Which queue still has work for the deployment's workers, if one has.
std::optional<std::string> unfinished_jobs(const Stage& stage, Client& client);

}  // namespace weir::sim
