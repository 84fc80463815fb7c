#pragma once

#include "core/frontends/mqtt/refusals.h"
#include "core/frontends/mqtt/server.h"
#include "core/frontends/server_context.h"

namespace weir::mqtt {

class NamespaceContext;

struct ServerContext : frontends::ServerContext<Config, NamespaceContext> {
  using frontends::ServerContext<Config, NamespaceContext>::ServerContext;

  /// The clients that have been admitted, or are waiting to be.
  std::size_t clients = 0;
  /// Messages of QoS 0 that a subscriber had no room for.
  std::uint64_t live_dropped = 0;
  Refusals refusals{environment.clock, tracer};
};

}  // namespace weir::mqtt
