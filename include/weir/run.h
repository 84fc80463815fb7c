#pragma once

#include <functional>

#include "weir/application.h"

namespace weir {

/// The `main` of a real application. It logs to standard error, a line containing `ready` once it
/// has started, and lets the trackers finish their batches on SIGTERM or SIGINT.
///
/// WEIR_SERVER, WEIR_NAMESPACE, WEIR_UNCONFIGURED_HANDLER_CONSUMER_MODE and WEIR_DEFAULTS_VERSION
/// override what the code sets. Returns once every tracker has stopped: 0, or 1 if the application
/// could not start or a tracker stopped for an error.
int run(const std::function<void(ApplicationBuilder&)>& build, ClientOptions client = {});

}  // namespace weir
