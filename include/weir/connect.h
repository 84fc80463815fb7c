#pragma once

/// \file
/// `connect`, which makes a `Client` of a real cluster. Link `weir::client`.

#include "weir/client.h"

namespace weir {

/// Makes a client on the real network, with an event loop on a thread of its own. The client
/// connects on first use, and any number of threads may share it. If the files of `options.tls` are
/// unusable, each operation fails with the cause.
Client connect(ClientOptions options = {});

}  // namespace weir
