#pragma once

#include <functional>
#include <string>

#include "core/frontends/gateway.h"
#include "core/frontends/mqtt/server.h"
#include "core/frontends/passwords.h"
#include "core/frontends/port.h"

namespace weir::mqtt {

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
  std::size_t clients = 0;
  frontends::Passwords passwords{environment, gateway};
};

}  // namespace weir::mqtt
