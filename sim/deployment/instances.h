#pragma once

#include <functional>

#include "sim/run/stage.h"
#include "weir/application.h"

namespace weir::sim {

/// Starts an instance on the client's host, and retries until that succeeds. An instance that can
/// never start fails the run. `tasks` replace the process's own.
weir::Application launch(Session& session, const Application& client,
                         const ApplicationBuilder& builder, Tasks* tasks = nullptr);

/// For an application with no handlers, whose steps go into the journal.
ApplicationBuilder build_sender(Stage& stage, const std::string& instance);

/// Keeps an instance running on the client's host, and now and then replaces it. `start` is called
/// for each instance. In `drop_percent` of the replacements, the old instance gets no time to
/// finish its batches.
Application::Job instance_task(Stage& stage, Application& client, const TaskPlan& task,
                               std::uint32_t drop_percent,
                               std::function<weir::Application(Session&)> start);

}  // namespace weir::sim
