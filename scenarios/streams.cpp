#include "scenarios/scenarios.h"

namespace weir::scenarios {

sim::Scenario streams() {
  using enum sim::FaultKind;
  using sim::Aim;
  using sim::Workload;
  return {
      .name = "streams",
      .summary = "Producers and readers of overlapping streams, while their bindings change",
      .nodes = {1, 2, 3, 3, 3, 3, 4, 5},
      .spares = {0, 0},
      .fault_count = {3, 10},
      .faults =
          {{spoiled_write, 4},   {clean_stop, 3},  {flood, 1},        {crash, 4},
           {power_cut, 4},       {pause, 3},       {client_crash, 1}, {client_pause, 1},
           {partition, 6},       {delay, 2},       {reset, 2},        {half_open, 1},
           {fragment, 1},        {slow_reader, 1}, {torn_write, 4},   {lost_rename, 2},
           {sync_error, 2},      {clock_drift, 1}, {clock_jump, 1},   {sim::FaultKind::handoff, 1},
           {leader_transfer, 2}, {straggler, 3},   {rebind, 3}},
      .recipe = sim::recipe({
          .streams =
              {
                  {.name = "orders",
                   .bindings = {"orders/#"},
                   .partitions = {1, 3},
                   .limited_percent = 25},
                  {.name = "europe",
                   .bindings = {"+/eu/+", "orders/eu/#"},
                   .percent = 50,
                   .limited_percent = 40},
                  {.name = "fresh",
                   .bindings = {"orders/+/new"},
                   .percent = 30,
                   .late_percent = 100},
                  {.name = "orders",
                   .bindings = {"orders/#"},
                   .namespace_name = "staging",
                   .percent = 30},
              },
          .topics = {"orders", "orders/eu/new", "orders/us/new", "orders/us/paid", "orders//",
                     "orders/eu", "billing/eu/paid", "nobody/listens"},
          .filters = {"orders/#", "orders/eu/#", "+/us/+", "orders", "#", "billing/#"},
          .workloads =
              {
                  {.workload = Workload::produce, .tasks = {1, 4}, .operations = {180, 320}},
                  {.workload = Workload::repeat, .tasks = {0, 2}, .operations = {20, 60}},
                  {.workload = Workload::read, .tasks = {0, 2}, .operations = {20, 50}},
                  {.workload = Workload::look_up, .tasks = {0, 1}, .operations = {15, 40}},
              },
          .aims = {Aim::acknowledgement, Aim::acknowledgement, Aim::sync, Aim::log_roll,
                   Aim::file_replace, Aim::vote, Aim::election, Aim::checkpoint, Aim::image_fetch,
                   Aim::image_install},
      }),
  };
}

}  // namespace weir::scenarios
