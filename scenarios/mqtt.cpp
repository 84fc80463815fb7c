#include "scenarios/scenarios.h"

namespace weir::scenarios {

sim::Scenario mqtt() {
  using enum sim::FaultKind;
  using sim::Aim;
  using sim::Workload;
  return {
      .name = "mqtt",
      .summary = "MQTT devices that publish, subscribe, work a queue and move between nodes",
      .nodes = {1, 2, 3, 3, 3, 3, 4},
      .spares = {0, 1},
      .fault_count = {3, 9},
      .faults = {{clean_stop, 2},
                 {flood, 1},
                 {crash, 5},
                 {power_cut, 4},
                 {pause, 4},
                 {client_crash, 2},
                 {client_pause, 2},
                 {partition, 5},
                 {delay, 3},
                 {reset, 3},
                 {half_open, 2},
                 {fragment, 2},
                 {slow_reader, 2},
                 {torn_write, 1},
                 {lost_rename, 1},
                 {sync_error, 1},
                 {clock_drift, 1},
                 {clock_jump, 1},
                 {handoff_abort, 1},
                 {leader_transfer, 2},
                 {sim::FaultKind::membership, 2},
                 {wipe, 1},
                 {truncated_file, 1},
                 {deleted_file, 1},
                 {unreadable_sector, 1},
                 {spoiled_write, 1},
                 {rollback, 1},
                 {new_address, 1},
                 {bit_rot, 1},
                 {misdirected_write, 1},
                 {disk_full, 1},
                 {slow_disk, 2},
                 {straggler, 3},
                 {rebind, 1}},
      .recipe = sim::recipe({
          .odd_replicas_percent = 20,
          // Changing its bindings disturbs every publisher of the namespace.
          .streams = {{.name = "other", .bindings = {"other/#"}}},
          .topics = {"other/a"},
          .filters = {"other/#", "other/+"},
          .clients = {2, 3},
          .workloads = {{.workload = Workload::device, .tasks = {2, 5}, .operations = {200, 320}}},
          .handoffs = {0, 2},
          .aims = {Aim::acknowledgement, Aim::acknowledgement, Aim::sync, Aim::election,
                   Aim::checkpoint, Aim::image_fetch, Aim::freeze, Aim::activation},
          .secured_percent = 20,
          .backup_percent = 20,
      }),
  };
}

}  // namespace weir::scenarios
