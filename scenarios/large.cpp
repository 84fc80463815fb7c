#include "scenarios/scenarios.h"
#include "sim/workloads/registers.h"

namespace weir::scenarios {

sim::Scenario large() {
  using enum sim::FaultKind;
  using sim::Aim;
  using sim::Workload;
  return {
      .name = "large",
      .summary = "Hundreds of partitions and connections, and messages up to the limit",
      .nodes = {1, 3, 3, 3, 4},
      .spares = {0, 0},
      .fault_count = {2, 5},
      .faults = {{clean_stop, 3},
                 {crash, 4},
                 {power_cut, 4},
                 {pause, 3},
                 {client_crash, 1},
                 {partition, 4},
                 {delay, 1},
                 {reset, 2},
                 {torn_write, 1},
                 {sync_error, 1},
                 {handoff_abort, 1},
                 {leader_transfer, 1},
                 {slow_disk, 1}},
      .recipe = sim::recipe({
          .odd_replicas_percent = 10,
          .streams = {{.name = "orders", .bindings = {"orders/#"}, .partitions = {100, 250}},
                      {.name = "europe", .bindings = {"+/eu"}, .percent = 50}},
          .states = {{.name = "ledger",
                      .programs = {kRegisters},
                      .partitions = {4, 24},
                      .upgrade_percent = 30}},
          .topics = {"orders/eu", "orders/us", "orders/asia"},
          .workloads =
              {
                  {.workload = Workload::produce,
                   .tasks = {50, 90},
                   .operations = {1000, 1600},
                   .apart_percent = 100},
                  {.workload = Workload::repeat, .tasks = {1, 3}, .operations = {60, 120}},
                  {.workload = Workload::read, .tasks = {2, 4}, .operations = {60, 120}},
                  {.workload = Workload::look_up, .tasks = {1, 2}, .operations = {30, 60}},
                  {.workload = Workload::execute,
                   .tasks = {4, 8},
                   .operations = {100, 200},
                   .apart_percent = 100},
                  {.workload = Workload::execute_again, .operations = {15, 30}},
                  {.workload = Workload::query, .tasks = {1, 2}, .operations = {30, 60}},
              },
          .handoffs = {0, 3},
          .aims = {Aim::acknowledgement, Aim::sync, Aim::log_roll, Aim::election, Aim::checkpoint,
                   Aim::image_fetch, Aim::freeze, Aim::activation},
          .large = true,
      }),
  };
}

}  // namespace weir::scenarios
