#include "scenarios/scenarios.h"
#include "sim/run/registers.h"

namespace weir::scenarios {

sim::Scenario everything() {
  using enum sim::FaultKind;
  using sim::Aim;
  using sim::Feed;
  using sim::StateUse;
  using sim::Workload;
  return {
      .name = "everything",
      .summary = "Streams, queues, subscribers, states and handlers at once, under every fault",
      .nodes = {1, 1, 2, 3, 3, 3, 3, 4},
      .spares = {0, 1},
      .fault_count = {3, 9},
      .faults = {{clean_stop, 3},    {flood, 1},           {crash, 4},
                 {power_cut, 4},     {pause, 3},           {client_crash, 3},
                 {client_pause, 3},  {partition, 5},       {delay, 2},
                 {reset, 2},         {half_open, 1},       {fragment, 1},
                 {slow_reader, 1},   {torn_write, 2},      {lost_rename, 2},
                 {sync_error, 1},    {clock_drift, 1},     {clock_jump, 1},
                 {handoff_abort, 2}, {leader_transfer, 2}, {sim::FaultKind::membership, 2},
                 {wipe, 1},          {bit_rot, 2},         {misdirected_write, 1},
                 {disk_full, 1},     {slow_disk, 2},       {straggler, 2},
                 {rebind, 3}},
      .recipe = sim::recipe({
          .zones_percent = 15,
          .odd_replicas_percent = 20,
          .queues = {{.name = "jobs",
                      .bindings = {"jobs/#", "+/urgent"},
                      .limited_percent = 30,
                      .dead_letter_percent = 60}},
          .streams =
              {
                  {.name = "orders",
                   .bindings = {"orders/#", "$dead/jobs"},
                   .partitions = {1, 2},
                   .limited_percent = 30},
                  {.name = "orders",
                   .bindings = {"orders/#"},
                   .namespace_name = "staging",
                   .percent = 10},
              },
          .states =
              {{.name = "ledger", .programs = {kRegisters, kRegisterFile}, .upgrade_percent = 25}},
          .consumers =
              {
                  {.name = "billing",
                   .once_percent = 30,
                   .publish_percent = 60,
                   .accesses = {StateUse::none, StateUse::execute, StateUse::execute_async}},
                  {.name = "orders",
                   .feed = Feed::command,
                   .accesses = {StateUse::execute, StateUse::execute_async}},
              },
          .topics = {"orders/eu", "orders/us", "orders/us/paid", "orders/urgent", "jobs/print",
                     "sensors/a"},
          .filters = {"orders/#", "orders/+", "+/urgent", "jobs/+", "sensors/#", "$dead/jobs"},
          .clients = {2, 2},
          .workloads =
              {
                  {.workload = Workload::produce,
                   .tasks = {1, 2},
                   .operations = {500, 800},
                   .depth = 4},
                  {.workload = Workload::repeat, .tasks = {0, 1}, .operations = {10, 25}},
                  {.workload = Workload::read, .tasks = {0, 1}, .operations = {10, 20}},
                  {.workload = Workload::look_up, .tasks = {0, 1}, .operations = {6, 12}},
                  {.workload = Workload::execute,
                   .tasks = {1, 2},
                   .operations = {60, 100},
                   .depth = 2},
                  {.workload = Workload::execute_again, .tasks = {0, 1}, .operations = {6, 15}},
                  {.workload = Workload::query, .operations = {15, 30}, .apart_percent = 20},
                  {.workload = Workload::work,
                   .tasks = {1, 2},
                   .operations = {120, 200},
                   .depth = 3},
                  {.workload = Workload::inspect, .tasks = {0, 1}, .operations = {6, 12}},
                  {.workload = Workload::subscribe, .tasks = {1, 2}, .operations = {30, 60}},
                  {.workload = Workload::track, .tasks = {1, 2}, .operations = {4, 8}},
                  {.workload = Workload::emit, .operations = {12, 24}},
                  {.workload = Workload::request, .operations = {6, 12}},
                  {.workload = Workload::oversee, .tasks = {0, 1}, .operations = {6, 12}},
                  {.workload = Workload::device, .tasks = {0, 1}, .operations = {30, 50}},
                  {.workload = Workload::kafka_produce, .tasks = {0, 1}, .operations = {20, 40}},
                  {.workload = Workload::kafka_consume, .tasks = {0, 1}, .operations = {6, 12}},
              },
          .handoffs = {0, 2},
          .aims = {Aim::acknowledgement, Aim::acknowledgement, Aim::handling, Aim::handling,
                   Aim::sync, Aim::log_roll, Aim::file_replace, Aim::vote, Aim::election,
                   Aim::checkpoint, Aim::image_fetch, Aim::image_install, Aim::freeze,
                   Aim::promotion, Aim::handoff_decided, Aim::thaw, Aim::activation,
                   Aim::replica_removal},
          .secured_percent = 15,
      }),
  };
}

}  // namespace weir::scenarios
