#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "core/frontends/front_end.h"
#include "core/frontends/mqtt/endpoints.h"

namespace weir::mqtt {

struct Config {
  static constexpr const char* kName = "MQTT";
  /// See core/frontends/list.h.
  static constexpr std::size_t kDescriptorReserveDivisor = 3;

  Endpoints listen = "127.0.0.1:1883";
  /// The node's limits. The front end counts its connections and memory apart from the node's.
  node::Limits limits{};
  /// While no user is defined, a client needs no certificate.
  bool admit_anonymous = true;
  /// How long a packet may wait for the cluster, before its connection is closed.
  Duration timeout = std::chrono::seconds(30);
  /// How many messages a client that gives no Receive Maximum may have unacknowledged, unless it
  /// speaks 5.0. From 1 to 1,024.
  std::uint16_t max_in_flight = 32;
  /// The sites, such as "https://app.example", whose pages may always open a WebSocket. "*" is all.
  std::vector<std::string> origins{};
};

/// Speaks MQTT for a node. Its `stop` disconnects the clients, and waits until the session store
/// knows. Its `listen` gives all endpoints, joined by commas.
std::unique_ptr<frontends::FrontEnd> make_server(Environment environment, node::Node& node,
                                                 const Config& config, trace::Tracer tracer);

}  // namespace weir::mqtt
