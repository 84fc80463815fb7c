#include "scenarios/scenarios.h"
#include "sim/workloads/registers.h"

namespace weir::scenarios {

sim::Scenario membership() {
  using enum sim::FaultKind;
  using sim::Aim;
  using sim::Workload;
  return {
      .name = "membership",
      .summary =
          "A stream and a state on a cluster that grows, shrinks, and loses or damages disks",
      .nodes = {1, 2, 3, 3, 3, 3, 3, 4, 4, 5},
      .spares = {0, 4},
      .fault_count = {3, 8},
      .faults = {{clean_stop, 3},
                 {crash, 6},
                 {power_cut, 6},
                 {pause, 2},
                 {partition, 4},
                 {delay, 1},
                 {reset, 1},
                 {torn_write, 1},
                 {lost_rename, 1},
                 {sync_error, 1},
                 {clock_jump, 1},
                 {sim::FaultKind::handoff, 1},
                 {handoff_abort, 1},
                 {leader_transfer, 1},
                 {wipe, 5},
                 {bit_rot, 6},
                 {misdirected_write, 4},
                 {truncated_file, 3},
                 {deleted_file, 3},
                 {unreadable_sector, 3},
                 {spoiled_write, 3},
                 {rollback, 4},
                 {new_address, 3},
                 {changed_memory, 3},
                 {disk_full, 2},
                 {slow_disk, 2}},
      .recipe = sim::recipe({
          .zones_percent = 40,
          .odd_replicas_percent = 12,
          .streams = {{.name = "orders",
                       .bindings = {"orders/#"},
                       .partitions = {1, 2},
                       .limited_percent = 25}},
          .states = {{.name = "ledger",
                      .programs = {kRegisters, kRegisterFile},
                      .percent = 80,
                      .upgrade_percent = 20}},
          .topics = {"orders/eu", "orders/us"},
          .workloads =
              {
                  {.workload = Workload::produce, .tasks = {1, 2}, .operations = {110, 170}},
                  {.workload = Workload::repeat, .tasks = {0, 1}, .operations = {10, 30}},
                  {.workload = Workload::read, .tasks = {1, 2}, .operations = {20, 40}},
                  {.workload = Workload::look_up, .tasks = {0, 1}, .operations = {10, 20}},
                  {.workload = Workload::execute, .tasks = {1, 2}, .operations = {50, 90}},
                  {.workload = Workload::execute_again, .tasks = {0, 1}, .operations = {10, 20}},
                  {.workload = Workload::query, .tasks = {1, 1}, .operations = {15, 30}},
              },
          .changes = {0, 5},
          .aims = {Aim::handoff_begun, Aim::image_fetch, Aim::image_install, Aim::freeze,
                   Aim::freeze, Aim::promotion, Aim::handoff_decided, Aim::handoff_decided,
                   Aim::thaw, Aim::activation, Aim::replica_removal, Aim::file_replace,
                   Aim::acknowledgement},
          .secured_percent = 25,
          .backup_percent = 25,
      }),
  };
}

}  // namespace weir::scenarios
