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
      .faults = usual_faults({{leader_transfer, 1}, {rebind, 2}}),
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
