#include "scenarios/scenarios.h"

namespace weir::scenarios {

sim::Scenario mqtt() {
  using enum sim::FaultKind;
  using sim::Aim;
  using sim::Workload;
  return {
      .name = "mqtt",
      .summary =
          "MQTT devices that publish, subscribe, work a queue, move between nodes and stay away",
      .nodes = {1, 2, 3, 3, 3, 3, 4},
      .spares = {0, 1},
      .fault_count = {3, 9},
      .faults = usual_faults(
          {{clean_stop, 2}, {crash, 5}, {pause, 4}, {sim::FaultKind::handoff, 0}, {slow_disk, 2}}),
      .recipe = sim::recipe({
          .odd_replicas_percent = 20,
          // Changing its bindings disturbs every publisher of the namespace.
          .streams = {{.name = "other", .bindings = {"other/#"}}},
          .topics = {"other/a"},
          .filters = {"other/#", "other/+"},
          .clients = {2, 3},
          .workloads = {{.workload = Workload::device, .tasks = {2, 5}, .operations = {170, 270}}},
          .handoffs = {0, 2},
          .aims = {Aim::acknowledgement, Aim::acknowledgement, Aim::sync, Aim::election,
                   Aim::checkpoint, Aim::image_fetch, Aim::freeze, Aim::activation},
          .secured_percent = 20,
          .backup_percent = 20,
      }),
  };
}

}  // namespace weir::scenarios
