#pragma once

#include <string>

#include "core/client/admin.h"
#include "core/client/consumers.h"
#include "core/frontends/gateway.h"
#include "core/routing/sender.h"

namespace weir::frontends {

/// The parts of a client, through which a front end acts in one namespace.
struct Agent {
  struct Settings {
    std::string namespace_name;
    Duration timeout{};
    /// The agent's publishes skip the session store, because the front end writes there itself.
    bool bypass_session_store = false;
  };

  /// `on_map` is called whenever the cluster has a newer map.
  Agent(Gateway& gateway, const Settings& settings, Callback on_map);

  routing::Cluster cluster;
  routing::Sender sender;
  client::Operations operations;
  client::Consumers consumers;
  client::Admin admin;
};

}  // namespace weir::frontends
