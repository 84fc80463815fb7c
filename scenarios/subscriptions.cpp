#include "scenarios/scenarios.h"

namespace weir::scenarios {

sim::Scenario subscriptions() {
  using enum sim::FaultKind;
  using sim::Aim;
  using sim::Workload;
  return {
      .name = "subscriptions",
      .summary = "Subscribers that share, come, go and stall, beside a stream and a queue",
      .nodes = {1, 2, 3, 3, 3, 3, 4, 5},
      .spares = {0, 1},
      .fault_count = {2, 8},
      .faults = {{clean_stop, 3},
                 {flood, 1},
                 {crash, 4},
                 {power_cut, 4},
                 {pause, 3},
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
                 {sim::FaultKind::handoff, 2},
                 {handoff_abort, 1},
                 {leader_transfer, 1},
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
                 {slow_disk, 1},
                 {straggler, 3},
                 {rebind, 2}},
      .recipe = sim::recipe({
          .odd_replicas_percent = 20,
          .queues = {{.name = "alarms",
                      .bindings = {"alarms/#"},
                      .percent = 40,
                      .limited_percent = 50,
                      .dead_letter_percent = 70}},
          .streams =
              {
                  {.name = "readings", .bindings = {"sensors/+/heat"}, .limited_percent = 60},
                  {.name = "readings",
                   .bindings = {"sensors/+/heat"},
                   .namespace_name = "staging",
                   .percent = 30},
              },
          .topics = {"sensors", "sensors/a/heat", "sensors/b/heat", "sensors//damp", "alarms/a"},
          .filters = {"#", "sensors/#", "sensors/+/heat", "+/a/#", "+/+/damp", "sensors",
                      "$dead/#"},
          .clients = {2, 4},
          .workloads =
              {
                  {.workload = Workload::produce, .tasks = {2, 4}, .operations = {130, 220}},
                  {.workload = Workload::repeat, .tasks = {0, 1}, .operations = {10, 25}},
                  {.workload = Workload::subscribe, .tasks = {3, 6}, .operations = {120, 220}},
                  {.workload = Workload::work, .tasks = {1, 1}, .operations = {10, 25}},
                  {.workload = Workload::look_up, .tasks = {0, 1}, .operations = {10, 20}},
              },
          .rebinds = {0, 2},
          .aims = {Aim::acknowledgement, Aim::election, Aim::checkpoint, Aim::freeze},
      }),
  };
}

}  // namespace weir::scenarios
