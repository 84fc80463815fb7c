#pragma once

#include "weir/client.h"

namespace weir {

/// A client on the real network, with an event loop on a thread of its own. It connects on first
/// use, and any number of threads may share it. If the files of `options.tls` are unusable, each
/// operation fails with the cause.
Client connect(ClientOptions options = {});

}  // namespace weir
