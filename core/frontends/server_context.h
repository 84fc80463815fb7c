#pragma once

#include "core/frontends/front_end.h"
#include "core/frontends/gateway.h"
#include "core/frontends/port.h"

namespace weir::frontends {

/// The base of a front end's server: what its connections share. The server owns the port, since
/// the connections must be destroyed before the server's other members.
template <class Config, class NamespaceContext>
struct ServerContext : FrontEnd {
  ServerContext(Environment io, node::Node& node, Config settings, trace::Tracer log, Port& own)
      : environment(io),
        config(std::move(settings)),
        tracer(log),
        port(own),
        gateway(io, node, config.admit_anonymous) {}

  /// Returns the namespace's context, creating it on first use. The context lasts as long as the
  /// server.
  virtual NamespaceContext& namespace_context(const std::string& name) = 0;

  Environment environment;
  const Config config;
  trace::Tracer tracer;
  Port& port;
  Gateway gateway;
};

}  // namespace weir::frontends
