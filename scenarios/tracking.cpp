#include "scenarios/scenarios.h"
#include "sim/run/registers.h"

namespace weir::scenarios {

sim::Scenario tracking() {
  using enum sim::FaultKind;
  using sim::Aim;
  using sim::StateUse;
  using sim::Workload;
  const std::vector accesses{StateUse::none, StateUse::execute, StateUse::execute_async};
  return {
      .name = "tracking",
      .summary = "Handlers of keyed events, whose trackers join, stop, crash and wake as zombies",
      .nodes = {1, 2, 3, 3, 3, 3, 4},
      .states = {{.name = "books", .programs = {kRegisters}, .partitions = {1, 2}, .percent = 70}},
      .consumers =
          {
              {.name = "billing", .once_percent = 40, .publish_percent = 85, .accesses = accesses},
              {.name = "shipping",
               .percent = 45,
               .once_percent = 25,
               .publish_percent = 40,
               .accesses = accesses},
              {.name = "search", .percent = 10},
          },
      .clients = {2, 4},
      .workloads =
          {
              {.workload = Workload::track, .tasks = {2, 3}, .operations = {6, 12}},
              {.workload = Workload::emit, .tasks = {1, 2}, .operations = {50, 80}},
              {.workload = Workload::oversee, .operations = {10, 20}},
          },
      .handoffs = {0, 2},
      .fault_count = {3, 8},
      .faults = {{crash, 3},        {power_cut, 3},     {pause, 2},           {client_crash, 7},
                 {client_pause, 8}, {partition, 5},     {delay, 2},           {reset, 2},
                 {half_open, 2},    {fragment, 1},      {slow_reader, 1},     {torn_write, 1},
                 {lost_rename, 1},  {sync_error, 1},    {clock_drift, 1},     {clock_jump, 1},
                 {wipe, 1},         {handoff_abort, 1}, {leader_transfer, 2}, {disk_full, 1},
                 {slow_disk, 1},    {straggler, 1}},
      .aims = {Aim::handling, Aim::handling, Aim::handling, Aim::handling, Aim::acknowledgement,
               Aim::sync, Aim::election, Aim::checkpoint, Aim::image_install, Aim::freeze,
               Aim::handoff_decided, Aim::activation},
  };
}

}  // namespace weir::scenarios
