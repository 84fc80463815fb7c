#pragma once

#include "core/frontends/kafka/server.h"
#include "core/frontends/mqtt/server.h"

namespace weir::frontends {

/// The list of front ends. The server and the simulator start and stop whichever it names.
///
/// Each config has `kName`, `kLeavesOneIn`, `listen`, `limits` and `admit_anonymous`, and a
/// `make_server` in its namespace. A front end with an empty `listen` is off.
struct Configs {
  mqtt::Config mqtt{.listen = {}};
  kafka::Config kafka{.listen = {}};

  /// Visits the configs of the front ends that are on, in the order in which they start.
  void for_each_enabled(auto visit) {
    if (!mqtt.listen.empty()) visit(mqtt);
    if (!kafka.listen.empty()) visit(kafka);
  }
};

}  // namespace weir::frontends
