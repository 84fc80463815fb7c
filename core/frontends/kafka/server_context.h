#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>

#include "core/frontends/kafka/server.h"
#include "core/frontends/kafka/status.h"
#include "core/frontends/server_context.h"

namespace weir::kafka {

class NamespaceContext;

struct ServerContext : frontends::ServerContext<Config, NamespaceContext> {
  using frontends::ServerContext<Config, NamespaceContext>::ServerContext;

  /// Logs why a connection was closed, at a limited rate. The protocol cannot tell the client.
  virtual void complain(const std::string& why) = 0;
  /// The address that is advertised to clients.
  std::string address;
  /// How many responses there have been, by their request's key and their first error.
  std::map<std::pair<std::int16_t, Status>, std::uint64_t> responses;
};

}  // namespace weir::kafka
