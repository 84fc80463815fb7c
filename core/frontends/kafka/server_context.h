#pragma once

#include <functional>
#include <string>

#include "core/frontends/gateway.h"
#include "core/frontends/kafka/server.h"
#include "core/frontends/passwords.h"
#include "core/frontends/port.h"

namespace weir::kafka {

class NamespaceContext;

/// What the connections of one server share.
struct ServerContext {
  Environment environment;
  const Config config;
  trace::Tracer tracer;
  frontends::Gateway gateway;
  frontends::Port& port;
  /// Returns the namespace's context, creating it on first use. The context lasts as long as the
  /// server.
  std::function<NamespaceContext&(const std::string& namespace_name)> namespace_context;
  /// Logs why a connection was closed, at a limited rate. The protocol cannot tell the client.
  std::function<void(const std::string& why)> complain;
  /// The address that is advertised to clients.
  std::string address{};
  frontends::Passwords passwords{environment, gateway};
};

}  // namespace weir::kafka
