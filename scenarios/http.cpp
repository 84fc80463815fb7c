#include "scenarios/scenarios.h"

namespace weir::scenarios {

sim::Scenario http() {
  using sim::Aim;
  using sim::Workload;
  return {
      .name = "http",
      .summary = "HTTP clients that publish, read and work a queue through any node, and hang up",
      .nodes = {1, 2, 3, 3, 3, 3, 4, 4},
      .spares = {0, 1},
      .fault_count = {3, 9},
      .faults = mqtt().faults,
      .recipe = sim::recipe({
          .odd_replicas_percent = 20,
          // Changing its bindings disturbs every publisher of the namespace.
          .streams = {{.name = "other", .bindings = {"other/#"}}},
          .topics = {"other/a"},
          .filters = {"other/#", "other/+"},
          .clients = {2, 3},
          .workloads = {{.workload = Workload::http, .tasks = {2, 5}, .operations = {200, 400}}},
          .handoffs = {0, 2},
          .aims = {Aim::acknowledgement, Aim::sync, Aim::sync, Aim::election, Aim::checkpoint,
                   Aim::image_fetch, Aim::freeze, Aim::activation},
          .secured_percent = 20,
      }),
  };
}

}  // namespace weir::scenarios
