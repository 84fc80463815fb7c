#include "scenarios/scenarios.h"
#include "sim/workloads/registers.h"

namespace weir::scenarios {

sim::Scenario tracking() {
  using sim::StateUse;
  using sim::Workload;
  const std::vector accesses{StateUse::none, StateUse::execute, StateUse::execute_async};
  return {
      .name = "tracking",
      .summary = "Handlers of keyed events, whose trackers join, stop, crash and wake as zombies",
      .recipe = sim::recipe({
          // Each change of its bindings makes the handlers' sends stale.
          .streams = {{.name = "notices", .bindings = {"notices/#"}, .percent = 25}},
          .states =
              {{.name = "books", .programs = {kRegisters}, .partitions = {1, 2}, .percent = 70}},
          .consumers =
              {
                  {.name = "billing",
                   .once_percent = 40,
                   .publish_percent = 85,
                   .accesses = accesses},
                  {.name = "shipping",
                   .percent = 45,
                   .once_percent = 25,
                   .publish_percent = 40,
                   .accesses = accesses},
                  {.name = "search", .percent = 10},
              },
          .topics = {"notices/a"},
          .filters = {"notices/#", "notices/+", "+/a"},
          .clients = {2, 4},
          .workloads =
              {
                  {.workload = Workload::track, .tasks = {2, 3}, .operations = {6, 12}},
                  {.workload = Workload::emit, .tasks = {1, 2}, .operations = {50, 80}},
                  {.workload = Workload::oversee, .operations = {10, 20}},
              },
          .handoffs = {0, 2},
          .aims = sim::tracking_aims(),
          .backup_percent = 30,
      }),
  };
}

}  // namespace weir::scenarios
