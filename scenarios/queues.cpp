#include "scenarios/scenarios.h"

namespace weir::scenarios {

sim::Scenario queues() {
  using enum sim::FaultKind;
  using sim::Aim;
  using sim::Workload;
  return {
      .name = "queues",
      .summary = "Unruly workers, dead letters and size limits, while queues move and are rebound",
      .nodes = {1, 2, 3, 3, 3, 3, 4, 5},
      .spares = {0, 1},
      .fault_count = {3, 8},
      .faults = usual_faults({{delay, 2},
                              {reset, 2},
                              {fragment, 1},
                              {slow_reader, 1},
                              {torn_write, 2},
                              {sim::FaultKind::handoff, 0},
                              {handoff_abort, 2},
                              {leader_transfer, 3},
                              {sim::FaultKind::membership, 1},
                              {bit_rot, 2},
                              {straggler, 2},
                              {rebind, 3}}),
      .recipe = sim::recipe({
          .odd_replicas_percent = 20,
          .queues =
              {
                  {.name = "jobs",
                   .bindings = {"jobs/#", "+/urgent"},
                   .limited_percent = 30,
                   .dead_letter_percent = 65},
                  {.name = "morgue",
                   .bindings = {"$dead/jobs"},
                   .percent = 35,
                   .late_percent = 30,
                   .limited_percent = 40,
                   .dead_letter_percent = 50},
                  {.name = "jobs",
                   .bindings = {"jobs/#"},
                   .namespace_name = "staging",
                   .percent = 20,
                   .dead_letter_percent = 65},
              },
          .streams =
              {
                  {.name = "failures",
                   .bindings = {"$dead/+"},
                   .partitions = {1, 2},
                   .percent = 50,
                   .late_percent = 30},
                  {.name = "journal",
                   .bindings = {"+/urgent"},
                   .percent = 20,
                   .limited_percent = 80},
              },
          .topics = {"jobs", "jobs/print", "jobs/scan/a4", "jobs/urgent", "mail/urgent"},
          .filters = {"jobs/#", "jobs/+", "+/urgent", "#", "$dead/jobs"},
          .workloads =
              {
                  {.workload = Workload::produce, .tasks = {1, 3}, .operations = {90, 140}},
                  {.workload = Workload::repeat, .tasks = {0, 1}, .operations = {10, 25}},
                  {.workload = Workload::work, .tasks = {2, 4}, .operations = {110, 180}},
                  {.workload = Workload::inspect, .tasks = {0, 1}, .operations = {10, 25}},
                  {.workload = Workload::read, .tasks = {0, 1}, .operations = {6, 15}},
              },
          .handoffs = {0, 2},
          .rebinds = {0, 1},
          .aims = {Aim::acknowledgement, Aim::acknowledgement, Aim::sync, Aim::election,
                   Aim::checkpoint, Aim::file_replace, Aim::image_fetch, Aim::image_install,
                   Aim::freeze, Aim::promotion, Aim::handoff_decided, Aim::activation},
          .backup_percent = 50,
      }),
  };
}

}  // namespace weir::scenarios
