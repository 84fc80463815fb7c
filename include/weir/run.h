#pragma once

/// \file
/// `run`, the `main` of an application on a real cluster. Link `weir::client`.

#include <functional>
#include <string>

#include "weir/application.h"

namespace weir {

/// Runs the application that `build` describes, until every tracker has stopped.
///
/// It logs to standard error, including a line that contains `ready` once the application has
/// started. On SIGTERM or SIGINT the trackers finish their batches and stop. Returns the exit
/// status: 0, or 1 if the application could not start or an error stopped a tracker.
///
/// WEIR_SERVER, WEIR_NAMESPACE, WEIR_UNCONFIGURED_HANDLER_CONSUMER_MODE and WEIR_DEFAULTS_VERSION
/// override what the code sets, and WEIR_TRACE names a file for `trace_to`.
int run(const std::function<void(ApplicationBuilder&)>& build, ClientOptions client = {});

/// Makes a function for `ApplicationOptions::trace` that appends each step to a file, which
/// `weir-sim diagram` can draw. Processes may share the file. It stops growing at 256 MiB.
Result<std::function<void(const TrackingEvent&)>> trace_to(const std::string& path);

}  // namespace weir
