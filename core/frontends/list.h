#pragma once

#include "core/frontends/api/server.h"
#include "core/frontends/kafka/server.h"
#include "core/frontends/mqtt/server.h"

namespace weir::frontends {

/// The configuration of every front end. The server and the simulator start and stop the front ends
/// that `for_each_enabled` visits, so a new one is added here.
///
/// A front end declares a `make_server` and a `Config` in its own namespace. The `Config` has:
/// - `kName`: the protocol's name, for messages.
/// - `kDescriptorReserveDivisor`: with a value of N, at least 1/N of the file descriptors that
///   earlier front ends have left is reserved for later ones and for native clients.
/// - `listen`: the address, or several. If it is empty, the front end is off.
/// - `limits` and `admit_anonymous`: as in `NodeConfig`, for the front end's clients.
struct Configs {
  mqtt::Config mqtt{.listen = {}};
  kafka::Config kafka{.listen = {}};
  api::Config http{.listen = {}};

  /// Visits the configs of the front ends that are on, in the order in which they start.
  void for_each_enabled(auto visit) {
    if (!mqtt.listen.empty()) visit(mqtt);
    if (!kafka.listen.empty()) visit(kafka);
    if (!http.listen.empty()) visit(http);
  }
};

}  // namespace weir::frontends
