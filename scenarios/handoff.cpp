#include "scenarios/scenarios.h"

namespace weir::scenarios {

sim::Scenario handoff() {
  using enum sim::FaultKind;
  using sim::Aim;
  using sim::Workload;
  return {
      .name = "handoff",
      .summary = "Busy partitions moved between nodes, with aborts and faults aimed at each step",
      .nodes = {1, 2, 3, 3, 4, 4, 5, 5},
      .spares = {0, 0},
      .fault_count = {2, 8},
      .faults = {{clean_stop, 3},   {crash, 4},         {power_cut, 4},       {pause, 3},
                 {client_crash, 1}, {client_pause, 1},  {partition, 5},       {delay, 2},
                 {reset, 2},        {half_open, 1},     {fragment, 1},        {slow_reader, 1},
                 {torn_write, 1},   {lost_rename, 1},   {sync_error, 1},      {clock_drift, 1},
                 {clock_jump, 1},   {handoff_abort, 4}, {leader_transfer, 2}, {straggler, 2}},
      .recipe = sim::recipe({
          .streams =
              {
                  {.name = "orders",
                   .bindings = {"orders/#"},
                   .partitions = {1, 2},
                   .limited_percent = 30},
                  {.name = "europe", .bindings = {"+/eu"}, .percent = 20},
              },
          .topics = {"orders/eu", "orders/us", "orders/asia"},
          .workloads =
              {
                  {.workload = Workload::produce, .tasks = {2, 4}, .operations = {180, 320}},
                  {.workload = Workload::repeat, .tasks = {1, 2}, .operations = {30, 70}},
                  {.workload = Workload::read, .tasks = {0, 2}, .operations = {20, 40}},
                  {.workload = Workload::look_up,
                   .tasks = {0, 1},
                   .operations = {30, 80},
                   .apart_percent = 60},
              },
          .handoffs = {1, 4},
          .aims = {Aim::handoff_begun, Aim::image_fetch, Aim::image_install, Aim::freeze,
                   Aim::freeze, Aim::promotion, Aim::handoff_decided, Aim::thaw, Aim::activation,
                   Aim::replica_removal, Aim::acknowledgement, Aim::vote},
          .backup_percent = 25,
      }),
  };
}

}  // namespace weir::scenarios
