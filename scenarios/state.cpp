#include "scenarios/scenarios.h"
#include "sim/workloads/registers.h"

namespace weir::scenarios {

sim::Scenario state() {
  using enum sim::FaultKind;
  using sim::Aim;
  using sim::Workload;
  return {
      .name = "state",
      .summary = "Commands and queries on registers, through handoffs and an upgrade",
      .nodes = {1, 2, 3, 3, 3, 3, 4, 5},
      .spares = {0, 0},
      .fault_count = {3, 9},
      .faults = {{changed_memory, 5}, {spoiled_write, 1}, {clean_stop, 3},
                 {crash, 4},          {power_cut, 4},     {pause, 4},
                 {client_crash, 1},   {client_pause, 1},  {partition, 6},
                 {delay, 2},          {reset, 2},         {half_open, 1},
                 {fragment, 1},       {slow_reader, 1},   {torn_write, 1},
                 {lost_rename, 1},    {sync_error, 1},    {clock_drift, 1},
                 {clock_jump, 1},     {handoff_abort, 1}, {leader_transfer, 2},
                 {wipe, 1},           {disk_full, 2},     {slow_disk, 2},
                 {straggler, 2},      {bit_rot, 2},       {misdirected_write, 1},
                 {truncated_file, 1}, {deleted_file, 1},  {unreadable_sector, 1}},
      .recipe = sim::recipe({
          .states = {{.name = "first",
                      .programs = {kRegisters, kRegisterFile},
                      .partitions = {1, 3},
                      .upgrade_percent = 50},
                     {.name = "second",
                      .programs = {kRegisters, kRegisterFile},
                      .percent = 25,
                      .upgrade_percent = 50}},
          .workloads =
              {
                  {.workload = Workload::execute, .tasks = {2, 4}, .operations = {170, 280}},
                  {.workload = Workload::execute_again, .tasks = {1, 2}, .operations = {30, 60}},
                  {.workload = Workload::query,
                   .tasks = {1, 3},
                   .operations = {80, 160},
                   .apart_percent = 50},
              },
          .handoffs = {0, 2},
          .aims = {Aim::acknowledgement, Aim::acknowledgement, Aim::sync, Aim::vote, Aim::election,
                   Aim::checkpoint, Aim::image_fetch, Aim::image_install, Aim::freeze,
                   Aim::promotion, Aim::handoff_decided, Aim::activation},
      }),
  };
}

}  // namespace weir::scenarios
