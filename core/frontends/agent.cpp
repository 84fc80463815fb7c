#include "core/frontends/agent.h"

#include <utility>

namespace weir::frontends {

Agent::Agent(Gateway& gateway, const Settings& settings, Callback on_map)
    : cluster(gateway.environment(), {Gateway::kOwnNode}, settings.namespace_name, gateway.login(),
              [this, on_map = std::move(on_map)] {
                sender.on_map();
                consumers.on_map();
                admin.on_map();
                on_map();
              }),
      sender(gateway.environment(), cluster,
             {.timeout = settings.timeout,
              .max_batch_bytes = ClientOptions().max_batch_bytes,
              .max_batches_in_flight = ClientOptions().max_batches_in_flight}),
      operations(gateway.environment(), cluster),
      consumers(gateway.environment(), cluster, operations, settings.timeout),
      admin(gateway.environment(), cluster, operations, settings.timeout) {
  if (settings.bypass_session_store) cluster.bypass_session_store();
}

}  // namespace weir::frontends
