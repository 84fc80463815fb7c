#include "scenarios/scenarios.h"

namespace weir::scenarios {

sim::Scenario kafka() {
  using sim::Aim;
  using sim::Workload;
  return {
      .name = "kafka",
      .summary = "Kafka producers that retry through any node, and groups that rebalance",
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
          .workloads =
              {{.workload = Workload::kafka_produce, .tasks = {1, 3}, .operations = {100, 200}},
               {.workload = Workload::kafka_consume, .tasks = {1, 4}, .operations = {40, 80}},
               {.workload = Workload::subscribe, .tasks = {0, 1}, .operations = {10, 20}}},
          .handoffs = {0, 2},
          .aims = {Aim::acknowledgement, Aim::sync, Aim::sync, Aim::election, Aim::checkpoint,
                   Aim::image_fetch, Aim::freeze, Aim::activation},
          .secured_percent = 20,
          .backup_percent = 20,
      }),
  };
}

}  // namespace weir::scenarios
