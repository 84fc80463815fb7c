#pragma once

#include <functional>
#include <string>

#include "weir/application.h"

namespace weir {

/// The `main` of a real application. It logs to standard error, a line containing `ready` once it
/// has started, and lets the trackers finish their batches on SIGTERM or SIGINT.
///
/// WEIR_SERVER, WEIR_NAMESPACE, WEIR_UNCONFIGURED_HANDLER_CONSUMER_MODE and WEIR_DEFAULTS_VERSION
/// override what the code sets, and WEIR_TRACE names a file for `trace_to`. Returns once every
/// tracker has stopped: 0, or 1 if the application could not start or a tracker stopped for an
/// error.
int run(const std::function<void(ApplicationBuilder&)>& build, ClientOptions client = {});

/// For `ApplicationOptions::trace`: appends each step to a file, for `weir-sim diagram`. Processes
/// may share the file. It stops growing at 256 MiB.
Result<std::function<void(const TrackingEvent&)>> trace_to(const std::string& path);

}  // namespace weir
